"""TPD over one sampling run. Every host translates to this."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..checks import require_number, require_whole_number
from ..plan.counterfactuals import guided_events
from ..plan.model import Plan
from . import default_rule, paper_rule
from .outcome import Outcome, outcome_of
from .schedule import STOCK, Branches, StepSchedule, branches
from .settings import Settings
from .trace import Trace
from .window import measured_steps, step_weights


class Predictions(NamedTuple):
    """What a host has at one step. The latent-sized tensors are float32 [B, C, F, H, W]."""

    denoised: Tensor
    """The host's own guided estimate of the clean latent."""
    unit: float | Tensor
    """How much that changes when the model's output rises by 1."""
    cfg: float | Tensor
    directions: Sequence[Tensor] = ()
    """From `event_directions`, in the model's output units, on a step that needs the counterfactuals."""
    contrast: Tensor | None = None
    """The whole prompt's output less the negative's. Only the paper's rule needs it."""


def event_directions(counterfactuals: Iterable[Tensor], text: Tensor) -> list[Tensor]:
    """From the predictions for `counterfactual_prompts`, each of which has one event more than the one before."""
    return [longer - shorter for shorter, longer in pairwise([*counterfactuals, text])]


class GuidanceRun:
    """Chooses the steps and their passes, applies one of the two rules, and keeps the trace. Make one for each run.

    `sigmas` are flow noise levels, where 1 is pure noise: one for each step, then the last. `leading` and `trailing`
    count latent frames that are references: they are left alone and do not shift an onset. `ancestral` says that the
    sampler adds fresh noise; both rules correct each step anew, so they act the same either way.
    """

    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        sigmas: Sequence[float] | StepSchedule,
        *,
        leading: int = 0,
        trailing: int = 0,
        ancestral: bool = False,
        trace: Trace | None = None,
    ) -> None:
        self._plan, self._settings = plan, settings
        self.schedule = sigmas if isinstance(sigmas, StepSchedule) else StepSchedule.from_sigmas(sigmas)
        self.trace = trace or Trace()
        for step in range(self.schedule.steps):
            self.trace.steps.setdefault(self.schedule.progress(step), None)
        self._leading, self._trailing = settings.reference_frames(leading, trailing)
        self._alpha0: float | Tensor | None = settings.alpha0 if settings.is_from_paper else None
        self._patterns: list[default_rule.Pattern] = []
        self._direction_sizes: list[Tensor] = []
        self._clip: slice | None = None
        self._choose_steps(frame_size=1, has_cfg=True)

    def fit(self, shape: Sequence[int], has_cfg: bool) -> None:
        """Settle the window for this latent; `guide` does so itself. Until then, `needs` allows for any latent."""
        if self._clip is not None:
            return
        _, channels, frames, height, width = shape
        if self._leading + self._trailing >= frames:
            raise ValueError(
                f"skip_frames leaves nothing of the latent's {frames} frames ({self._leading} skipped at the start, "
                f"{self._trailing} at the end); lower it, counting latent frames and not video frames."
            )
        self._clip = slice(self._leading, frames - self._trailing)
        self._choose_steps(channels * height * width, has_cfg)

    def needs(self, step: int) -> Branches:
        """The passes that `guide` needs at this step, beside the one on the whole prompt."""
        require_whole_number("step", step, 0, self.schedule.steps - 1)
        # A later stage keeps up the schedule of the first. Any other run that TPD cannot help stays as it was.
        if self._settings.why_idle(self._plan) or not (self._weights or self.schedule.continues):
            return STOCK
        return branches(self._settings, step in self._measured, step < self.schedule.window(self._settings.windows[1]))

    def corrects(self, step: int) -> bool:
        """Inside its window, a step with no counterfactual passes reuses the last ones."""
        return step in self._measured or (step < len(self._weights) and bool(self._patterns))

    def guide(
        self,
        step: int,
        latent: Tensor,
        uncond: Tensor | None,
        text: Tensor,
        counterfactuals: Tensor | Sequence[Tensor] | None,
        cfg: float,
    ) -> Tensor:
        """The guided velocity, worked in float32 and returned in `text`'s dtype.

        `latent` is the step's noisy input. The others are the model's velocities (noise less clip) for the negative,
        the whole prompt and each of `counterfactual_prompts`, all [B, C, F, H, W]. Given the scene's alone, all events
        are pushed as one. What `needs` does not ask for may be None; at cfg 1 the default rule never needs `uncond`.
        """
        require_number("cfg", cfg)
        others = [counterfactuals] if isinstance(counterfactuals, Tensor) else list(counterfactuals or ())
        _require_like_text(text, [("uncond", uncond), *(("counterfactual", x) for x in others), ("latent", latent)])
        if not self._settings.why_idle(self._plan):
            self.fit(text.shape, has_cfg=cfg != 1)
        needs = self.needs(step)
        needs_contrast = needs.negative and (cfg != 1 or (needs.counterfactual and self._settings.is_from_paper))
        if needs_contrast and uncond is None:
            raise ValueError("uncond is None, but this step needs it; ask which passes a step needs.")
        count = len(guided_events(self._plan, self._settings.most_events))
        if needs.counterfactual and not others:
            raise ValueError("counterfactual is None, but this step needs it; ask which passes a step needs.")
        if needs.counterfactual and len(others) not in (1, count):
            raise ValueError(f"counterfactual has {len(others)} predictions; give {count}, for counterfactual_prompts.")
        self.trace.passes += 1 + (uncond is not None) + len(others)

        t = velocity = text.float()
        contrast = None
        if needs_contrast and uncond is not None:
            contrast = t - uncond.float()
            velocity = (cfg * contrast).add_(uncond)
        if self.corrects(step):
            unit = -max(self.schedule.levels[step], 1e-6)
            directions = event_directions((other.float() for other in others), t) if needs.counterfactual else []
            denoised = latent.float().add(velocity, alpha=unit)
            predictions = Predictions(denoised, unit, cfg if needs.negative else 1, directions, contrast)
            velocity = velocity + self.correction(step, predictions)
        return velocity.to(text.dtype)

    def correction(self, step: int, predictions: Predictions) -> Tensor:
        """What to add to the host's guided output on a step that this run `corrects`, in the model's output units."""
        assert self._clip, "fit comes first"
        denoised, unit, cfg, directions, contrast = predictions
        directions = [direction[:, :, self._clip] for direction in directions]
        if self._settings.is_from_paper:
            assert contrast is not None
            correction, pushes = self._by_papers_rule(step, contrast[:, :, self._clip], directions[0], cfg)
            pushes = (pushes * unit).abs()
        else:
            correction, pushes = self._by_default_rule(step, denoised[:, :, self._clip], directions, unit, cfg)
        self.trace.record(self.schedule.progress(step), pushes.flatten(2))
        correction.nan_to_num_(0, 0, 0)  # a counterfactual that overflowed must not cost the clip
        if self._leading or self._trailing:
            return functional.pad(correction, (0, 0, 0, 0, self._leading, self._trailing))
        return correction

    def used_alpha0(self) -> list[float]:
        """Of the paper's rule: one value, or one for each clip. Reading it waits for the device."""
        return [] if self._alpha0 is None else torch.as_tensor(self._alpha0).flatten().tolist()

    def outcome(self) -> Outcome:
        """What happened, once the run is over. It waits for the device."""
        if not self.trace.corrected_steps:
            return Outcome(self._why_no_correction())
        return outcome_of(self.trace, torch.stack(self._direction_sizes).amax(0).tolist(), self.used_alpha0())

    def describe(self) -> str:
        """The outcome's text."""
        return self.outcome().text

    def _why_no_correction(self) -> str:
        if self._settings.why_idle(self._plan):
            return self._settings.describe(self._plan)
        if self._is_one_frame:
            return "TPD did not run here: the clip is one latent frame long, so nothing can change in it."
        if self._weights:
            return "TPD did not run here: the sampler asked for no prediction inside TPD's window."
        saving = "" if self.needs(self.schedule.steps - 1).negative else " It only left out the negative pass."
        start = f"{self.schedule.start:.0%} into the schedule"
        return f"TPD did not run here: this sampler starts {start}, past TPD's window.{saving}"

    @property
    def _is_one_frame(self) -> bool:
        return self._clip is not None and self._clip.stop - self._clip.start == 1

    @property
    def _reach(self) -> float:
        """Strength above 1 goes half into the event's size and half into the window's length, which is gentler."""
        return math.sqrt(max(self._settings.strength, 1))

    def _choose_steps(self, frame_size: int, has_cfg: bool) -> None:
        schedule, until = self.schedule, self._settings.windows[0]
        passes = min(schedule.window(until), schedule.steps)
        self._weights: list[float] = []
        self._measured: Sequence[int] = ()
        if self._settings.why_idle(self._plan) or not passes:
            return
        if self._settings.is_from_paper:
            self._weights, self._measured = [1] * passes, range(passes)
        elif not self._is_one_frame:
            self._weights = step_weights(schedule, frame_size, self._reach)
            # At pure noise the model has not yet placed the event, so a few-step model gets a second look.
            passes = passes if has_cfg else max(passes, 2)
            self._measured = measured_steps(schedule, len(self._weights), passes)

    def _by_papers_rule(self, step: int, contrast: Tensor, a: Tensor, cfg: float | Tensor) -> tuple[Tensor, Tensor]:
        if self._alpha0 is None:
            self._alpha0 = paper_rule.measure_alpha0(contrast, a, cfg, self._settings.method)
        tau = self.schedule.progress(step)
        correction = paper_rule.correction(cfg * contrast, a, tau, self._alpha0, self._plan, self._settings)
        self._direction_sizes.append(_frame_rms(a).amax()[None])
        return correction, _frame_rms(correction)

    def _by_default_rule(
        self, step: int, denoised: Tensor, directions: Sequence[Tensor], unit: float | Tensor, cfg: float | Tensor
    ) -> tuple[Tensor, Tensor]:
        if directions:
            events = guided_events(self._plan, len(directions))
            self._patterns = [
                default_rule.find_pattern(unit * direction, event.gamma)
                for direction, event in zip(directions, events, strict=True)
            ]
            self._direction_sizes.append(torch.stack([pattern.size.amax() for pattern in self._patterns]))
        hold = 1 if self._settings.hold is None else self._settings.hold
        total, pushes = torch.zeros_like(denoised), []
        for pattern, event in zip(self._patterns, guided_events(self._plan, len(self._patterns)), strict=True):
            share = self._weights[step] * min(self._settings.strength, 1) if event.rho < self._plan.rho_early else 0
            correction, push = default_rule.correction(denoised, pattern, cfg, self._reach, hold)
            total.add_(correction, alpha=share)
            pushes.append(share * push)
        return total.div_(unit), torch.cat(pushes, 1)


def _frame_rms(clip: Tensor) -> Tensor:
    return clip.square().mean((1, 3, 4), keepdim=True).sqrt()


def _require_like_text(text: Tensor, others: Iterable[tuple[str, Tensor | None]]) -> None:
    if text.ndim != 5 or not text.is_floating_point():
        raise ValueError(f"text has shape {tuple(text.shape)} and dtype {text.dtype}; give floats as [B, C, F, H, W].")
    for name, other in others:
        if other is not None and other.shape != text.shape:
            raise ValueError(
                f"{name} has shape {tuple(other.shape)} but text has {tuple(text.shape)}; "
                "predict every branch from the same latent."
            )
