"""One clip's scores, with how they were made."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import fsum, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

from ..checks import require_version
from ..plan.model import Plan
from ..stored import validated
from ..version import VERSION
from .events import EVENT_KEYS, describe_event, event_values
from .registry import METRICS, SCORERS, Details, Result, Values

if TYPE_CHECKING:
    from .frames import Frames

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Scores:
    plan: Plan
    frames: Mapping[str, Any]
    values: Values = field(default_factory=dict)
    details: Mapping[str, Details] = field(default_factory=dict)
    """By scorer: its models, and all that it saw."""
    pack_version: str | None = VERSION
    tpd: Mapping[str, str] | None = None
    """The `status` and `text` of what TPD did in the clip, where that is known."""

    @classmethod
    def begin(cls, frames: "Frames", plan: Plan, earlier: "Scores | None" = None) -> "Scores":
        """An empty record, or `earlier` if that is of the same frames and plan."""
        sampled = {"total": frames.total, "indices": list(frames.indices), "size": list(frames.images[0].size)}
        split = {"gamma": plan.gamma, "first_late": frames.first_late(plan.gamma)} if plan.events else {}
        empty = cls(plan, {**sampled, **split, "sha256": frames.digest, **({"blank": True} if frames.is_blank else {})})
        if earlier and (earlier.plan, earlier.frames) != (plan, empty.frames):
            other = "plan" if earlier.plan != plan else "clip, or another number of samples"
            raise ValueError(f"The scores that come in are for another {other}. Give each clip a chain of its own.")
        return earlier or empty

    def add(self, scorer: str, result: Result) -> "Scores":
        if scorer in self.details:
            raise ValueError(f"The scores already hold {scorer} metrics. Give a second model a chain of its own.")
        return replace(self, values={**self.values, **result.values}, details={**self.details, scorer: result.details})

    def describe(self) -> str:
        """The values come first, so that a small box shows them all."""
        lines, remarks = [], ["The clip is blank, so its render may have failed."] * ("blank" in self.frames)
        for scorer, details in self.details.items():
            values = {m.title: self.values[m.key] for m in SCORERS[scorer].metrics if m.key in self.values}
            shown = (f"{title} {'unscored' if v is None else format(v, '.4g')}" for title, v in values.items())
            lines.append(", ".join(shown) or f"No {scorer} metric applies, because the plan has no event.")
            for number, (event, found) in enumerate(zip(self.plan.events, details.get("events", ()), strict=False), 1):
                remarks.append(f"Event {number} ({scorer}), due at {event.gamma:.2f}: {describe_event(found)}")
            if (pieces := details.get("text_pieces", {}).get("prompt", 1)) > 1:
                remarks.append(f"The prompt is too long for the text model, so it was read in {pieces} pieces.")
        return "\n".join(lines + remarks)

    def to_dict(self) -> dict[str, Any]:
        parts = {"plan": self.plan.to_dict(), "frames": self.frames, "details": self.details}
        made_by = {"pack_version": self.pack_version, "tpd": self.tpd}
        return {"format_version": FORMAT_VERSION, **self.values, **made_by, **parts}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Scores":
        if stored.get("format_version") != 1:
            require_version("The scores record", stored, FORMAT_VERSION)
        fields = {"pack_version": None, **stored, "values": {key: stored[key] for key in METRICS if key in stored}}
        if isinstance(stored.get("plan"), Mapping):
            fields["plan"] = Plan.from_dict(stored["plan"])
        scores = validated(cls, fields, "The scores record")
        return _from_version_1(scores) if stored["format_version"] == 1 else scores


def _from_version_1(scores: Scores) -> Scores:
    """Two scorers shared the keys for events there, so each one's are worked out again from its onsets."""
    values: dict[str, float | None] = {}
    for name, details in scores.details.items():
        own = {m.key: scores.values[m.key] for m in SCORERS[name].metrics if m.key in scores.values}
        onsets = [event["onset"] for event in details.get("events", ()) if "happened" in event]
        if len(onsets) == len(scores.plan.events) > 1:
            own = {key: value for key, value in own.items() if key not in EVENT_KEYS}
            own |= event_values(onsets, scores.plan)
        values |= SCORERS[name].from_version_1(own, details)
    return replace(scores, values=values)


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
