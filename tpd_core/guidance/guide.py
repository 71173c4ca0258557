"""One guided prediction, for people who write their own sampling loop."""

from collections.abc import Sequence

from torch import Tensor

from ..checks import require_number
from ..plan.model import Plan
from .corrector import Corrector
from .projection import event_directions
from .schedule import needed_branches, typical_window_gain
from .settings import Settings
from .trace import Trace


def guide(
    uncond: Tensor | None,
    text: Tensor,
    counterfactual: Tensor | Sequence[Tensor] | None,
    cfg: float,
    progress: float,
    plan: Plan,
    settings: Settings = Settings(),
    trace: Trace | None = None,
) -> Tensor:
    """u + delta + mu * a, worked in float32 and returned in `text`'s dtype.

    The predictions are [B, C, F, H, W] in the model's own output units, and `progress` is tau.
    `counterfactual` has one for each of `counterfactual_prompts`, or is the scene's alone, to push all events as one.
    A prediction that `needed_branches` does not ask for may be None. `trace` collects a run's steps.
    """
    require_number("cfg", cfg)
    branches = needed_branches(progress, plan, settings)
    if text.ndim != 5 or not text.is_floating_point():
        raise ValueError(f"text has shape {tuple(text.shape)} and dtype {text.dtype}; give floats as [B, C, F, H, W].")
    others = [counterfactual] if counterfactual is None or isinstance(counterfactual, Tensor) else counterfactual
    for name, prediction in (("uncond", uncond), *(("counterfactual", other) for other in others)):
        if prediction is not None and prediction.shape != text.shape:
            raise ValueError(
                f"{name} has shape {tuple(prediction.shape)} but text has {tuple(text.shape)}; "
                "predict every branch from the same latent."
            )

    def needed(name: str, prediction: Tensor | None) -> Tensor:
        if prediction is None:
            raise ValueError(
                f"{name} is None, but progress {progress:g} needs it; ask needed_branches what to predict."
            )
        return prediction.float()

    trace = trace or Trace()
    trace.steps.setdefault(progress, None)
    trace.passes += 1 + branches.negative + branches.counterfactual * len(others)
    if not branches.negative:
        return text
    u, t = needed("uncond", uncond), text.float()
    contrast = t - u
    result = (cfg * contrast).add_(u)
    if branches.counterfactual:
        if len(others) not in (1, count := min(len(plan.events), settings.most_events)):
            raise ValueError(f"counterfactual has {len(others)} predictions; give {count}, for counterfactual_prompts.")
        directions = event_directions((needed("counterfactual", other) for other in others), t)
        gain = typical_window_gain(settings.windows[0]) if settings.alpha0 is None else 1.0
        result += Corrector(plan, settings, trace, gain)(contrast, directions, cfg, progress)
    return result.to(text.dtype)
