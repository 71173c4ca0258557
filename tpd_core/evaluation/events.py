"""Scores for each event: whether it came, when, and whether in order. An onset is a share of the clip, or None."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from ..plan.model import Plan
from .registry import Metric

EVENT_KEYS = ("events_shown", "events_in_order", "onset_error")


def event_metrics(seen_by: str, prefix: str = "") -> tuple[Metric, ...]:
    """For one scorer. Its `prefix` keeps its keys apart from another's."""
    shown, in_order, error = (prefix + key for key in EVENT_KEYS)
    return (
        Metric(shown, f"Events shown ({seen_by})", "With several events: the share of them that happen."),
        Metric(in_order, f"Events in order ({seen_by})", "With several events: whether all happen, and in order."),
        Metric(error, f"Onset error ({seen_by})", "How far from their onsets they come, as a share of the clip.", True),
    )


def are_in_order(onsets: Sequence[float | None]) -> bool:
    """Every event comes, and each after the one before."""
    shown = [onset for onset in onsets if onset is not None]
    return len(shown) == len(onsets) and all(earlier < later for earlier, later in pairwise(shown))


def event_records(onsets: Sequence[float | None]) -> list[dict[str, Any]]:
    return [{"happened": onset is not None, "onset": onset} for onset in onsets]


def event_values(onsets: Sequence[float | None], plan: Plan, prefix: str = "") -> dict[str, float]:
    errors = [abs(onset - event.gamma) for onset, event in zip(onsets, plan.events, strict=True) if onset is not None]
    values = [len(errors) / len(onsets), float(are_in_order(onsets)), *([fmean(errors)] if errors else [])]
    return {prefix + key: value for key, value in zip(EVENT_KEYS, values, strict=False)}


def steepest_rise(curve: Sequence[float], positions: Sequence[float]) -> dict[str, Any]:
    """The upward step that fits the curve best. No rise is large enough to prove an event, so none is claimed."""

    def rise(split: int) -> float:
        return fmean(curve[split:]) - fmean(curve[:split])

    best = max(range(1, len(curve)), key=lambda split: rise(split) * (split * (len(curve) - split)) ** 0.5)
    return {"rise": rise(best), "onset": positions[best] if rise(best) > 1e-5 else None}


def describe_event(record: dict[str, Any]) -> str:
    if record["onset"] is None:
        return "no rise in similarity" if "rise" in record else "not seen"
    seen = f"similarity rises by {record['rise']:.3f}" if "rise" in record else "first seen"
    return f"{seen} at {record['onset']:.2f}"
