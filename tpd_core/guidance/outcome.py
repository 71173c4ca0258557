"""Says what a run's corrections did, or the true reason why they did nothing."""

from collections.abc import Sequence

from .trace import Trace

NO_DIRECTION = 1e-5


def describe_corrections(trace: Trace, direction_sizes: Sequence[float], alpha0: Sequence[float]) -> str:
    """`direction_sizes` has each guided event's largest. `alpha0` is empty under the default rule."""
    ran = f"TPD ran on {trace.corrected_steps} of {len(trace.steps)} steps"
    if alpha0:
        ran += f" with alpha0 {', '.join(f'{value:.4g}' for value in alpha0)}"
    pushes = [push for push in trace.steps.values() if push is not None]
    if not all(push.isfinite().all() for push in pushes):
        return (
            f"{ran}, but the model predicted NaN or infinity, which it could not correct. Check the model's precision."
        )
    unseen = [str(number) for number, size in enumerate(direction_sizes, 1) if size < NO_DIRECTION]
    if unseen:
        result = "changed nothing" if len(unseen) == len(direction_sizes) else "could not push every event"
        return (
            f"{ran} and {result}: the model predicts the same with and without event {' or '.join(unseen)}. "
            "If that lies past the text encoder's token limit, shorten the prompt."
        )
    if any(push.any() for push in pushes):
        return f"{ran} and changed the result."
    if not alpha0:
        return f"{ran} and pushed no frame, because the event was coming on time anyway."
    if not any(alpha0):
        return f"{ran} and changed nothing, because alpha0 is measured from the CFG update, which is zero, as at cfg 0."
    return f"{ran} and changed nothing, because every frame already met the bound. Raise strength."
