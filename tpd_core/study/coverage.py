"""What became of each job, and what is missing. The run's last line and the report count alike."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from .model import Job
from .records import ClipRecord, ScoreRecord
from .results import Results


class Cell(NamedTuple):
    job: Job
    clip: ClipRecord | None
    scores: Sequence[ScoreRecord]
    values: dict[str, float | None]
    """None is unscored. A value that does not apply to the prompt is left out."""
    missing_scorers: Sequence[str]
    problem: str
    """Why it has no clip, or lacks a score."""
    why_idle: str
    """Why it got no TPD, though its method asked for it."""

    @property
    def is_unscored(self) -> bool:
        return self.clip is not None and bool(self.problem)

    @property
    def is_blank(self) -> bool:
        return any(score.is_blank for score in self.scores)


def cell_for(job: Job, results: Results, asked_scorers: Collection[str]) -> Cell:
    if (clip := results.clips.get(job.key)) is None:
        return Cell(job, None, (), {}, (), results.errors.get(job.key, "Not rendered."), "")
    found = {name: score for name, latest in results.recipes.items() if (score := results.score(job, latest.recipe))}
    values = {key: value for score in found.values() for key, value in score.values.items()}
    missing = [name for name in asked_scorers if name not in found]
    unclear = [name for name in asked_scorers if name in found and None in found[name].values.values()]
    problem = ""
    if missing:
        problem = f"Not scored by {', '.join(missing)}. {results.errors.get(job.key, '')}".strip()
    elif unclear:
        problem = f"The {unclear[0]} refused, or gave no readable verdict."
    return Cell(job, clip, list(found.values()), values, missing, problem, _why_idle(job, clip))


def _why_idle(job: Job, clip: ClipRecord) -> str:
    if clip.tpd:
        return "" if clip.tpd.status in ("guided", "off") else clip.tpd.text.partition("\n")[0]
    return "The prompt has no event." if not job.prompt.plan.events and job.method.asks_for_tpd else ""


class Gaps(NamedTuple):
    not_rendered: int
    unscored: int
    tpd_idle: int
    blank: int

    @classmethod
    def among(cls, cells: Sequence[Cell]) -> "Gaps":
        return cls(
            sum(cell.clip is None for cell in cells),
            sum(cell.is_unscored for cell in cells),
            sum(bool(cell.why_idle) for cell in cells),
            sum(cell.is_blank for cell in cells),
        )

    @property
    def is_complete(self) -> bool:
        return not (self.not_rendered or self.unscored)

    def describe(self) -> str:
        blank = f" Blank clips: {self.blank:,}." if self.blank else ""
        return f"Not rendered: {self.not_rendered:,}. Unscored: {self.unscored:,}. TPD idle: {self.tpd_idle:,}.{blank}"


def version_name(version: str | None) -> str:
    return f"TPD {version}" if version else "an unrecorded version of TPD"


def mixed_versions(what: str, versions: Iterable[str | None]) -> str:
    """A warning if there are several, or else nothing. `what` is a plural, such as "clips"."""
    if len(counts := Counter(versions)) < 2:
        return ""
    return f"The {what} come from different versions, which may not agree: {', '.join(map(version_name, counts))}."
