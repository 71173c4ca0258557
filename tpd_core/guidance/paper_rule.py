"""The paper's rule (Kang and Zwicker, arXiv 2607.26706), with its baseline and its ablations.

Predictions are float32 [B, C, F, H, W] in the model's own output units: u for the negative, t for the whole prompt and
e for the scene. Lengths and inner products run over one frame of one clip.
"""

import torch
from torch import Tensor

from ..plan.model import Plan
from .settings import Settings

EPSILON = 1e-8
ORDINARY_CFG = 3.0
SHORTEST_DIRECTION = 0.02  # as a share of |t - u|; a shorter one is taken for rounding noise


def correction(delta: Tensor, a: Tensor, tau: float, alpha0: float | Tensor, plan: Plan, settings: Settings) -> Tensor:
    """mu * a: the least change to the CFG update `delta` that makes a . delta >= c, where a = t - e."""
    frames = a.shape[2]
    i = torch.arange(frames, device=a.device).view(-1, 1, 1)
    alpha = settings.strength * alpha0 * settings.rho_factor(plan.rho_early, plan.rho_late)
    step_factor = 1 if settings.method == "no_step" else (1 - tau) ** settings.q
    frame_factor = torch.sigmoid(settings.beta * (i / frames - plan.gamma))
    lambda_ = alpha * step_factor * (1 if settings.method == "no_frame" or frames == 1 else frame_factor)
    if settings.method == "always_add":
        return a * lambda_
    length = _dot(a, a).sqrt()
    c = length * lambda_
    mu = (c - _dot(a, delta)).clamp(min=0) / (length**2 + EPSILON)
    return mu * a


def measure_alpha0(contrast: Tensor, a: Tensor, cfg: float | Tensor, method: str) -> Tensor:
    """Ours, since the paper gives no value: |delta|, or |delta| / |a| for Always-Add. One for each clip.

    `contrast` is t - u. Below an ordinary cfg the update is too short to size a push, so that cfg stands in.
    """
    contrast_length, a_length = (_dot(x, x).mean(2, keepdim=True).sqrt() for x in (contrast, a))
    scale = cfg * torch.ones_like(a_length)
    update_length = (ORDINARY_CFG / scale.clamp(min=1)).clamp(min=1) * scale * contrast_length
    if method == "always_add":
        return update_length / (a_length.maximum(SHORTEST_DIRECTION * contrast_length) + EPSILON)
    return update_length


def implied_cfg(update: Tensor, contrast: Tensor) -> Tensor:
    """Each clip's scale, for a host that shows its update but not its cfg."""
    along, length = (_dot(side, contrast).sum(2, keepdim=True) for side in (update, contrast))
    return along / length.clamp(min=torch.finfo(torch.float32).tiny)


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum((1, 3, 4), keepdim=True)
