"""Places one sampler's sigmas in its model's whole schedule."""

from collections.abc import Sequence
from typing import Any

import comfy.model_sampling
from torch import Tensor

from ...tpd_core.guidance.schedule import LATEST_START, StepSchedule, share_at

NEARLY_PURE_NOISE = 0.99


def flow_level(sampling: Any, sigma: float) -> float:
    """Models other than flows add sigma times the noise to the whole signal."""
    return sigma if isinstance(sampling, comfy.model_sampling.CONST) else sigma / (1 + sigma)


def place_stage(sampling: Any, sigmas: Sequence[float], noise: Tensor, picture: Tensor) -> StepSchedule:
    """`picture` is the part of the given video latent that the sampler is free to change."""
    levels = [flow_level(sampling, sigma) for sigma in sigmas]
    start, end = (
        share_at(level, lambda share: flow_level(sampling, sampling.percent_to_sigma(share)))
        for level in (levels[0], levels[-1])
    )
    continues = not noise.any()
    has_no_picture = levels[0] >= NEARLY_PURE_NOISE or (start < LATEST_START and not picture.any())
    return StepSchedule(levels, 0 if has_no_picture and not continues else start, end, continues)
