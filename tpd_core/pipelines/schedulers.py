"""Reads a diffusers scheduler's noise levels, and what its model predicts."""

import math
from typing import Any


def noise_levels(scheduler: Any) -> list[float]:
    """The flow noise level (1 is pure noise) at each of the scheduler's model calls, then the final one."""
    if not _is_flow(scheduler):
        signal = scheduler.alphas_cumprod[scheduler.timesteps.cpu().long()].double()
        noise = (1 - signal).sqrt()
        return [*(noise / (noise + signal.sqrt())).tolist(), 0.0]
    levels: list[float] = (1 - scheduler.sigmas if scheduler.config.get("invert_sigmas") else scheduler.sigmas).tolist()
    return levels


def denoising_factors(scheduler: Any, level: float) -> tuple[float, float]:
    """The denoised latent is the first times the noisy latent, plus the second times the model's output."""
    if _is_flow(scheduler):
        return 1, level if scheduler.config.get("invert_sigmas") else -level
    signal, noise = (share / math.hypot(1 - level, level) for share in (1 - level, level))
    if scheduler.config.prediction_type == "epsilon":
        return 1 / signal, -noise / signal
    return (0, 1) if scheduler.config.prediction_type == "sample" else (signal, -noise)


def _is_flow(scheduler: Any) -> bool:
    return not hasattr(scheduler, "alphas_cumprod") or bool(scheduler.config.get("use_flow_sigmas"))
