"""Registers the miniature's pixel rule as a scorer."""

from ..evaluation.events import EVENT_KEYS, event_metrics
from ..evaluation.registry import Details, Loaded, Metric, Scorer, Values, register

RULE_VERSION = 2
PREFIX = "rule_"


def _load(_: object) -> Loaded:
    from .rule import score_miniature

    return Loaded(score_miniature, {"rule": RULE_VERSION})


def _with_own_event_keys(values: Values, _: Details) -> Values:
    return {PREFIX * (key in EVENT_KEYS) + key: value for key, value in values.items()}


_METRICS = (
    Metric("success", "Success", "The share of clips with a clean opening, every event in order, and an intact scene."),
    Metric("event_happens", "Event happens", "The share of clips in which the pixels show every event, in order."),
    Metric("clean_opening", "Clean opening", "The share of clips with no event in their first two key frames."),
    Metric("scene_survives", "Scene survives", "The share of clips with no smeared, doubled or burnt frame."),
    *event_metrics("rule", PREFIX),
)

register(Scorer("miniature", _METRICS, _load, sees_events=True, from_version_1=_with_own_event_keys))
