"""A study's folder: its manifest, its clips, and a journal for each run.

No file has two writers, and names never collide, so shards may share a folder or be copied into one.
"""

import hashlib
import json
import os
import re
import threading
import time
from operator import attrgetter
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..checks import errors_at
from .model import Job, Study
from .records import (
    ClipRecord,
    Failure,
    Queued,
    Recipe,
    RecipeRecord,
    Record,
    RunRecord,
    ScoreRecord,
    as_line,
    read_journal,
)

MANIFEST = "manifest.json"
DAMAGED = "Its file was damaged or replaced. The next run renders it again."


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


def read_manifest(folder: Path) -> Study:
    """The study that was last run there."""
    if not (path := folder / MANIFEST).is_file():
        raise ValueError(f"{folder} has no {MANIFEST}; give the folder that `tpd run` wrote.")
    with errors_at(str(path)):
        try:
            return Study.from_dict(json.loads(path.read_bytes()))
        except (json.JSONDecodeError, AttributeError, KeyError, TypeError):
            raise ValueError("this is damaged. `tpd run` writes it again, and keeps the clips.") from None


class Results:
    """What the journals say; of two records of one thing, the later holds. Threads may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.clip_folder, self._journals = folder, folder / "clips", folder / "records"
        self._journal = self._journals / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:12]}.jsonl"
        self._lock = threading.Lock()
        self.clips: dict[str, ClipRecord] = {}
        self.errors: dict[str, str] = {}
        """By key, why a job has no clip, or why its clip could not be scored."""
        self.damaged: set[str] = set()
        self.queued: dict[str, list[str]] = {}
        """By key, the ids under which a job that has no clip yet may be on a server."""
        self.recipes: dict[str, RecipeRecord] = {}
        """By scorer, the recipe last asked for."""
        self.last_run = RunRecord(limit=None, only=[], shards=1)
        self.shards = 0
        """How many parts the study was last split into."""
        self._scores: dict[tuple[str, str, Recipe], ScoreRecord] = {}
        records = [record for path in sorted(self._journals.glob("[!.]*.jsonl")) for record in read_journal(path)]
        for record in sorted(records, key=attrgetter("time")):
            self._take_in(record)
        self._drop_lost_clips()

    @classmethod
    def make_folder(cls, folder: Path) -> None:
        if folder.exists() and any(folder.iterdir()) and not (folder / "records").is_dir():
            raise ValueError(f"{folder} holds other files. Choose a new folder with --output.")
        for name in ("records", "clips"):
            (folder / name).mkdir(parents=True, exist_ok=True)

    def write_study(self, study: Study) -> None:
        write_whole(self.folder / MANIFEST, json.dumps(study.to_dict()).encode())

    def add(self, record: Record) -> None:
        with self._lock, self._journal.open("ab") as file:
            file.write(as_line(record))
            file.flush()
            os.fsync(file.fileno())
            self._take_in(record)

    def add_clip(self, job: Job, data: bytes, suffix: str, **facts: Any) -> None:
        """`facts` are the other fields of its record."""
        label = "_".join(re.sub(r"[^a-z0-9]+", "-", part.lower())[:40] for part in (job.prompt.id, job.method.name))
        name = f"{label}_{job.seed}_{job.key}{suffix}"
        write_whole(self.clip_folder / name, data)
        self.add(ClipRecord(key=job.key, file=name, sha256=hashlib.sha256(data).hexdigest(), **facts))

    def verified_file(self, job: Job) -> Path:
        """The job's clip, if it is still the one that was rendered."""
        clip = self.clips[job.key]
        if not self._has_its_hash(clip):
            raise ValueError(DAMAGED)
        return self.clip_folder / clip.file

    def score(self, job: Job, recipe: Recipe) -> ScoreRecord | None:
        """That of the job's present clip by this recipe, if it has one."""
        clip = self.clips.get(job.key)
        return self._scores.get((job.key, clip.sha256, recipe)) if clip else None

    def _has_its_hash(self, clip: ClipRecord) -> bool:
        path = self.clip_folder / clip.file
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == clip.sha256

    def _drop_lost_clips(self) -> None:
        """A study's clips can run to many gigabytes, so only those touched since their record are read."""
        files = {file.name: file for file in os.scandir(self.clip_folder)} if self.clip_folder.is_dir() else {}
        for key, clip in list(self.clips.items()):
            if clip.file not in files:
                del self.clips[key]
                continue
            times = files[clip.file].stat(follow_symlinks=False)
            if max(times.st_mtime, times.st_ctime) > clip.time and not self._has_its_hash(clip):
                self._take_in(Failure(kind="damaged", key=key, error=DAMAGED))

    def _take_in(self, record: Record) -> None:
        match record:
            case RunRecord():
                self.last_run = record
                self.shards = record.shards if record.shards > 1 else self.shards
            case Queued():
                self.queued.setdefault(record.key, []).append(record.job_id)
            case ClipRecord():
                self.clips[record.key] = record
                self.queued.pop(record.key, None)
                self.errors.pop(record.key, None)
                self.damaged.discard(record.key)
            case Failure():
                self.errors[record.key] = record.error
                if record.kind == "damaged":
                    self.clips.pop(record.key, None)
                    self.damaged.add(record.key)
            case RecipeRecord():
                self.recipes[str(record.recipe[0])] = record
            case ScoreRecord():
                self._scores[record.key, record.sha256, record.recipe] = record
