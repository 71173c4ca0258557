"""Hooks TPD into a stock pipeline for the length of a `with` block."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from logging import INFO, WARNING, getLogger
from typing import Any
from weakref import WeakSet

from torch import Tensor

from ..guidance.settings import Settings, counterfactual_prompts
from ..guidance.trace import Trace
from ..plan.model import Plan
from . import caches
from .families import family_of, stock_class
from .run import Encoding, PipelineRun

logger = getLogger("tpd")
_attached: WeakSet[Any] = WeakSet()


@contextmanager
def wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Send one object's method through `wrapper(original, ...)`. Pipelines inspect the signature, so it is kept."""
    own_attributes = vars(owner)
    was_own, original = name in own_attributes, getattr(owner, name)
    own_attributes[name] = wraps(original)(partial(wrapper, original))
    try:
        yield
    finally:
        if was_own:
            own_attributes[name] = original
        else:
            del own_attributes[name]


@contextmanager
def attach(pipe: Any, plan: Plan, settings: Settings = Settings()) -> Iterator["Attachment"]:
    """Guide every `pipe(prompt=plan.prompt, ...)` call in the block. Afterwards the pipeline is as it was."""
    attachment = Attachment(pipe, plan, settings)
    if settings.why_idle(plan):
        logger.log(INFO if settings.why_off else WARNING, settings.describe(plan))
        yield attachment
        return
    if pipe in _attached:
        raise ValueError("TPD is already attached to this pipeline; leave the first block before starting another.")
    with (
        wrapped(pipe, "encode_prompt", attachment.encode_prompt),
        wrapped(pipe, "maybe_free_model_hooks", attachment.free_model_hooks),
    ):
        _attached.add(pipe)
        try:
            yield attachment
        finally:
            _attached.remove(pipe)
            attachment.end_call()


class Attachment:
    """Hooks the transformers and the scheduler anew for each call of the pipeline.

    A call begins by encoding its prompt and ends by freeing its models. CPU offload then rebuilds
    each `forward`, which would drop a hook that stayed on.
    """

    def __init__(self, pipe: Any, plan: Plan, settings: Settings) -> None:
        self._pipe, self._plan, self._settings = pipe, plan, settings
        self._family = family_of(pipe)
        self._encode_signature = inspect.signature(stock_class(pipe).encode_prompt.__get__(pipe))
        self._encode = pipe.encode_prompt
        self._encodings: list[dict[str, Any]] = []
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
        if not self._encodings:
            self._hook()
        self._encodings.append(dict(self._encode_signature.bind(*args, **kwargs).arguments))
        return encode(*args, **kwargs)

    def free_model_hooks(self, free: Callable[[], None]) -> None:
        self.end_call()
        free()

    def end_call(self) -> None:
        self._hooks.close()
        if self._run:
            self.alpha0 = self._run.guidance.used_alpha0()
            self.trace = self._run.guidance.trace
            outcome, self.trace.guided = self._run.guidance.outcome()
            self.trace.outcome = f"{outcome} {self._settings.describe(self._plan)}"
            for transformer in self._transformers():
                caches.forget(transformer)
        self._run, self._encodings = None, []

    def _transformers(self) -> list[Any]:
        found = (getattr(self._pipe, name, None) for name in ("transformer", "transformer_2"))
        return [transformer for transformer in dict.fromkeys(found) if transformer is not None]

    def _hook(self) -> None:
        for transformer in self._transformers():
            caches.require_usable_cache(transformer)
            self._hooks.enter_context(wrapped(transformer, "forward", partial(self._forward, transformer)))
            self._hooks.enter_context(wrapped(transformer, "cache_context", self._cache_context))
        self._hooks.enter_context(wrapped(self._pipe.scheduler, "step", self._scheduler_step))

    def _cache_context(self, cache_context: Callable[..., Any], name: str, **arguments: Any) -> Any:
        # The first forward pass comes inside this context, with the scheduler set and the text encoder still loaded.
        self._run = self._run or self._begin_run()
        self._run.cache_arguments = arguments
        return cache_context(name, **arguments)

    def _forward(self, transformer: Any, forward: Callable[..., Any], **inputs: Any) -> Any:
        if self._run is None:
            return forward(**inputs)
        counted = partial(self._run.counted, forward)
        return counted(**inputs) if self._run.making_extra_pass else self._run.forward(transformer, counted, inputs)

    def _scheduler_step(self, step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self._run is None:
            raise RuntimeError("This pipeline opens no cache context, so TPD cannot follow it. Update diffusers.")
        call = inspect.signature(step).bind(*args, **kwargs)
        call.arguments["model_output"] = self._run.correct(call.arguments["model_output"], call.arguments["sample"])
        return step(*call.args, **call.kwargs)

    def _begin_run(self) -> PipelineRun:
        call = self._call_arguments()
        negative = call.get("negative_prompt")
        reference = "" if negative in (None, call["prompt"], self._plan.prompt) else negative
        encoded_reference = self._encode_like(call, reference) if self._settings.is_from_paper else None
        prefixes = [self._encode_like(call, text) for text in counterfactual_prompts(self._plan, self._settings)]
        return PipelineRun(self._pipe, self._family, self._plan, self._settings, prefixes, encoded_reference)

    def _call_arguments(self) -> dict[str, Any]:
        """How the pipeline encoded its prompt. HunyuanVideo encodes the negative in a later call of its own."""
        own_calls = 1 if "negative_prompt" in self._encodings[-1] else 2
        for call in self._encodings[-own_calls:]:
            prompts = [call["prompt"]] if isinstance(call["prompt"], str) else call["prompt"]
            if call.get("prompt_2") not in (None, call["prompt"]):
                continue
            if prompts is None or set(prompts) == {self._plan.prompt}:
                return call
        raise ValueError(
            f"The pipeline's prompt is not the plan's ({self._plan.prompt!r}). Call it with prompt=plan.prompt."
        )

    def _encode_like(self, call: dict[str, Any], text: str | list[str]) -> Encoding:
        """Encode other text with the call's own options, such as its length limit and batch size."""
        given = {name: value for name, value in call.items() if isinstance(value, Tensor)}
        options = {name: value for name, value in call.items() if name not in given and "negative" not in name}
        prompts = given.get("prompt_embeds", call["prompt"])
        options["prompt"] = [text] * len(prompts) if isinstance(text, str) and not isinstance(prompts, str) else text
        if isinstance(prompts, Tensor):  # other padding would show up in the direction
            options["max_sequence_length"] = prompts.shape[1]
        options.pop("prompt_2", None)
        if "do_classifier_free_guidance" in options:
            options["do_classifier_free_guidance"] = False
        return dict(zip(self._family.text_inputs, self._encode(**options), strict=False))
