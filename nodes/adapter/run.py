"""TPD through one run of a ComfyUI sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import comfy.samplers
import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...tpd_core import Settings, counterfactual_prompts
from ...tpd_core.guidance.paper_rule import implied_cfg
from ...tpd_core.guidance.run import GuidanceRun, Predictions, event_directions
from ...tpd_core.guidance.schedule import StepSchedule
from .caches import CacheGate
from .counterfactual import Conds, Counterfactual, has_own_text, has_range, is_active
from .guiders import cfg_suspended, has_cfg
from .layout import Layout
from .stage import flow_level

KEY = "tpd"
EMPTY = "tpd_empty"
Options = dict[str, Any]
Host = Callable[[Options], Tensor]
"""The guider's own prediction for the present call, under these options."""


@dataclass
class Observed:
    """What went into the guider's CFG formula. A guider with a formula of its own shows nothing."""

    cfg: float | None = None
    text: Tensor | None = None
    uncond: Tensor | None = None


class SamplerRun:
    """Lets the guider make its own prediction, with every other node's hooks, and adds TPD's correction last."""

    def __init__(
        self, guider: Any, counterfactual: Counterfactual, settings: Settings, layout: Layout, schedule: StepSchedule
    ) -> None:
        if "positive" not in guider.conds:
            raise ValueError(f"{type(guider).__name__} has no positive conditioning for TPD to follow; use TPD Guider.")
        self._guider, self._layout, self._needs_reference = guider, layout, settings.is_from_paper
        self._sampling = guider.model_patcher.get_model_object("model_sampling")
        positive, negative = guider.conds["positive"], guider.conds.get("negative") or []
        self._has_negative = has_own_text(negative, positive)
        self._negative_is_placeholder = counterfactual.is_placeholder_negative(negative, positive)
        leading, trailing = layout.reference_frames(positive)
        self.guidance = GuidanceRun(counterfactual.plan, settings, schedule, leading=leading, trailing=trailing)
        self.guidance.fit(layout.shape, has_cfg(guider))
        self._cfg: float | Tensor = 1.0
        self._kept: tuple[Tensor, Tensor] | None = None

        self._prefixes: list[str | None] = []
        if self.guidance.corrects(0):
            counterfactual.plan.require_frames(layout.clip_length(positive, settings).frames, layout.frame_stride)
            self._add_conds(counterfactual, settings, positive, negative)

        wrappers = guider.model_options["transformer_options"]["wrappers"]
        self._cache_gate = CacheGate(wrappers)
        wrappers[WrappersMP.APPLY_MODEL].setdefault(KEY, []).append(self._count_passes)
        wrappers.setdefault(WrappersMP.SAMPLER_SAMPLE, {})[KEY] = [self._note_mask]
        # Outermost, so that LazyCache can neither skip nor store a correction, whatever the nodes' order.
        wrappers[WrappersMP.PREDICT_NOISE] = {KEY: [self._predict], **wrappers.get(WrappersMP.PREDICT_NOISE, {})}

    def _add_conds(self, counterfactual: Counterfactual, settings: Settings, positive: Conds, negative: Conds) -> None:
        conds = self._guider.conds
        for number, text in enumerate(counterfactual_prompts(counterfactual.plan, settings)):
            name = f"tpd_prefix_{number}"
            conds[name] = counterfactual.swap_prompt(positive, text)
            # A prefix that is encoded like the prompt takes the prompt's prediction: a pass would only add rounding.
            self._prefixes.append(None if counterfactual.equals_prompt(text) else name)
        may_lack_negative = not self._has_negative or self._negative_is_placeholder or has_range(negative)
        if self._needs_reference and may_lack_negative:
            conds[EMPTY] = counterfactual.swap_prompt(positive, "")

    def _count_passes(self, executor: Any, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        self.guidance.trace.passes += len(x) // self._layout.shape[0]
        return executor(x, *args, **kwargs)

    def _note_mask(self, executor: Any, *args: Any, **kwargs: Any) -> Any:
        """Here the given latent is in the model's units, and on its device."""
        latent, mask = args[5:7]
        if mask is not None:
            self._kept = self._layout.video(latent.contiguous()), self._layout.video(mask.contiguous())
        return executor(*args, **kwargs)

    def _predict(self, executor: Any, x: Tensor, sigma: Tensor, options: Options, *args: Any, **kwargs: Any) -> Any:
        self._layout.require_whole(x)
        guidance, schedule = self.guidance, self.guidance.schedule
        step = schedule.step_at(flow_level(self._sampling, float(sigma.max())))
        # Some nodes and the _cfg_pp samplers need the negative pass. Then there is nothing to save, and CFG stays.
        is_optional = has_cfg(self._guider) and not options.get("disable_cfg1_optimization")
        drops_negative = is_optional and not guidance.needs(schedule.steps - 1).negative
        keeps_negative = guidance.needs(step).negative or not drops_negative
        # EasyCache anchors on the first cond that it sees, and stalls if that is a negative which later goes away.
        self._cache_gate.closed = guidance.corrects(step) or (keeps_negative and drops_negative)

        def host(changed_options: Options) -> Tensor:
            prediction: Tensor = executor(x, sigma, changed_options, *args, **kwargs)
            return prediction

        def predict(chosen_options: Options) -> Tensor:
            corrects = guidance.corrects(step)
            return self._corrected(host, x, sigma, chosen_options, step) if corrects else host(chosen_options)

        if keeps_negative:
            return predict(options)
        # Functions that reshape the CFG update would take the missing negative for zeros.
        reshaping = ("sampler_pre_cfg_function", "sampler_cfg_function")
        with cfg_suspended(self._guider):
            return predict({key: value for key, value in options.items() if key not in reshaping})

    def _corrected(self, host: Host, x: Tensor, sigma: Tensor, options: Options, step: int) -> Tensor:
        def predict(name: str) -> Tensor:
            # Alone in its call, a branch shows other nodes index 0, so they treat it as they treat the positive.
            guider = self._guider
            prediction: Tensor = comfy.samplers.calc_cond_batch(
                guider.inner_model, [guider.conds[name]], x, sigma, options
            )[0]
            return prediction

        skips_negative = not has_cfg(self._guider, step) and not options.get("disable_cfg1_optimization")
        is_usable = self._has_negative and not (skips_negative and self._negative_is_placeholder)
        has_negative = is_usable and is_active(self._guider.conds["negative"], float(sigma.max()))
        reference = "negative" if has_negative else EMPTY
        # The extra passes go first, so that a cache with one slot for the positive is left holding the real one.
        names = self._prefixes if self.guidance.needs(step).counterfactual else []
        prefixes = [predict(name) if name else None for name in names]
        uncond = predict(reference) if self._needs_reference and (skips_negative or not has_negative) else None
        result, seen = _observe(host, options)
        text = predict("positive") if seen.text is None and names else seen.text
        if uncond is None and has_negative:
            needs_negative = names and (self._needs_reference or seen.cfg is None)
            uncond = predict(reference) if seen.uncond is None and needs_negative else seen.uncond

        # The host hands over denoised latents, whose differences are `unit` times those of the model's output.
        video = self._layout.video
        ones = x.new_ones(len(x), 1, 1, 1, 1)
        unit = self._sampling.calculate_denoised(sigma, ones, torch.zeros_like(ones))
        directions, contrast = [], None
        if text is not None:
            chain = (text if prefix is None else prefix for prefix in prefixes)
            directions = [video(direction) / unit for direction in event_directions(chain, text)]
            contrast = None if uncond is None else video(text - uncond) / unit
        # A guider may hide its scale, or show the audio's. A hidden one is known from the last step that measured it.
        is_unknown = seen.cfg is None or (has_negative and self._layout.has_audio)
        if is_unknown and uncond is not None and contrast is not None:
            self._cfg = implied_cfg(video(result - uncond) / unit, contrast)
        elif seen.cfg is not None:
            self._cfg = seen.cfg if has_negative else 1.0

        result = result.clone(memory_format=torch.contiguous_format)
        predictions = self._within_mask(Predictions(video(result), unit, self._cfg, directions, contrast))
        video(result).add_(unit * self.guidance.correction(step, predictions))
        return result

    def _within_mask(self, predictions: Predictions) -> Predictions:
        """The default rule compares frames, and a model's prediction for a given frame is junk."""
        if self._kept is None or self._needs_reference:
            return predictions
        latent, mask = self._kept
        directions = [direction * mask for direction in predictions.directions]
        return predictions._replace(denoised=latent.lerp(predictions.denoised, mask), directions=directions)


def _observe(host: Host, options: Options) -> tuple[Tensor, Observed]:
    seen = Observed()
    # NAG mixes the two branches of a batch, so the host's predictions cannot be set against a lone one.
    patches = options["transformer_options"].get("patches", {})
    mixes_branches = options.get("disable_cfg1_optimization") and "attn1_output_patch" in patches

    def observe(args: Options) -> Any:
        # First in line, and copied, because APG and its kind rewrite the predictions.
        seen.cfg = args["cond_scale"]
        if not mixes_branches:
            seen.text = args["conds_out"][0].clone()
            seen.uncond = None if args["conds"][1] is None else args["conds_out"][1].clone()
        return args["conds_out"]

    return host({**options, "sampler_pre_cfg_function": [observe, *options.get("sampler_pre_cfg_function", [])]}), seen
