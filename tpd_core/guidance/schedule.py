"""Where each step stands in the whole schedule (tau), and which model passes it needs."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..checks import require_number
from ..plan.model import Plan
from .settings import Settings

# A correction moves the latent in proportion to the drop in noise level. Across a window with
# less than this drop, lambda is scaled up to make up for it.
REFERENCE_DROP = 0.05
MAX_WINDOW_GAIN = 10.0
TYPICAL_SHIFT = 5.0
# Hosts tabulate their schedules in thousandths, so a partial run's ends are known no better.
PERCENT_RESOLUTION = 1e-3


@dataclass(frozen=True)
class Branches:
    """The passes that a step needs beside the one on the whole prompt."""

    negative: bool
    counterfactual: bool
    """One pass for each of `counterfactual_prompts`."""


def _branches(plan: Plan, settings: Settings, inside: Callable[[float], bool]) -> Branches:
    if settings.why_idle(plan):
        return Branches(negative=True, counterfactual=False)
    in_tpd_window, in_cfg_window = map(inside, settings.windows)
    return Branches(negative=in_tpd_window or in_cfg_window, counterfactual=in_tpd_window)


def needed_branches(progress: float, plan: Plan, settings: Settings) -> Branches:
    """The passes that `guide` needs at tau = `progress`."""
    require_number("progress", progress, high=1)
    return _branches(plan, settings, lambda until: progress < until or progress == 0)


class Timeline:
    """One sampler's steps, placed in the whole schedule.

    `levels` are flow noise levels (1 is pure noise): one for each step, then the final one.
    `level_at` maps a share of the model's whole schedule to its level. A host gives it if its
    samplers can run a part of a schedule, so that tau does not restart at 0.
    """

    def __init__(self, levels: Sequence[float], level_at: Callable[[float], float] | None = None) -> None:
        if levels[0] < levels[-1]:
            raise ValueError(
                "The sigmas rise, so this sampler adds noise. Use TPD only on the sampler that removes it."
            )
        self.steps = len(levels) - 1
        self._levels = levels
        self._falling = sorted(levels, reverse=True)
        self._level_at = level_at
        self._start: float
        self._start, end = (_share_at(levels[0], level_at), _share_at(levels[-1], level_at)) if level_at else (0, 1)
        self._stride = max(end - self._start, 1e-9) / max(self.steps, 1)
        self._slack = 1e-9 if (self._start, end) == (0, 1) else PERCENT_RESOLUTION

    def step_at(self, level: float) -> int:
        """The step that a model call belongs to. Some samplers make several, at levels in between."""
        step = max(0, min(bisect_right(self._falling, -level, key=lambda known: -known), self.steps) - 1)
        upper, lower = self._falling[step : step + 2]
        is_next_but_for_rounding = level - lower < 0.05 * (upper - lower)
        return min(step + is_next_but_for_rounding, self.steps - 1)

    def progress(self, step: int) -> float:
        return self._start + step * self._stride

    def all_progress(self) -> list[float]:
        return [self.progress(step) for step in range(self.steps)]

    def window(self, until: float) -> int:
        """How many steps from this sampler's first end by tau = `until`; always the one at tau = 0."""
        if until == 1:
            return round((1 - self._start) / self._stride) or self.steps
        return max(math.floor((until - self._start + self._slack) / self._stride), int(self._start == 0))

    def branches(self, step: int, plan: Plan, settings: Settings) -> Branches:
        return _branches(plan, settings, lambda until: step < self.window(until))

    def window_gain(self, until: float) -> float:
        """The factor on lambda for a window that ends at `until`."""

        def level(step: int) -> float:
            return self._level_at(self.progress(step)) if self._level_at and step > self.steps else self._levels[step]

        opening = self._level_at(0) if self._level_at and self._start else self._levels[0]
        drop = opening - level(self.window(until))
        return _gain(drop)


def _gain(drop: float) -> float:
    return max(1.0, REFERENCE_DROP / max(drop, REFERENCE_DROP / MAX_WINDOW_GAIN))


def typical_window_gain(until: float) -> float:
    """For a caller whose noise levels are not known."""
    return _gain(until / (until + TYPICAL_SHIFT * (1 - until)))


def _share_at(level: float, level_at: Callable[[float], float]) -> float:
    low, high = 0.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if level_at(middle) > level else (low, middle)
    near_an_end = min(low, 1 - low) <= 2 * PERCENT_RESOLUTION
    return round(low, 0 if near_an_end else 4)
