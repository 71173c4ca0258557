"""A study's folder: its manifest, its clips, and a journal for each run.

No file has two writers, and names never collide, so shards may share a folder or be copied into one.
"""

import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..checks import errors_at, require_version
from .model import Job, Study

FORMAT_VERSION = 1
Record = dict[str, Any]
Recipe = Sequence[object]
_FIELDS = {
    "queued": {"key", "job_id"},
    "clip": {"key", "file", "sha256", "seconds", "machine"},
    "failure": {"key", "error"},
    "recipe": {"recipe"},
    "score": {"key", "sha256", "recipe", "values"},
}


def write_whole(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Results:
    """What the journals say; of two records of one thing, the later holds. Threads may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.clip_folder, self._journals = folder, folder / "clips", folder / "records"
        self._manifest = folder / "manifest.json"
        self._journal = self._journals / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:12]}.jsonl"
        self._lock = threading.Lock()
        self.clips: dict[str, Record] = {}
        self.errors: dict[str, str] = {}
        self.queued: dict[str, list[str]] = {}
        """By key, the ids under which a job that has no clip yet may be on a server."""
        self.recipes: dict[str, Recipe] = {}
        """By evaluator, the recipe last asked for."""
        self._scores: dict[tuple[object, ...], dict[str, float | None]] = {}
        records = [record for path in sorted(self._journals.glob("[!.]*.jsonl")) for record in _read_journal(path)]
        for record in sorted(records, key=itemgetter("time")):
            self._take_in(record)
        files = set(os.listdir(self.clip_folder)) if self.clip_folder.is_dir() else set()
        self.clips = {key: clip for key, clip in self.clips.items() if clip["file"] in files}

    @classmethod
    def make_folder(cls, folder: Path) -> None:
        if folder.exists() and any(folder.iterdir()) and not (folder / "records").is_dir():
            raise ValueError(f"{folder} holds other files. Choose a new folder with --output.")
        for name in ("records", "clips"):
            (folder / name).mkdir(parents=True, exist_ok=True)

    def read_study(self) -> Study:
        if not self._manifest.is_file():
            raise ValueError(f"{self.folder} has no {self._manifest.name}; give the folder that `tpd run` wrote.")
        with errors_at(str(self._manifest)):
            try:
                return Study.from_dict(json.loads(self._manifest.read_bytes()))
            except (json.JSONDecodeError, AttributeError, KeyError, TypeError):
                raise ValueError("this is damaged. `tpd run` writes it again, and keeps the clips.") from None

    def write_study(self, study: Study) -> None:
        write_whole(self._manifest, json.dumps(study.to_dict()).encode())

    def add(self, kind: str, **fields: object) -> None:
        record = {"format_version": FORMAT_VERSION, "kind": kind, "time": time.time(), **fields}
        with self._lock, self._journal.open("ab") as file:
            file.write(json.dumps(record).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
            self._take_in(record)

    def add_clip(self, job: Job, data: bytes, suffix: str, **facts: object) -> None:
        label = "_".join(re.sub(r"[^a-z0-9]+", "-", part.lower())[:40] for part in (job.prompt.id, job.method.name))
        name = f"{label}_{job.seed}_{job.key}{suffix}"
        write_whole(self.clip_folder / name, data)
        self.add("clip", key=job.key, file=name, sha256=hashlib.sha256(data).hexdigest(), **facts)

    def values(self, job: Job, recipe: Recipe) -> dict[str, float | None] | None:
        """The scores of the job's present clip by this recipe, if it has them."""
        clip = self.clips.get(job.key)
        return self._scores.get((job.key, clip["sha256"], *recipe)) if clip else None

    def _take_in(self, record: Record) -> None:
        kind, key = record["kind"], record.get("key", "")
        if kind == "queued":
            self.queued.setdefault(key, []).append(record["job_id"])
        elif kind == "clip":
            self.clips[key] = record
            self.queued.pop(key, None)
            self.errors.pop(key, None)
        elif kind == "failure":
            self.errors[key] = record["error"]
        elif kind == "recipe":
            self.recipes[record["recipe"][0]] = record["recipe"]
        elif kind == "score":
            self._scores[(key, record["sha256"], *record["recipe"])] = record["values"]


def _read_journal(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                record = json.loads(line)
                is_current = record["format_version"] == FORMAT_VERSION
                if is_current and not record.keys() >= {"time", *_FIELDS[record["kind"]]}:
                    raise KeyError
            except (ValueError, KeyError, TypeError):
                if not line.strip() or not line.endswith(b"\n"):  # a kill cut the last record short
                    continue
                raise ValueError(f"{path}, line {number}: this record is damaged. Delete the line.") from None
            if not is_current:
                require_version(f"{path}, line {number}: the record", record, FORMAT_VERSION)
            record.pop("details", None)  # the bulk of a journal, and only for people to read
            yield record
