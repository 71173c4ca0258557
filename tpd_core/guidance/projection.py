"""TPD's per-frame projection (Kang and Zwicker, arXiv 2607.26706).

Tensors are float32 [B, C, F, H, W] in the model's own output units. With predictions u (negative),
t (whole prompt) and e (early clause), `contrast` is t - u and `direction` is a = t - e, so the CFG
update is delta = cfg * contrast. Nothing here reads a tensor's values back to the host.
"""

import torch
from torch import Tensor

from ..plan.model import Plan
from .settings import Settings

EPSILON = 1e-8
# A direction shorter than this share of the contrast is taken for rounding noise, and its push fades.
NOISE_FLOOR = 0.02

# Calibrated on the miniature; docs/miniature.md has the sweeps.
DEFAULT_ALPHA0 = 2.5
ORDINARY_CFG = 3.0
MEASURED_ALPHA0 = 1.0  # times the measured length; the best of its sweep for both methods that use it


def frame_dot(left: Tensor, right: Tensor) -> Tensor:
    """Inner products over channels and space: [B, 1, F, 1, 1]."""
    return (left * right).sum((1, 3, 4), keepdim=True)


def implied_cfg(update: Tensor, contrast: Tensor) -> Tensor:
    """Each batch item's scale, for a host that shows its update but not its cfg."""
    along, length = (frame_dot(side, contrast).sum(2, keepdim=True) for side in (update, contrast))
    return along / length.clamp(min=torch.finfo(length.dtype).tiny)


def automatic_alpha0(contrast: Tensor, direction: Tensor, cfg: float | Tensor, settings: Settings) -> Tensor:
    """alpha0 where the user left it blank, for each batch item.

    Below an ordinary cfg the update is too short to set the size of the push, so alpha0 grows to
    make up for it. The literal bound and Always-Add give alpha0 a unit, so it is measured.
    """
    scale = torch.as_tensor(cfg, dtype=torch.float32)
    boost = (ORDINARY_CFG / scale.clamp(min=1)).clamp(min=1)
    if not settings.measures_alpha0:
        return DEFAULT_ALPHA0 * boost
    contrast_length, direction_length = (frame_dot(x, x).mean(2, keepdim=True).sqrt() for x in (contrast, direction))
    measured = MEASURED_ALPHA0 * boost * scale * contrast_length
    if settings.method != "always_add":
        return measured
    return measured / (direction_length.maximum(NOISE_FLOOR * contrast_length) + EPSILON)


def lambda_shape(like: Tensor, progress: float, plan: Plan, settings: Settings) -> Tensor:
    """lambda / alpha0 for each frame: [F, 1, 1]."""
    frames = like.shape[2]
    step_factor = 1.0 if settings.method == "no_step" else (1 - progress) ** settings.q
    if frames == 1 or settings.method == "no_frame":
        frame_factor = like.new_ones(frames)
    else:
        position = torch.arange(frames, device=like.device) / frames
        frame_factor = torch.sigmoid(settings.beta * (position - plan.gamma))
    return (settings.strength * settings.rho_factor(plan) * step_factor * frame_factor).view(-1, 1, 1)


def project(contrast: Tensor, direction: Tensor, cfg: float | Tensor, lam: Tensor, settings: Settings) -> Tensor:
    """mu * a: the least change to each frame's update that makes a . delta reach the bound c."""
    if settings.method == "always_add":
        return lam * direction
    squared_length = frame_dot(direction, direction)
    length = squared_length.sqrt()
    bound = lam * length
    fade: float | Tensor = 1.0
    if settings.bound == "relative":
        contrast_length = frame_dot(contrast, contrast).sqrt()
        bound = bound * (cfg * contrast_length).abs()
        fade = (length / (NOISE_FLOOR * contrast_length).clamp(min=torch.finfo(length.dtype).tiny)).clamp(max=1)
    mu = (bound - cfg * frame_dot(direction, contrast)).clamp(min=0) / (squared_length + EPSILON)
    return fade * mu * direction
