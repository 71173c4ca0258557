"""TPD through one run of a ComfyUI sampler."""

import math
from collections.abc import Callable
from logging import getLogger
from typing import Any

import comfy.model_sampling
import comfy.samplers
import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...tpd_core import Settings
from ...tpd_core.guidance.corrector import Corrector
from ...tpd_core.guidance.projection import event_directions, implied_cfg
from ...tpd_core.guidance.schedule import Timeline
from ...tpd_core.guidance.trace import Trace
from .caches import CacheGate
from .counterfactual import Conds, Counterfactual, has_own_text, is_active
from .layout import Layout
from .traces import TraceHandle, remember

KEY = "tpd"
EMPTY = "tpd_empty"
Options = dict[str, Any]


def sample_with_tpd(
    counterfactual: Counterfactual,
    settings: Settings,
    executor: Any,
    noise: Tensor,
    latent: Tensor,
    sampler: Any,
    sigmas: Tensor,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """The OUTER_SAMPLE wrapper. Here the guider's conds and options are copies that last for this run only."""
    if len(sigmas) < 2:
        return executor(noise, latent, sampler, sigmas, *args, **kwargs)
    guider = executor.class_obj
    layout = Layout(kwargs.get("latent_shapes") or [noise.shape], noise, type(guider.model_patcher.model).__name__)
    run = SamplerRun(guider, counterfactual, settings, layout, sigmas.tolist())
    output = executor(noise, latent, sampler, sigmas, *args, **kwargs)
    run.trace.outcome = run.describe()
    getLogger("tpd").info(run.trace.outcome)
    remember(TraceHandle(counterfactual.plan, settings), layout.video(output.contiguous()), run.trace)
    return output


class SamplerRun:
    """Lets the guider make its own prediction, with every other node's hooks, and adds TPD's correction last."""

    def __init__(
        self, guider: Any, counterfactual: Counterfactual, settings: Settings, layout: Layout, sigmas: list[float]
    ) -> None:
        if "positive" not in guider.conds:
            raise ValueError(f"{type(guider).__name__} has no positive conditioning for TPD to follow. Use TPD Guider.")
        self._guider, self._layout = guider, layout
        self._sampling = guider.model_patcher.get_model_object("model_sampling")
        self._timeline = Timeline(
            [self._level(sigma) for sigma in sigmas], lambda share: self._level(self._sampling.percent_to_sigma(share))
        )
        self._branches = [
            self._timeline.branches(step, counterfactual.plan, settings) for step in range(len(sigmas) - 1)
        ]
        self.trace = Trace(dict.fromkeys(self._timeline.all_progress()))

        positive, negative = guider.conds["positive"], guider.conds.get("negative") or []
        self._has_negative = has_own_text(negative, positive)
        self._negative_is_stopgap = counterfactual.is_stopgap(negative, positive)
        references = layout.reference_frames(positive, guider.model_patcher.model)
        self._corrector = Corrector(
            counterfactual.plan, settings, self.trace, self._timeline.window_gain(settings.windows[0]), *references
        )
        self._prefixes = {
            f"tpd_prefix_{n}": text for n, text in enumerate(counterfactual.prefixes[: settings.most_events])
        }
        if self._branches[0].counterfactual:
            for name, text in {**self._prefixes, EMPTY: counterfactual.empty}.items():
                guider.conds[name] = counterfactual.swap_prompt(positive, text)

        wrappers = guider.model_options["transformer_options"]["wrappers"]
        self._cache_gate = CacheGate(wrappers)
        wrappers[WrappersMP.APPLY_MODEL].setdefault(KEY, []).append(self._count_passes)
        # Outermost, so that LazyCache can neither skip nor store a correction, whatever the nodes' order.
        wrappers[WrappersMP.PREDICT_NOISE] = {KEY: [self._predict], **wrappers.get(WrappersMP.PREDICT_NOISE, {})}

    def describe(self) -> str:
        if not self.trace.corrected_steps:
            start = self._timeline.progress(0)
            return f"TPD did not run here: this sampler starts {start:.0%} into the schedule, past TPD's window."
        return f"TPD ran on {self.trace.corrected_steps} of {self._timeline.steps} steps. {self._corrector.describe()}"

    def _count_passes(self, executor: Any, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        self.trace.passes += len(x) // self._layout.shape[0]
        return executor(x, *args, **kwargs)

    def _level(self, sigma: float) -> float:
        """The flow noise level. Other models add sigma times the noise to the whole signal."""
        return sigma if isinstance(self._sampling, comfy.model_sampling.CONST) else sigma / (1 + sigma)

    def _predict(self, executor: Any, x: Tensor, sigma: Tensor, options: Options, *args: Any, **kwargs: Any) -> Any:
        def host(changed_options: Options) -> Any:
            return executor(x, sigma, changed_options, *args, **kwargs)

        self._layout.require_whole(x)
        step = self._timeline.step_at(self._level(float(sigma.max())))
        branches = self._branches[step]
        # Some nodes and the _cfg_pp samplers need the negative pass. Then there is nothing to save, and CFG stays.
        is_optional = not (math.isclose(self._guider.cfg, 1.0) or options.get("disable_cfg1_optimization"))
        drops_negative = is_optional and not self._branches[-1].negative
        # EasyCache anchors on the first cond that it sees, and stalls if that is a negative which later goes away.
        self._cache_gate.closed = branches.counterfactual or (branches.negative and drops_negative)
        if branches.counterfactual:
            return self._corrected(host, x, sigma, options, self._timeline.progress(step))
        return self._without_negative(host, options) if drops_negative and not branches.negative else host(options)

    def _without_negative(self, host: Callable[[Options], Any], options: Options) -> Any:
        """Predict as at cfg 1. Functions that reshape the CFG update would take the missing negative for zeros."""
        cfg = self._guider.cfg
        self._guider.cfg = 1.0
        try:
            return host(
                {k: v for k, v in options.items() if k not in ("sampler_pre_cfg_function", "sampler_cfg_function")}
            )
        finally:
            self._guider.cfg = cfg

    def _corrected(
        self, host: Callable[[Options], Any], x: Tensor, sigma: Tensor, options: Options, progress: float
    ) -> Tensor:
        def predict(conds: Conds) -> Tensor:
            # Alone in its call, a branch shows other nodes index 0, so they treat it as they treat the positive.
            prediction: Tensor = comfy.samplers.calc_cond_batch(self._guider.inner_model, [conds], x, sigma, options)[0]
            return prediction

        conds = self._guider.conds
        skips_negative = math.isclose(self._guider.cfg, 1.0) and not options.get("disable_cfg1_optimization")
        is_usable = self._has_negative and not (skips_negative and self._negative_is_stopgap)
        has_negative = is_usable and is_active(conds["negative"], float(sigma.max()))
        reference = conds["negative" if has_negative else EMPTY]
        # NAG mixes the two branches of a batch, so the host's predictions cannot be set against a lone one.
        patches = options["transformer_options"].get("patches", {})
        mixes_branches = options.get("disable_cfg1_optimization") and "attn1_output_patch" in patches
        host_has_reference = has_negative and not mixes_branches and not skips_negative
        # The extra passes go first, so that a cache with one slot for the positive is left holding the real one.
        prefixes = [predict(conds[name]) for name in self._prefixes]
        uncond = None if host_has_reference else predict(reference)

        seen: Options = {}

        def observe(args: Options) -> Any:
            # First in line, and copied, because APG and its kind rewrite the predictions.
            seen["cfg"] = args["cond_scale"]
            if not mixes_branches:
                seen["text"] = args["conds_out"][0].clone()
                seen["uncond"] = None if args["conds"][1] is None else args["conds_out"][1].clone()
            return args["conds_out"]

        result: Tensor = host(
            {**options, "sampler_pre_cfg_function": [observe, *options.get("sampler_pre_cfg_function", [])]}
        )
        text = seen["text"] if "text" in seen else predict(conds["positive"])
        uncond = seen.get("uncond") if uncond is None else uncond
        uncond = predict(reference) if uncond is None else uncond

        # The host hands over denoised latents, whose differences are `unit` times those of the model's output.
        video = self._layout.video
        ones = x.new_ones(len(x), 1, 1, 1, 1)
        unit = self._sampling.calculate_denoised(sigma, ones, torch.zeros_like(ones))
        contrast, *directions = (video(gap) / unit for gap in (text - uncond, *event_directions(prefixes, text)))
        cfg: float | Tensor
        if "cfg" not in seen:  # a guider with a formula of its own
            cfg = implied_cfg(video(result - uncond) / unit, contrast)
        else:
            cfg = seen["cfg"] if has_negative else 1.0
        result = result.clone(memory_format=torch.contiguous_format)
        video(result).add_(unit * self._corrector(contrast, directions, cfg, progress))
        return result
