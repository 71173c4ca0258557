"""Scores for each event: whether it came, when, and whether in order. An onset is a share of the clip, or None."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from ..plan.model import Plan


def are_in_order(onsets: Sequence[float | None]) -> bool:
    """Every event comes, and each after the one before."""
    shown = [onset for onset in onsets if onset is not None]
    return len(shown) == len(onsets) and all(earlier < later for earlier, later in pairwise(shown))


def event_records(onsets: Sequence[float | None]) -> list[dict[str, Any]]:
    return [{"happened": onset is not None, "onset": onset} for onset in onsets]


def event_values(onsets: Sequence[float | None], plan: Plan) -> dict[str, float]:
    errors = [abs(onset - event.gamma) for onset, event in zip(onsets, plan.events, strict=True) if onset is not None]
    values = {"events_shown": len(errors) / len(onsets), "events_in_order": float(are_in_order(onsets))}
    return values | ({"onset_error": fmean(errors)} if errors else {})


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
