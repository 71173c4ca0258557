"""The records in a study's journals, one to a line."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from ..checks import require_version
from ..evaluation.registry import SCORERS

FORMAT_VERSION = 2
Recipe = tuple[str | int, ...]
"""A scorer's name, the number of frames that it sees, and all else that its values depend on."""


class _Record(BaseModel):
    time: float = Field(default_factory=time.time)


class RunRecord(_Record):
    """Which part of the study was asked for."""

    kind: Literal["run"] = "run"
    limit: int | None = Field(ge=1)
    only: list[str]
    shards: int


class Queued(_Record):
    kind: Literal["queued"] = "queued"
    key: str
    job_id: str


class TPDOutcome(BaseModel):
    """As a TPD node reports it."""

    status: str
    text: str


class ClipRecord(_Record):
    kind: Literal["clip"] = "clip"
    key: str
    file: str
    sha256: str
    seconds: float
    machine: str
    pack_version: str | None = None
    """Of the pack that rendered it. Version 1 of the journals has neither this nor `tpd`."""
    tpd: TPDOutcome | None = None


class Failure(_Record):
    """A job gave no clip, its clip cannot be read, or it could not be scored."""

    kind: Literal["failure", "damaged", "unscored"] = "failure"
    key: str
    error: str


class RecipeRecord(_Record):
    kind: Literal["recipe"] = "recipe"
    recipe: Recipe = Field(min_length=2)
    labels: list[str] = []
    """What its parts are, after the first two."""


class ScoreRecord(_Record):
    kind: Literal["score"] = "score"
    key: str
    sha256: str
    recipe: Recipe = Field(min_length=2)
    values: dict[str, float | None]
    details: dict[str, Any] = {}
    pack_version: str | None = None
    is_blank: bool = False


Record = RunRecord | Queued | ClipRecord | Failure | RecipeRecord | ScoreRecord
_ANY_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])


def as_line(record: Record) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, **record.model_dump()}).encode() + b"\n"


def read_journal(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                stored = json.loads(line)
                record = (
                    _ANY_RECORD.validate_python(stored) if stored["format_version"] in (1, FORMAT_VERSION) else None
                )
            except (ValueError, KeyError, TypeError):
                if not line.strip() or not line.endswith(b"\n"):  # a kill cut the last record short
                    continue
                raise ValueError(f"{path}, line {number}: this record is damaged. Delete the line.") from None
            if record is None:
                require_version(f"{path}, line {number}: the record", stored, FORMAT_VERSION)
                continue
            if isinstance(record, ScoreRecord):
                if stored["format_version"] == 1 and (scorer := SCORERS.get(str(record.recipe[0]))):
                    record.values = dict(scorer.from_version_1(record.values, record.details))
                record.details = {}  # the bulk of a journal, and only for people to read
            yield record
