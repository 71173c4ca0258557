"""One guided prediction, for a sampling loop that keeps no `GuidanceRun`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..checks import require_number
from ..plan.model import Plan
from .run import GuidanceRun
from .schedule import SingleStep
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
    """`GuidanceRun.guide` for a single step, with no run. It assumes a schedule with a shift of 5.

    `uncond`, `text` and `counterfactual` are the predictions for the negative, the prompt and each of
    `counterfactual_prompts`, all [B, C, F, H, W]. `progress` is the step's number over the number of steps.
    A prediction that `needed_branches` does not ask for may be None. `trace` collects a run's steps.
    """
    require_number("progress", progress, high=1)
    run = GuidanceRun(plan, settings, SingleStep(progress), trace=trace)
    # Inside the default rule's window the latent is almost all noise, which tells nothing about the event.
    latent = torch.zeros((), device=text.device).expand_as(text)
    return run.guide(0, latent, uncond, text, counterfactual, cfg)
