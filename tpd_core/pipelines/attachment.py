"""Hooks TPD into a stock pipeline for the length of a `with` block."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from logging import INFO, WARNING, getLogger
from typing import Any
from weakref import WeakSet

import torch

from ..guidance.settings import Settings, counterfactual_prompts
from ..guidance.trace import Trace
from ..plan.model import Plan
from . import caches
from .correction import Corrector
from .encodings import Encoded, Encodings, NoTextEncoderError, ReadyEmbeds, WrongPromptError
from .families import TransformerInputs, family_of, stock_class
from .run import OtherPrompts, PipelineRun
from .wrapping import wrapped

logger = getLogger("tpd")
_attached: WeakSet[Any] = WeakSet()
EncodeArguments = dict[str, Any]


@contextmanager
def attach(
    pipe: Any, plan: Plan, settings: Settings = Settings(), *, counterfactual_embeds: ReadyEmbeds | None = None
) -> Iterator["Attachment"]:
    """Guide every `pipe(prompt=plan.prompt, ...)` call in the block. Afterwards the pipeline is as it was.

    `pipe` is a diffusers video pipeline, `plan` comes from `decompose`, and `settings` say how to guide.
    `counterfactual_embeds` is for calls with ready `prompt_embeds` and no text encoder. It maps each of
    `counterfactual_prompts(plan, settings)` to what `pipe.encode_prompt` returns for that text.
    """
    attachment = Attachment(pipe, plan, settings, counterfactual_embeds)
    if settings.why_idle(plan):
        logger.log(INFO if settings.why_off else WARNING, settings.describe(plan))
        yield attachment
        return
    if pipe in _attached:
        raise ValueError("TPD is already attached to this pipeline; leave the first block before starting another.")
    if type(getattr(pipe, "guider", None)).__name__ == "TPDGuidance":
        raise ValueError("This pipeline's guider is already TPDGuidance; use that or attach, and not both.")
    with (
        wrapped(pipe, "check_inputs", attachment.between_calls),
        wrapped(pipe, "encode_prompt", attachment.encode_prompt),
        wrapped(pipe, "maybe_free_model_hooks", attachment.between_calls),
    ):
        _attached.add(pipe)
        try:
            yield attachment
        finally:
            _attached.remove(pipe)
            attachment.end_call()


class Attachment:
    """Hooks the transformers and the scheduler anew for each call of the pipeline.

    A call checks its inputs, encodes its prompt before any negative, and ends by freeing its models. CPU offload then
    rebuilds each `forward`, which would drop a hook that stayed on.
    """

    def __init__(self, pipe: Any, plan: Plan, settings: Settings, ready: ReadyEmbeds | None = None) -> None:
        self._pipe, self._plan, self._settings = pipe, plan, settings
        self._family = family_of(pipe)
        self._encode_signature = inspect.signature(stock_class(pipe).encode_prompt.__get__(pipe))
        self._encode, self._encodings = pipe.encode_prompt, Encodings(pipe, ready)
        self._has_encoded = False
        self._prompts: OtherPrompts | None = None
        self._context = caches.Context("", {})
        self._hooks = ExitStack()
        self._run: PipelineRun | None = None
        self.alpha0: list[float] = []
        """What the paper's rule used in the last call: one value, or one for each batch item."""
        self.trace = Trace(outcome=settings.describe(plan))
        """What TPD did in the last call."""

    @property
    def outcome(self) -> str:
        """In words, whether TPD changed the last call's result."""
        return self.trace.outcome

    def encode_prompt(self, encode: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self._run:  # the last call ended in an exception
            self.end_call()
        encoded = encode(*args, **kwargs)
        if self._has_encoded:
            return encoded
        self._has_encoded = True
        self._hook_transformers()
        call = dict(self._encode_signature.bind(*args, **kwargs).arguments)
        # Now, while the text encoder is on the device. Once brought back, offload would leave it there.
        if self._is_for_the_plan(call):
            self._prompts = self._other_prompts(call, encoded[: len(self._family.text_inputs)])
        return encoded

    def between_calls(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.end_call()
        return method(*args, **kwargs)

    def end_call(self) -> None:
        self._hooks.close()
        if self._run:
            self.alpha0 = self._run.corrector.guidance.used_alpha0()
            self.trace = self._run.corrector.finished_trace()
            for transformer in self._family.transformers(self._pipe):
                caches.forget(transformer)
        self._run, self._prompts, self._has_encoded = None, None, False

    def _hook_transformers(self) -> None:
        for transformer in self._family.transformers(self._pipe):
            caches.require_usable_cache(transformer)
            self._hooks.enter_context(wrapped(transformer, "forward", partial(self._forward, transformer)))
            self._hooks.enter_context(wrapped(transformer, "cache_context", self._cache_context))

    def _cache_context(self, cache_context: Callable[..., Any], name: str, **arguments: Any) -> Any:
        self._context = caches.Context(name, arguments)
        return cache_context(name, **arguments)

    def _forward(self, transformer: Any, forward: Callable[..., Any], **inputs: Any) -> Any:
        run = self._run = self._run or self._begin_run(transformer, inputs)
        counted = partial(run.counted, forward)
        return counted(**inputs) if run.making_extra_pass else run.forward(transformer, counted, inputs, self._context)

    def _begin_run(self, transformer: Any, inputs: TransformerInputs) -> PipelineRun:
        if self._prompts is None:
            raise WrongPromptError(self._plan)
        scheduler, frames = self._pipe.scheduler, self._family.frames(transformer, inputs)
        corrector = Corrector(self._plan, self._settings, scheduler, self._family, frames)
        run = PipelineRun(self._pipe, self._family, corrector, self._prompts)
        # No earlier, because a pipeline may copy its scheduler for the audio.
        self._hooks.enter_context(wrapped(scheduler, "step", partial(_corrected_step, run)))
        return run

    def _is_for_the_plan(self, call: EncodeArguments) -> bool:
        """Ready embeddings are taken on trust."""
        prompt = call["prompt"]
        if prompt is None:
            return call.get("prompt_embeds") is not None
        prompts = [prompt] if isinstance(prompt, str) else prompt
        return set(prompts) == {self._plan.prompt} and call.get("prompt_2") in (None, prompt)

    def _other_prompts(self, call: EncodeArguments, own: Encoded) -> OtherPrompts:
        encode = partial(self._encode_like, call)

        def inputs_for(text: Any) -> TransformerInputs:
            with torch.no_grad():
                return self._family.as_inputs(self._pipe, self._encodings.of(text, own, encode))

        counterfactuals = [inputs_for(text) for text in counterfactual_prompts(self._plan, self._settings)]
        if not self._settings.is_from_paper:
            return OtherPrompts(counterfactuals, None)
        negative = call.get("negative_prompt")
        reference = "" if negative in (None, call["prompt"], self._plan.prompt) else negative
        try:
            return OtherPrompts(counterfactuals, inputs_for(reference))
        except NoTextEncoderError as error:
            return OtherPrompts(counterfactuals, error)

    def _encode_like(self, call: EncodeArguments, text: str | list[str]) -> Encoded:
        """Encode other text with the call's own options, such as its length limit, batch size and image."""
        left_out = (*self._family.text_inputs, "prompt_2")
        options = {name: value for name, value in call.items() if name not in left_out and "negative" not in name}
        prompts = call["prompt"]
        if (ready := call.get("prompt_embeds")) is not None:
            prompts = ready
            options |= self._family.token_limit(self._pipe, ready)  # other padding would show up in the direction
        options["prompt"] = [text] * len(prompts) if isinstance(text, str) and not isinstance(prompts, str) else text
        if "do_classifier_free_guidance" in options:
            options["do_classifier_free_guidance"] = False
        encoded: Encoded = self._encode(**options)
        return encoded


def _corrected_step(run: PipelineRun, step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(step).bind(*args, **kwargs)
    call.arguments["model_output"] = run.correct(call.arguments["model_output"], call.arguments["sample"])
    return step(*call.args, **call.kwargs)
