"""TPD through one call of a diffusers pipeline."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..guidance.corrector import Corrector
from ..guidance.projection import event_directions, implied_cfg
from ..guidance.schedule import Branches, Timeline
from ..guidance.settings import Settings
from ..guidance.trace import Trace
from ..plan.model import Plan
from . import caches
from .families import Family, TransformerInputs, noise_levels

Encoding = dict[str, Tensor]


class PipelineRun:
    """Watches the pipeline's own transformer calls, and corrects what it hands to the scheduler."""

    def __init__(
        self, pipe: Any, family: Family, plan: Plan, settings: Settings, prefixes: list[Encoding], reference: Encoding
    ) -> None:
        self._pipe, self._family, self._plan, self._settings = pipe, family, plan, settings
        self._prefixes, self._reference = prefixes, reference
        self._batch = len(reference["encoder_hidden_states"])
        self._levels = noise_levels(pipe.scheduler)
        # Second-order schedulers list each level twice.
        self._timeline = Timeline(list(dict.fromkeys(self._levels)))
        self.trace = Trace(dict.fromkeys(self._timeline.all_progress()))
        self.corrector = Corrector(plan, settings, self.trace, self._timeline.window_gain(settings.windows[0]))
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
        return self._timeline.step_at(self._levels[self._scheduler_calls])

    @property
    def _branches(self) -> Branches:
        return self._timeline.branches(self._step, self._plan, self._settings)

    def counted(self, forward: Callable[..., Any], **inputs: Any) -> Any:
        self.trace.passes += len(inputs["hidden_states"]) // self._batch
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
            self._keep_uncond(output[0], inputs, branches)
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
            return (torch.cat([forward(**self._inputs)[0]] * 2),)
        output = forward(**inputs)
        uncond, self._text = output[0].chunk(2)
        self._keep_uncond(uncond, _rows(inputs, slice(batch), 2 * batch), branches)
        return output

    def _keep_uncond(self, uncond: Tensor, inputs: TransformerInputs, branches: Branches) -> None:
        name = "encoder_hidden_states"
        if branches.counterfactual and not torch.equal(inputs[name], self._inputs[name]):
            self._uncond = uncond

    def correct(self, model_output: Tensor) -> Tensor:
        """The pipeline's guided prediction with TPD's correction. This ends the step."""
        branches = self._branches
        if branches.counterfactual:
            model_output = (model_output + self._correction(model_output)).to(model_output.dtype)
        self._text = self._uncond = None
        self._scheduler_calls += 1
        # A cached prediction must neither enter the next direction nor meet a batch of another size.
        self._cache_was_emptied = branches.counterfactual or self._branches != branches
        if self._cache_was_emptied:
            caches.forget(self._transformer)
        return model_output

    def _correction(self, model_output: Tensor) -> Tensor:
        def video(prediction: Tensor) -> Tensor:
            return self._family.as_video(prediction.float(), self._inputs)

        assert self._text is not None
        text = video(self._text)
        uncond = video(self._extra_pass(self._reference) if self._uncond is None else self._uncond)
        contrast = text - uncond
        cfg: float | Tensor
        if self._uncond is None:
            cfg = 1.0
        elif self._family.batches_cfg:
            cfg = self._pipe.guidance_scale
        else:  # Wan 2.2's second scale and HunyuanVideo's true_cfg_scale are not public.
            cfg = implied_cfg(video(model_output) - uncond, contrast)
        directions = event_directions((video(self._extra_pass(prefix)) for prefix in self._prefixes), text)
        correction = self.corrector(contrast, directions, cfg, self._timeline.progress(self._step))
        return correction.reshape(model_output.shape)

    def _extra_pass(self, encoding: Encoding) -> Tensor:
        text = {name: value.to(self._inputs[name]) for name, value in encoding.items()}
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
