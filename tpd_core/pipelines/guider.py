"""TPD as a diffusers guider. Importing this loads diffusers."""

from collections.abc import Mapping
from typing import Any

import torch
from diffusers.guiders import guider_utils
from diffusers.modular_pipelines import BlockState
from torch import Tensor

from ..checks import require_number
from ..guidance.settings import Settings
from ..guidance.trace import Trace
from ..plan.model import Plan
from . import caches
from .correction import Corrector
from .encodings import ReadyEmbeds
from .families import FAMILIES, Family, Frames, TransformerInputs
from .guider_prompts import counterfactual_fields

if not hasattr(guider_utils.BaseGuidance, "prepare_inputs_from_block_state"):
    raise ImportError("TPDGuidance needs a later guider API than this diffusers has; run pip install -U diffusers.")

PROMPT, NEGATIVE = "pred_cond", "pred_uncond"
BOTH_GUIDERS = "TPDGuidance must see every step. Make one object both the guider and the guider_2 of this pipeline."
Fields = Mapping[str, Any]
"""The model's arguments that a guider chooses. A tuple holds the prompt's value and then the negative's."""


class TPDGuidance(guider_utils.BaseGuidance):
    """CFG with TPD, for `pipe.update_components(guider=...)` or `pipe.guider = ...`.

    The guider API hands over neither the noise levels nor the latent. So this reads the levels from `pipe.scheduler`,
    and the latent from the transformer's input, which it sees through `prepare_models`.

    `guidance_scale` is the cfg, and `guidance_scale_2` that of `pipe.transformer_2`, if it differs.
    `counterfactual_embeds` is as for `attach`. `assume_layout` vouches for a model that TPD does not know: it predicts
    the whole clip as [B, C, F, H, W], and the first channels of its `hidden_states` are the noisy latent.
    """

    _input_predictions = [PROMPT, NEGATIVE]  # noqa: RUF012

    def __init__(
        self,
        pipe: Any,
        plan: Plan,
        settings: Settings = Settings(),
        *,
        guidance_scale: float,
        guidance_scale_2: float | None = None,
        counterfactual_embeds: ReadyEmbeds | None = None,
        assume_layout: bool = False,
    ) -> None:
        super().__init__()
        self.guidance_scale = guidance_scale
        self.guidance_scale_2 = guidance_scale if guidance_scale_2 is None else guidance_scale_2
        for name in ("guidance_scale", "guidance_scale_2"):
            require_number(name, getattr(self, name), low=1)
        self.register_to_config(guidance_scale=guidance_scale, guidance_scale_2=guidance_scale_2)
        self._pipe, self._plan, self._settings = pipe, plan, settings
        self._ready, self._assume_layout = counterfactual_embeds, assume_layout
        self._family = _family_of(pipe, assume_layout)
        self._corrector: Corrector | None = None
        self._counterfactuals: list[dict[str, Tensor] | None] = []
        self._passes: list[str] = []
        self._denoiser: Any = None
        self._inputs: TransformerInputs = {}
        self._has_cache = self._cache_was_emptied = False

    @property
    def trace(self) -> Trace:
        """What TPD did in the last call. Reading it waits for the device."""
        if self._corrector is None:
            return Trace(outcome=self._settings.describe(self._plan))
        return self._corrector.finished_trace()

    @property
    def outcome(self) -> str:
        """In words, whether TPD changed the last call's result."""
        return self.trace.outcome

    @property
    def num_conditions(self) -> int:
        """Pipelines read this before a run, to learn whether to encode a negative. So it leaves out TPD's passes."""
        has_cfg = max(self.guidance_scale, self.guidance_scale_2) > 1
        return 1 + (self._enabled and (has_cfg or (self._is_on and self._settings.is_from_paper)))

    @property
    def is_conditional(self) -> bool:
        return NEGATIVE not in self._passes[: self._count_prepared][-1:]

    @property
    def _is_on(self) -> bool:
        return self._enabled and not self._settings.why_idle(self._plan)

    def new(self, **changes: Any) -> "TPDGuidance":
        """A copy with other values for some of the keywords."""
        scales = {name: self.config[name] for name in ("guidance_scale", "guidance_scale_2")}
        keywords = {**scales, "counterfactual_embeds": self._ready, "assume_layout": self._assume_layout, **changes}
        return TPDGuidance(self._pipe, self._plan, self._settings, **keywords)

    def prepare_inputs_from_block_state(self, data: Any, input_fields: Fields) -> list[Any]:
        def value_of(names: str | tuple[str, ...]) -> Any:
            return getattr(data, names, None) if isinstance(names, str) else tuple(map(value_of, names))

        return self.prepare_inputs({field: value_of(names) for field, names in input_fields.items()})

    def prepare_inputs(self, data: Fields) -> list[Any]:
        """One batch for each of this step's model passes."""
        if self._step == 0:
            self._begin_run(data)
        elif self._is_on and self._corrector is None:
            raise ValueError(BOTH_GUIDERS)
        passes = {PROMPT: _branch(data, 0)}
        needs = self._corrector.guidance.needs(self._corrector.step_at(self._step)) if self._corrector else None
        if self.num_conditions > 1 and (needs is None or needs.negative):
            passes[NEGATIVE] = _branch(data, 1)
        if needs and needs.counterfactual:
            passes |= {f"tpd_{n}": passes[PROMPT] | text for n, text in enumerate(self._counterfactuals) if text}
        self._passes = list(passes)
        return [BlockState(**fields, **{self._identifier_key: name}) for name, fields in passes.items()]

    def prepare_models(self, denoiser: Any) -> None:
        super().prepare_models(denoiser)
        if self._step == 0 or denoiser is not self._denoiser:
            self._denoiser, self._has_cache = denoiser, caches.has_cache(denoiser)
        if not self._corrector:
            return
        if self._needs_empty_cache:
            caches.require_usable_cache(denoiser)
            caches.forget(denoiser)

        def note_inputs(_module: Any, _args: Any, inputs: TransformerInputs) -> None:
            hook.remove()  # here, since cleanup_models does not come after an exception
            self._inputs = inputs
            if self._cache_was_emptied:
                caches.resume_at(denoiser, self._step)

        hook = denoiser.register_forward_pre_hook(note_inputs, with_kwargs=True)

    def __call__(self, data: list[Any]) -> Any:
        return self.forward(**{getattr(batch, self._identifier_key): batch.noise_pred for batch in data})

    def forward(self, pred_cond: Tensor, pred_uncond: Tensor | None = None, **counterfactuals: Tensor) -> Any:
        is_second = self._denoiser is not None and self._denoiser is getattr(self._pipe, "transformer_2", None)
        scale = self.guidance_scale_2 if is_second else self.guidance_scale
        guided, cfg = pred_cond, 1.0
        if pred_uncond is not None and scale != 1:
            guided, cfg = pred_uncond + scale * (pred_cond - pred_uncond), scale
        if self._corrector:
            guided = self._corrected(self._corrector, guided, pred_cond, pred_uncond, counterfactuals, cfg)
            self._cache_was_emptied, self._inputs = self._needs_empty_cache, {}
            if self._cache_was_emptied:
                caches.forget(self._denoiser)
        return guider_utils.GuiderOutput(pred=guided, pred_cond=pred_cond, pred_uncond=pred_uncond)

    @property
    def _needs_empty_cache(self) -> bool:
        return self._has_cache and bool(set(self._passes) - {PROMPT, NEGATIVE})

    def _begin_run(self, data: Fields) -> None:
        self._corrector, self._cache_was_emptied = None, False
        if not self._is_on:
            return
        if getattr(self._pipe, "guider_2", self) is not self:
            raise ValueError(BOTH_GUIDERS)
        scheduler = self._pipe.scheduler
        timesteps = scheduler.timesteps
        if len(timesteps) > self._num_inference_steps * scheduler.order or timesteps[0] != self._timestep:
            raise ValueError(
                "The steps are not those of pipe.scheduler, so TPD cannot tell their noise levels. Give TPDGuidance "
                "the pipeline that runs it, and sample the whole schedule."
            )
        prompt = {name: value[0] for name, value in data.items() if isinstance(value, tuple) and value[0] is not None}
        self._counterfactuals = counterfactual_fields(
            self._pipe, self._family, self._plan, self._settings, self._ready, prompt
        )
        self._corrector = Corrector(self._plan, self._settings, scheduler, self._family, Frames())

    def _corrected(
        self,
        corrector: Corrector,
        guided: Tensor,
        text: Tensor,
        uncond: Tensor | None,
        counterfactuals: Mapping[str, Tensor],
        cfg: float,
    ) -> Tensor:
        def video(tensor: Tensor) -> Tensor:
            return self._family.as_video(tensor, self._inputs).float()

        run, step = corrector.guidance, corrector.step_at(self._step)
        run.trace.passes += len(self._passes)
        if self._step == 0:
            self._require_latent(text)
            corrector.frames = self._family.frames(self._denoiser, self._inputs)
            run.fit(video(text).shape, has_cfg=cfg != 1)
        if not run.corrects(step):
            return guided
        corrected = guided.to(torch.float32, copy=True)
        others = range(len(self._counterfactuals)) if run.needs(step).counterfactual else ()
        correction = corrector.correction(
            self._step,
            latent=video(self._inputs["hidden_states"])[:, : video(text).shape[1]],
            guided=video(corrected),
            text=video(text),
            counterfactuals=[video(counterfactuals.get(f"tpd_{n}", text)) for n in others],
            contrast=None if uncond is None else video(text) - video(uncond),
            cfg=cfg,
        )
        video(corrected).add_(correction)
        return corrected.to(guided.dtype)

    def _require_latent(self, prediction: Tensor) -> None:
        latent = self._inputs.get("hidden_states")
        if isinstance(latent, Tensor):
            shape, wanted = (self._family.as_video(tensor, self._inputs).shape for tensor in (latent, prediction))
            if len(wanted) == 5 and shape[2:] == wanted[2:] and shape[1] >= wanted[1]:
                return
        raise ValueError(
            "TPD needs the noisy latent, but the model was not called with hidden_states= of its prediction's "
            f"[B, C, F, H, W] shape (it predicted {list(prediction.shape)}). Use GuidanceRun in a loop of your own."
        )


def _branch(data: Fields, index: int) -> dict[str, Any]:
    return {name: value[index] if isinstance(value, tuple) else value for name, value in data.items()}


def _family_of(pipe: Any, assume_layout: bool) -> Family:
    if getattr(pipe, "scheduler", None) is None:
        raise ValueError("TPDGuidance needs the pipeline as its first argument, with its components loaded.")
    transformer = getattr(pipe, "transformer", None)
    classes = [base.__name__ for base in type(transformer).__mro__]
    known = {family.guider_transformer: family for family in FAMILIES.values() if family.guider_transformer}
    if family := next((known[name] for name in classes if name in known), None):
        return family
    if not assume_layout:
        raise ValueError(
            f"TPDGuidance cannot tell where the latent is in the input of a {classes[0]}. It knows {', '.join(known)}. "
            "Use attach with a standard pipeline, or see assume_layout in TPDGuidance's documentation."
        )
    return Family()
