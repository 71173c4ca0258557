"""The scorers that there are. Each registers itself, and owns the keys of its values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ..plan.model import Plan

if TYPE_CHECKING:
    from .evaluator import Evaluator
    from .frames import Frames

Values = Mapping[str, float | None]
Details = Mapping[str, Any]


class Result(NamedTuple):
    """What one scorer found. A value of None is unscored, and one that does not apply is left out."""

    values: Values
    details: Details


Score = Callable[["Frames", Plan], Result]


class Metric(NamedTuple):
    key: str
    title: str
    meaning: str
    lower_is_better: bool = False


class Loaded(NamedTuple):
    score: Score
    made_by: Mapping[str, str | int]
    """All that its values depend on, beside the frames and the plan."""


@dataclass(frozen=True)
class Scorer:
    name: str
    metrics: tuple[Metric, ...]
    """The first says best whether the event came."""
    load: Callable[["Evaluator"], Loaded]
    sees_events: bool = False
    """Whether it tells if an event came, and not only how like the prompt a clip is."""
    is_remote: bool = False
    """Whether a server does its work, so that it can take several clips at once."""
    from_version_1: Callable[[Values, Details], Values] = lambda values, details: values
    """Gives today's values for those that it stored in version 1 of the scores and the journals."""


SCORERS: dict[str, Scorer] = {}
METRICS: dict[str, Metric] = {}


def register(scorer: Scorer) -> None:
    keys = [metric.key for metric in scorer.metrics]
    if taken := [scorer.name] * (scorer.name in SCORERS) + [key for key in keys if key in METRICS]:
        raise ValueError(f"Another scorer already has {taken[0]!r}; choose another name.")
    SCORERS[scorer.name] = scorer
    METRICS.update(zip(keys, scorer.metrics, strict=True))


def metric_for(key: str) -> Metric:
    """Stored results may hold a key whose scorer is not registered here."""
    return METRICS.get(key) or Metric(key, key, "From a scorer that is not installed here.")
