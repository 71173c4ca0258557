"""Which steps the default rule pushes, and which of those get counterfactual passes.

What happens in a clip is settled while its signal rises out of the noise. A frame of N values at noise level sigma
stands sqrt(N) * (1 - sigma) / sigma deviations above the noise, so a larger latent is settled at a higher level.
"""

import math
from itertools import pairwise

from .schedule import StepSchedule

SETTLED = 5.5  # deviations


def step_weights(schedule: StepSchedule, frame_size: int, reach: float) -> list[float]:
    """For each step of the window, the share of it that lies inside. `reach` lengthens the window."""
    signals = [math.sqrt(frame_size) * (1 - level) / max(level, 1e-9) for level in schedule.levels]
    from_noise = schedule.start == 0
    end = reach * SETTLED + (signals[0] if from_noise else 0)
    weights: list[float] = []
    for before, after in pairwise(signals):
        if before >= end:
            break
        weights.append(1 if after <= end else (end - before) / (after - before))
    if from_noise:
        weights[0] = 1  # with few steps the first one settles the clip, and it must hold the whole event
    return weights


def measured_steps(schedule: StepSchedule, window: int, passes: int) -> list[int]:
    """Up to `passes` of the first `window` steps, evenly spaced in noise level. The others reuse the last direction."""
    levels, count = schedule.levels, min(window, passes)
    chosen: list[int] = []
    for number in range(count):
        level = levels[0] + (levels[window] - levels[0]) * number / count
        candidates = range(chosen[-1] + 1 if chosen else 0, window - count + number + 1)
        chosen.append(min((abs(levels[step] - level), step) for step in candidates)[1])
    return chosen
