"""One clip's scores, with how they were made."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import fsum, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

from ..checks import require_version
from ..plan.model import Plan
from .events import describe_event
from .metrics import TITLES, VALUES

if TYPE_CHECKING:
    from .frames import Frames

FORMAT_VERSION = 1


class Result(NamedTuple):
    """What one evaluator found. A value of None is unscored, and one that does not apply is left out."""

    values: Mapping[str, float | None]
    details: Mapping[str, Any]


@dataclass(frozen=True)
class Scores:
    plan: Plan
    frames: Mapping[str, Any]
    values: Mapping[str, float | None] = field(default_factory=dict)
    details: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By evaluator: its models, and all that it saw."""

    @classmethod
    def begin(cls, frames: "Frames", plan: Plan, earlier: "Scores | None" = None) -> "Scores":
        """An empty record, or `earlier` if that is of the same frames and plan."""
        sampled = {"total": frames.total, "indices": list(frames.indices), "size": list(frames.images[0].size)}
        split = {"gamma": plan.gamma, "first_late": frames.first_late(plan.gamma)} if plan.events else {}
        empty = cls(plan, {**sampled, **split, "sha256": frames.digest})
        if earlier and (earlier.plan, earlier.frames) != (plan, empty.frames):
            other = "plan" if earlier.plan != plan else "clip, or another number of samples"
            raise ValueError(f"The scores that come in are for another {other}. Give each clip a chain of its own.")
        return earlier or empty

    def add(self, evaluator: str, result: Result) -> "Scores":
        if evaluator in self.details:
            raise ValueError(f"The scores already hold {evaluator} metrics. Give a second model a chain of its own.")
        return replace(
            self, values={**self.values, **result.values}, details={**self.details, evaluator: result.details}
        )

    def describe(self) -> str:
        """The values come first, so that a small box shows them all."""
        lines, remarks = [], []
        for evaluator, details in self.details.items():
            values = {name: self.values[name] for name in VALUES[evaluator] if name in self.values}
            shown = (f"{TITLES[name]} {'unscored' if v is None else format(v, '.4g')}" for name, v in values.items())
            lines.append(", ".join(shown) or f"No {evaluator} metric applies, because the plan has no event.")
            for number, (event, found) in enumerate(zip(self.plan.events, details.get("events", ()), strict=False), 1):
                remarks.append(f"Event {number} ({evaluator}), due at {event.gamma:.2f}: {describe_event(found)}")
            if (pieces := details.get("text_pieces", {}).get("prompt", 1)) > 1:
                remarks.append(f"The prompt is too long for the text model, so it was read in {pieces} pieces.")
        return "\n".join(lines + remarks)

    def to_dict(self) -> dict[str, Any]:
        parts = {"plan": self.plan.to_dict(), "frames": self.frames, "details": self.details}
        return {"format_version": FORMAT_VERSION, **self.values, **parts}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Scores":
        require_version("The scores record", stored, FORMAT_VERSION)
        values = {name: stored[name] for name in TITLES if name in stored}
        return cls(Plan.from_dict(stored["plan"]), stored["frames"], values, stored["details"])


class Summary(NamedTuple):
    mean: float | None
    sd: float | None
    """The sample standard deviation."""
    n: int
    unscored: int

    def describe(self) -> str:
        spread = "" if self.sd is None else f" ± {self.sd:.4f}"
        value = "none" if self.mean is None else f"{self.mean:.4f}{spread}"
        return f"{value} (n {self.n}, {self.unscored} unscored)"


def summarise(values: Iterable[float | None]) -> Summary:
    given = list(values)
    scored = [value for value in given if value is not None]
    n = len(scored)
    mean = fsum(scored) / max(n, 1)
    sd = sqrt(fsum((value - mean) ** 2 for value in scored) / (n - 1)) if n > 1 else None
    return Summary(mean if n else None, sd, n, len(given) - n)
