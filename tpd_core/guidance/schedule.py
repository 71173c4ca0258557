"""Where each step stands in the whole schedule (tau), and which model passes it needs."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..checks import require_number
from ..plan.model import Plan
from .settings import Settings

TYPICAL_SHIFT = 5.0
# Some schedules begin below pure noise: ddim_uniform with four steps starts a quarter of the way in.
LATEST_START = 0.3
# Hosts tabulate their schedules in thousandths, so a partial run's ends are known no better.
PERCENT_RESOLUTION = 1e-3


@dataclass(frozen=True)
class Branches:
    """The passes that a step needs beside the one on the whole prompt."""

    negative: bool
    counterfactual: bool
    """One pass for each of `counterfactual_prompts`."""


STOCK = Branches(negative=True, counterfactual=False)


def branches(settings: Settings, counterfactual: bool, in_cfg_window: bool) -> Branches:
    """The paper's rule projects the CFG update, so it needs the negative wherever it acts."""
    return Branches(in_cfg_window or (counterfactual and settings.is_from_paper), counterfactual)


def needed_branches(progress: float, plan: Plan, settings: Settings) -> Branches:
    """The passes that `guide` needs at `progress`, which is the step's number over the number of steps."""
    require_number("progress", progress, high=1)
    if settings.why_idle(plan):
        return STOCK
    return branches(settings, *(bool(SingleStep(progress).window(until)) for until in settings.windows))


def typical_level(share: float) -> float:
    """The flow noise level at a share of the schedule, for a caller that does not know its own."""
    return TYPICAL_SHIFT * (1 - share) / (1 + (TYPICAL_SHIFT - 1) * (1 - share))


def share_at(level: float, level_at: Callable[[float], float] = typical_level) -> float:
    """The inverse of `level_at`."""
    low, high = 0.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if level_at(middle) > level else (low, middle)
    near_an_end = min(low, 1 - low) <= 2 * PERCENT_RESOLUTION
    return round(low, 0 if near_an_end else 4)


class StepSchedule:
    """One sampler's steps, spread from `start` to `end` of the whole schedule, so that tau does not restart at 0.

    `levels` are flow noise levels (1 is pure noise): one for each step, then the final one. A run `continues` if it
    takes over the noisy latent of an earlier stage.
    """

    def __init__(self, levels: Sequence[float], start: float = 0, end: float = 1, continues: bool = False) -> None:
        if levels[0] < levels[-1]:
            raise ValueError(
                "The sigmas rise, so this sampler adds noise. Use TPD only on the sampler that removes it."
            )
        self.levels, self.start, self.continues = levels, start, continues
        self.steps = len(levels) - 1
        self._falling = sorted(levels, reverse=True)
        self._stride = max(end - start, 1e-9) / max(self.steps, 1)
        self._slack = 1e-9 if (start, end) == (0, 1) else PERCENT_RESOLUTION

    @classmethod
    def from_sigmas(cls, sigmas: Sequence[float]) -> "StepSchedule":
        """With nothing else to go by, a run that starts early enough is taken to start from noise."""
        levels = [float(sigma) for sigma in sigmas]
        if len(levels) < 2:
            raise ValueError(f"sigmas is {levels}; give a noise level for each step, and then the last.")
        for level in levels:
            require_number("A flow noise level in sigmas", level, high=1)
        start = share_at(levels[0])
        return cls(levels, 0 if start < LATEST_START else start, share_at(levels[-1]))

    def step_at(self, level: float) -> int:
        """The step that a model call belongs to. Some samplers make several, at levels in between."""
        step = max(0, min(bisect_right(self._falling, -level, key=lambda known: -known), self.steps) - 1)
        upper, lower = self._falling[step : step + 2]
        is_next_but_for_rounding = level - lower < 0.05 * (upper - lower)
        return min(step + is_next_but_for_rounding, self.steps - 1)

    def progress(self, step: int) -> float:
        return self.start + step * self._stride

    def window(self, until: float) -> int:
        """How many steps from this sampler's first end by tau = `until`; always the one at tau = 0."""
        if until == 1:
            return round((1 - self.start) / self._stride) or self.steps
        return max(math.floor((until - self.start + self._slack) / self._stride), int(self.start == 0))


class SingleStep(StepSchedule):
    """One step of a schedule that is otherwise unknown."""

    def __init__(self, progress: float) -> None:
        super().__init__([typical_level(progress)] * 2, progress, progress, continues=True)

    def window(self, until: float) -> int:
        return int(self.start < until or self.start == 0)
