"""One call of a ComfyUI sampler, as an OUTER_SAMPLE wrapper sees it."""

from functools import partial
from typing import Any

from torch import Tensor

from ...tpd_core import Trace
from ...tpd_core.guidance.schedule import StepSchedule
from ..reports import Report
from .counterfactual import Counterfactual
from .layout import Layout
from .run import SamplerRun
from .stage import place_stage
from .traces import TraceHandle, remember, require_first_clip


class Sampling:
    """Here the guider's conds and options are copies that last for this call only, and its model is not yet loaded."""

    def __init__(
        self,
        executor: Any,
        noise: Tensor,
        latent: Tensor,
        sampler: Any,
        sigmas: Tensor,
        denoise_mask: Tensor | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        self.guider = executor.class_obj
        self.layout = Layout(kwargs.get("latent_shapes") or [noise.shape], noise, self.guider.model_patcher.model)
        self.stock = partial(executor, noise, latent, sampler, sigmas, denoise_mask, *args, **kwargs)
        self._noise, self._sigmas, self._mask = noise, sigmas, denoise_mask
        self._given = self.layout.video(latent.contiguous())

    def guided(self, counterfactual: Counterfactual, handle: TraceHandle, report: Report) -> Any:
        """Sample with TPD, and leave word of what it did for its node and for TPD Trace."""
        plan, settings = counterfactual.plan, handle.settings
        if len(self._sigmas) < 2:
            return self.stock()
        trace, from_noise = Trace(outcome=settings.describe(plan)), True
        if settings.why_idle(plan):
            output = self.stock()
        else:
            self.layout.require_video()
            schedule = self._schedule()
            from_noise = schedule.start == 0 and not schedule.continues
            if from_noise:
                require_first_clip(handle, plan)
            guidance = SamplerRun(self.guider, counterfactual, settings, self.layout, schedule).guidance
            output, trace = self.stock(), guidance.trace
            trace.outcome, trace.guided = guidance.outcome()
        remember(handle, plan, self._given, self.layout.video(output.contiguous()), trace, from_noise)
        report.add("guided" if trace.guided else "idle" if from_noise else "late", trace.outcome, plan)
        return output

    def _schedule(self) -> StepSchedule:
        picture = self._given
        if self._mask is not None:
            picture = picture * (self.layout.video(self._mask.contiguous()) == 1).to(picture.device)
        model_sampling = self.guider.model_patcher.get_model_object("model_sampling")
        return place_stage(model_sampling, self._sigmas.tolist(), self._noise, picture)
