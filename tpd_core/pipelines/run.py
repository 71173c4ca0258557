"""TPD through one call of a diffusers pipeline."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..guidance.encodings import is_same_text
from ..guidance.paper_rule import implied_cfg
from ..guidance.schedule import Branches
from . import caches
from .correction import Corrector
from .encodings import NoTextEncoderError
from .families import TEXT, Family, TransformerInputs


class OtherPrompts(NamedTuple):
    """The transformer's text arguments for TPD's own passes."""

    counterfactuals: list[TransformerInputs]
    reference: TransformerInputs | NoTextEncoderError | None
    """For the paper's rule, where the pipeline runs no negative. An error waits until it is needed."""


class PipelineRun:
    """Watches the pipeline's own transformer calls, and corrects what it hands to the scheduler."""

    def __init__(self, pipe: Any, family: Family, corrector: Corrector, prompts: OtherPrompts) -> None:
        self._pipe, self._family, self._prompts = pipe, family, prompts
        self.corrector, self._guidance = corrector, corrector.guidance
        self._batch = len(prompts.counterfactuals[0][TEXT])
        self.making_extra_pass = False
        self._scheduler_calls = 0
        self._has_cache = any(map(caches.has_cache, family.transformers(pipe)))
        self._cache_was_emptied = False
        self._transformer: Any = None
        self._cache_arguments: dict[str, Any] = {}
        self._inputs: TransformerInputs = {}
        self._text: Tensor | None = None
        self._uncond: Tensor | None = None

    @property
    def _step(self) -> int:
        return self.corrector.step_at(self._scheduler_calls)

    @property
    def _branches(self) -> Branches:
        return self._guidance.needs(self._step)

    def counted(self, forward: Callable[..., Any], **inputs: Any) -> Any:
        self._guidance.trace.passes += len(inputs["hidden_states"]) // self._batch
        return forward(**inputs)

    def forward(
        self, transformer: Any, forward: Callable[..., Any], inputs: TransformerInputs, context: caches.Context
    ) -> Any:
        """Stand in for one of the pipeline's calls. A negative pass that is not needed repeats the prompt's."""
        branches = self._branches
        if self._cache_was_emptied:
            caches.resume_at(transformer, self._step)
        if self._text is not None:
            if self._family.is_side_pass(context.name):
                return forward(**inputs)
            if not branches.negative:
                return (self._text,)
            output = forward(**inputs)
            self._keep_uncond(output[0], inputs)
            return output

        self._transformer, self._cache_arguments = transformer, context.arguments
        batch = self._batch
        if not (self._family.batches_cfg and len(inputs["hidden_states"]) == 2 * batch):
            self._inputs = inputs
            output = forward(**inputs)
            self._text = output[0]
            return output

        self._inputs = _rows(inputs, slice(batch, None), 2 * batch)
        if not branches.negative:
            output = forward(**self._inputs)
            self._text = output[0]
            return tuple(torch.cat([stream, stream]) for stream in output)
        output = forward(**inputs)
        uncond, self._text = output[0].chunk(2)
        self._keep_uncond(uncond, _rows(inputs, slice(batch), 2 * batch))
        return output

    def _keep_uncond(self, uncond: Tensor, inputs: TransformerInputs) -> None:
        if self._guidance.corrects(self._step) and not torch.equal(inputs[TEXT], self._inputs[TEXT]):
            self._uncond = uncond

    def correct(self, model_output: Tensor, latent: Tensor) -> Tensor:
        """The pipeline's guided prediction with TPD's correction. This ends the step."""
        assert self._text is not None
        self._guidance.fit(self._video(self._text).shape, has_cfg=self._cfg_is_on)
        branches = self._branches
        if self._guidance.corrects(self._step):
            corrected = model_output.to(torch.float32, copy=True)
            video = self._video(corrected)
            video.add_(self._correction(video, self._video(latent.float()), self._video(self._text.float())))
            model_output = corrected.to(model_output.dtype)
        self._text = self._uncond = None
        self._scheduler_calls += 1
        # A cached prediction must neither enter the next direction nor meet a batch of another size.
        self._cache_was_emptied = self._has_cache and (branches.counterfactual or self._branches != branches)
        if self._cache_was_emptied:
            caches.forget(self._transformer)
        return model_output

    @property
    def _cfg_is_on(self) -> bool:
        """A negative pass may run for the audio's sake alone."""
        return self._uncond is not None and self._family.shown_cfg(self._pipe) != 1

    def _video(self, tensor: Tensor) -> Tensor:
        return self._family.as_video(tensor, self._inputs)

    def _correction(self, guided: Tensor, latent: Tensor, text: Tensor) -> Tensor:
        # Some pipelines keep a pinned first frame from their scheduler, so only the model's input has the whole clip.
        withheld = text.shape[2] - guided.shape[2]
        if self.corrector.frames.are_pinned:
            latent = self._video(self._inputs["hidden_states"]).float()
            guided = torch.cat([text[:, :, :withheld], guided], 2)
        cfg: float | Tensor = 1.0
        contrast = None
        if self._uncond is not None:
            uncond = self._video(self._uncond)
            contrast = text - uncond
            cfg = self._family.shown_cfg(self._pipe) or implied_cfg(
                (guided - uncond)[:, :, withheld:], contrast[:, :, withheld:]
            )
        elif isinstance(self._prompts.reference, NoTextEncoderError):
            raise self._prompts.reference
        elif self._prompts.reference:
            contrast = text - self._extra_pass(self._prompts.reference)
        others = self._prompts.counterfactuals if self._branches.counterfactual else []
        correction = self.corrector.correction(
            self._scheduler_calls,
            latent=latent,
            guided=guided,
            text=text,
            counterfactuals=map(self._extra_pass, others),
            contrast=contrast,
            cfg=cfg,
        )
        return correction[:, :, withheld:]

    def _extra_pass(self, prompt: TransformerInputs) -> Tensor:
        text = {name: value.to(self._inputs[name]) for name, value in prompt.items()}
        # Past the encoder's limit an event changes no token, and a second pass would differ by rounding alone.
        if self._text is not None and is_same_text(text[TEXT], self._inputs[TEXT]):
            return self._video(self._text.float())
        if self._has_cache:
            caches.forget(self._transformer)
        self.making_extra_pass = True
        with self._transformer.cache_context("tpd", **self._cache_arguments):
            prediction: Tensor = self._transformer(**{**self._inputs, **text})[0]
        self.making_extra_pass = False
        return self._video(prediction.float())


def _rows(inputs: TransformerInputs, rows: slice, batch: int) -> TransformerInputs:
    return {
        name: value[rows] if isinstance(value, Tensor) and value.shape[:1] == (batch,) else value
        for name, value in inputs.items()
    }
