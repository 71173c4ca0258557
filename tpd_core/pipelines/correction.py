"""Translates a diffusers step for `GuidanceRun`. `attach` and the guider share it."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from ..guidance.run import GuidanceRun, Predictions, event_directions
from ..guidance.settings import Settings
from ..guidance.trace import Trace
from ..plan.model import Plan
from .families import Family, Frames
from .schedulers import denoising_factors, noise_levels


class Corrector:
    """One sampling run, made once the scheduler has its timesteps. `call` is an index into those."""

    def __init__(self, plan: Plan, settings: Settings, scheduler: Any, family: Family, frames: Frames) -> None:
        self._plan, self._settings, self._scheduler = plan, settings, scheduler
        self._levels = noise_levels(scheduler)
        self.frames = frames
        self._first_frame = settings.reference_frames(frames.references, 0)[0]
        # Second-order schedulers list each level twice.
        schedule = family.schedule(list(dict.fromkeys(self._levels)))
        self.guidance = GuidanceRun(plan, settings, schedule, leading=frames.references)

    def step_at(self, call: int) -> int:
        return self.guidance.schedule.step_at(self._levels[call])

    def correction(
        self,
        call: int,
        *,
        latent: Tensor,
        guided: Tensor,
        text: Tensor,
        counterfactuals: Iterable[Tensor],
        contrast: Tensor | None,
        cfg: float | Tensor,
    ) -> Tensor:
        """What to add to `guided`, the host's own prediction. All are float32 [B, C, F, H, W], with every frame."""
        step = self.step_at(call)
        kept, unit = denoising_factors(self._scheduler, self._levels[call])
        denoised = kept * latent + unit * guided
        directions = event_directions(counterfactuals, text)
        for frame in self.frames.given if self.frames.are_pinned else ():
            denoised[:, :, frame] = latent[:, :, frame]
            for direction in directions:
                direction[:, :, frame] = 0
        correction = self.guidance.correction(step, Predictions(denoised, unit, cfg, directions, contrast))
        pushes = self.guidance.trace.steps[self.guidance.schedule.progress(step)]
        assert pushes is not None
        for frame in self.frames.given:
            correction[:, :, frame] = 0
            if 0 <= frame - self._first_frame < pushes.shape[2]:
                pushes[:, :, frame - self._first_frame] = 0
        return correction

    def finished_trace(self) -> Trace:
        """With its outcome. It waits for the device."""
        trace = self.guidance.trace
        outcome, trace.guided = self.guidance.outcome()
        trace.outcome = f"{outcome} {self._settings.describe(self._plan)}"
        return trace
