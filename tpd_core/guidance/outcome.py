"""Says what a run's corrections did, or the true reason why they did nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from .trace import Trace

NO_DIRECTION = 1e-5


class Outcome(NamedTuple):
    text: str
    guided: bool = False
    """Whether TPD pushed an event into the clip."""


def outcome_of(trace: Trace, direction_sizes: Sequence[float], alpha0: Sequence[float]) -> Outcome:
    """`direction_sizes` has each guided event's largest. `alpha0` is empty under the default rule."""
    first, last = trace.corrected_range
    steps = f"step {first}" if first == last else f"steps {first} to {last}"
    ran = f"TPD ran on {steps} of {len(trace.steps)}"
    if alpha0:
        ran += f" with alpha0 {', '.join(f'{value:.4g}' for value in alpha0)}"
    pushes = [push for push in trace.steps.values() if push is not None]
    if not all(push.isfinite().all() for push in pushes):
        return Outcome(
            f"{ran}, but the model predicted NaN or infinity, which it could not correct. Check the model's precision."
        )
    unseen = [str(number) for number, size in enumerate(direction_sizes, 1) if size < NO_DIRECTION]
    if unseen:
        some_were_seen = len(unseen) < len(direction_sizes)
        result = "could not push every event" if some_were_seen else "changed nothing"
        return Outcome(
            f"{ran} and {result}: the model predicts the same with and without event {' or '.join(unseen)}. "
            "If that lies past the text encoder's token limit, shorten the prompt.",
            guided=some_were_seen,
        )
    if any(push.any() for push in pushes):
        return Outcome(f"{ran} and changed the result.", guided=True)
    if not alpha0:
        return Outcome(f"{ran} and pushed no frame, because the event was coming on time anyway.")
    if not any(alpha0):
        return Outcome(
            f"{ran} and changed nothing, because alpha0 is measured from the CFG update, which is zero, as at cfg 0."
        )
    return Outcome(f"{ran} and changed nothing, because every frame already met the bound. Raise strength.")
