"""TPD's per-frame projection (Kang and Zwicker, arXiv 2607.26706), for one event or several.

Predictions are float32 [B, C, F, H, W] in the model's own output units. With u (negative) and t (whole prompt),
`contrast` is t - u, so the CFG update is delta = cfg * contrast. An event's `direction` is a = t - e: the
prediction with it, less the one without. Nothing here reads a tensor's values back to the host.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from .limits import Limits
from .settings import Settings
from .solver import least_change

EPSILON = 1e-8
# A direction shorter than this share of the contrast is taken for rounding noise, and its push fades.
NOISE_FLOOR = 0.02
_TINY = torch.finfo(torch.float32).tiny


def frame_dot(left: Tensor, right: Tensor) -> Tensor:
    """Inner products over channels and space: [B, F, 1]."""
    return (left * right).sum((1, 3, 4))[..., None]


def _squared_length(tensor: Tensor) -> Tensor:
    """As `frame_dot` with itself, but with no product the size of the latent."""
    lengths: Tensor = torch.linalg.vector_norm(tensor, dim=(3, 4))
    return lengths.square().sum(1)[..., None]


def event_directions(counterfactuals: Iterable[Tensor], text: Tensor) -> list[Tensor]:
    """From the predictions for `counterfactual_prompts`, each of which has one event more than the one before."""
    return [longer - shorter for shorter, longer in pairwise([*counterfactuals, text])]


def implied_cfg(update: Tensor, contrast: Tensor) -> Tensor:
    """Each batch item's scale [B, 1, 1], for a host that shows its update but not its cfg."""
    along, length = (frame_dot(side, contrast).sum(1, keepdim=True) for side in (update, contrast))
    return along / length.clamp(min=_TINY)


class Geometry(NamedTuple):
    """All that the projection needs to know of a step with K events."""

    cfg: float | Tensor
    contrast_length: Tensor
    """[B, F, 1]."""
    along: Tensor
    """a . delta: [B, F, K]."""
    products: Tensor
    """Of each direction with each: [B, F, K, K]."""

    @classmethod
    def measure(cls, contrast: Tensor, directions: Sequence[Tensor], cfg: float | Tensor) -> "Geometry":
        products = torch.cat([_squared_length(a) for a in directions], -1).diag_embed()
        for (j, a), (k, b) in combinations(enumerate(directions), 2):
            products[..., j, k] = products[..., k, j] = frame_dot(a, b)[..., 0]
        along = cfg * torch.cat([frame_dot(a, contrast) for a in directions], -1)
        return cls(cfg, _squared_length(contrast).sqrt(), along, products)

    @property
    def lengths(self) -> Tensor:
        return self.products.diagonal(dim1=-2, dim2=-1).sqrt()

    @property
    def update_length(self) -> Tensor:
        return (self.cfg * self.contrast_length).abs()


def project(step: Geometry, limits: Limits, settings: Settings) -> Tensor:
    """mu [B, F, K]: the least change to each frame's update that brings every a . delta within its limits.

    For one event with no ceiling this is the paper's max(0, c - a . delta) / (|a|^2 + epsilon).
    """
    lengths = step.lengths
    if settings.method == "always_add":
        return limits.floor.expand_as(lengths)
    bound, fade = limits.floor * lengths, torch.ones_like(lengths)
    if settings.bound == "relative":
        bound = bound * step.update_length
        fade = (lengths / (NOISE_FLOOR * step.contrast_length).clamp(min=_TINY)).clamp(max=1)
    norms = (lengths.square() + EPSILON).sqrt()
    low = (bound - step.along) / norms
    high = (low + limits.room * step.update_length).where(limits.room.isfinite(), torch.inf)
    # A direction that is only noise, or whose event needs no help, must not bend the others.
    weights = fade * limits.applies / norms
    cosines = step.products * weights[..., :, None] * weights[..., None, :]
    cosines.diagonal(dim1=-2, dim2=-1).fill_(1)
    return least_change(cosines, low, high) * weights
