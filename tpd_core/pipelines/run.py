"""TPD through one call of a diffusers pipeline."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..guidance.encodings import is_same_text
from ..guidance.paper_rule import implied_cfg
from ..guidance.run import GuidanceRun, Predictions, event_directions
from ..guidance.schedule import Branches, StepSchedule
from ..guidance.settings import Settings
from ..plan.model import Plan
from . import caches
from .families import Family, TransformerInputs
from .schedulers import denoising_factors, noise_levels

Encoding = dict[str, Tensor]
TEXT = "encoder_hidden_states"


class PipelineRun:
    """Watches the pipeline's own transformer calls, and corrects what it hands to the scheduler.

    `reference` stands in for the negative where the pipeline runs none. Only the paper's rule has one.
    """

    def __init__(
        self,
        pipe: Any,
        family: Family,
        plan: Plan,
        settings: Settings,
        prefixes: list[Encoding],
        reference: Encoding | None,
    ) -> None:
        self._pipe, self._family = pipe, family
        self._prefixes, self._reference = prefixes, reference
        self._batch = len(prefixes[0][TEXT])
        self._levels = noise_levels(pipe.scheduler)
        # Second-order schedulers list each level twice.
        self.guidance = GuidanceRun(plan, settings, StepSchedule(list(dict.fromkeys(self._levels))))
        self.making_extra_pass = False
        self.cache_arguments: dict[str, Any] = {}
        self._scheduler_calls = 0
        self._cache_was_emptied = False
        self._transformer: Any = None
        self._inputs: TransformerInputs = {}
        self._text: Tensor | None = None
        self._uncond: Tensor | None = None

    @property
    def _step(self) -> int:
        return self.guidance.schedule.step_at(self._levels[self._scheduler_calls])

    @property
    def _branches(self) -> Branches:
        return self.guidance.needs(self._step)

    def counted(self, forward: Callable[..., Any], **inputs: Any) -> Any:
        self.guidance.trace.passes += len(inputs["hidden_states"]) // self._batch
        return forward(**inputs)

    def forward(self, transformer: Any, forward: Callable[..., Any], inputs: TransformerInputs) -> Any:
        """Stand in for one of the pipeline's calls. A negative pass that is not needed repeats the prompt's."""
        branches = self._branches
        if self._cache_was_emptied:
            caches.resume_at(transformer, self._step)
        if self._text is not None:
            if not branches.negative:
                return (self._text,)
            output = forward(**inputs)
            self._keep_uncond(output[0], inputs)
            return output

        self._transformer = transformer
        batch = self._batch
        if not (self._family.batches_cfg and len(inputs["hidden_states"]) == 2 * batch):
            self._inputs = inputs
            output = forward(**inputs)
            self._text = output[0]
            return output

        self._inputs = _rows(inputs, slice(batch, None), 2 * batch)
        if not branches.negative:
            self._text = text = forward(**self._inputs)[0]
            return (torch.cat([text, text]),)
        output = forward(**inputs)
        uncond, self._text = output[0].chunk(2)
        self._keep_uncond(uncond, _rows(inputs, slice(batch), 2 * batch))
        return output

    def _keep_uncond(self, uncond: Tensor, inputs: TransformerInputs) -> None:
        if self.guidance.corrects(self._step) and not torch.equal(inputs[TEXT], self._inputs[TEXT]):
            self._uncond = uncond

    def correct(self, model_output: Tensor, latent: Tensor) -> Tensor:
        """The pipeline's guided prediction with TPD's correction. This ends the step."""
        self.guidance.fit(self._video(model_output).shape, has_cfg=self._uncond is not None)
        branches = self._branches
        if self.guidance.corrects(self._step):
            corrected = model_output.to(torch.float32, copy=True)
            self._video(corrected).add_(self.guidance.correction(self._step, self._predictions(corrected, latent)))
            model_output = corrected.to(model_output.dtype)
        self._text = self._uncond = None
        self._scheduler_calls += 1
        # A cached prediction must neither enter the next direction nor meet a batch of another size.
        self._cache_was_emptied = branches.counterfactual or self._branches != branches
        if self._cache_was_emptied:
            caches.forget(self._transformer)
        return model_output

    def _video(self, tensor: Tensor) -> Tensor:
        return self._family.as_video(tensor, self._inputs)

    def _predictions(self, model_output: Tensor, latent: Tensor) -> Predictions:
        assert self._text is not None
        guided, text = self._video(model_output), self._video(self._text.float())
        cfg: float | Tensor = 1.0
        contrast = None
        if self._uncond is not None:
            uncond = self._video(self._uncond)
            contrast = text - uncond
            # Wan 2.2's second scale and HunyuanVideo's true_cfg_scale are not public.
            cfg = self._pipe.guidance_scale if self._family.batches_cfg else implied_cfg(guided - uncond, contrast)
        elif self._reference:
            contrast = text - self._video(self._extra_pass(self._reference))
        prefixes = self._prefixes if self._branches.counterfactual else []
        directions = event_directions((self._video(self._extra_pass(prefix).float()) for prefix in prefixes), text)
        kept, unit = denoising_factors(self._pipe.scheduler, self._levels[self._scheduler_calls])
        return Predictions(kept * self._video(latent.float()) + unit * guided, unit, cfg, directions, contrast)

    def _extra_pass(self, encoding: Encoding) -> Tensor:
        text = {name: value.to(self._inputs[name]) for name, value in encoding.items()}
        # Past the encoder's limit an event changes no token, and a second pass would differ by rounding alone.
        if self._text is not None and is_same_text(text[TEXT], self._inputs[TEXT]):
            return self._text
        caches.forget(self._transformer)
        self.making_extra_pass = True
        with self._transformer.cache_context("tpd", **self.cache_arguments):
            prediction: Tensor = self._transformer(**{**self._inputs, **text})[0]
        self.making_extra_pass = False
        return prediction


def _rows(inputs: TransformerInputs, rows: slice, batch: int) -> TransformerInputs:
    return {
        name: value[rows] if isinstance(value, Tensor) and value.shape[:1] == (batch,) else value
        for name, value in inputs.items()
    }
