"""Our rule: from its onset on, the clip must differ from its opening by the event, at a size that real clips have.

Tensors are float32 [B, C, F, H, W] in the units of the denoised latent, which has about unit variance in every model.
Means run over one frame of one clip. docs/method.md has the formulas.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

BLUR = 1 / 20  # of the frame's side
BACKGROUND = 2.0  # a cell with this multiple of the frame's mean energy keeps half of its value
NORM = 8  # a high norm gives a small thing and a change of the whole picture about the same contrast
FAINT = 0.006  # a direction below this size is mostly rounding noise, and its push fades
SIZE = 1.8
ENOUGH = 1.0  # the push ends once the event's strongest cell has changed by this much
COUNTERWEIGHT = 0.3
SMALL_FRAME = 4096  # values; in a smaller frame the noise drowns a push of real size


class Pattern(NamedTuple):
    """What one event looks like."""

    onset: int
    """The first frame that is to show it."""
    shape: Tensor
    """For each frame, of size 1."""
    size: Tensor
    """Of the direction that the shape came from: [B, 1, F, 1, 1]."""
    side_effect: Tensor
    """What naming the event does to the opening: [B, C, 1, H, W]."""


def find_pattern(direction: Tensor, gamma: float) -> Pattern:
    """`direction` is the prediction with the event less the one without. An event needs a frame before it."""
    frames = direction.shape[2]
    onset = max(1, math.floor(gamma * (frames - 1) + 0.5))
    side_effect = _opening(direction, onset)
    late = _blurred(direction[:, :, onset:] - side_effect)
    # Near the onset the model is unsure of the event, so each frame borrows from the others.
    shared = late.mean(2, keepdim=True)
    change = torch.cat([shared.expand(-1, -1, onset, -1, -1), (late + shared) / 2], 2)
    energy = _energy(change)
    focused = change * _ratio(energy, energy + BACKGROUND * _mean(energy))
    return Pattern(onset, _ratio(focused, _size(focused)), _size(change), side_effect)


def correction(
    denoised: Tensor, pattern: Pattern, cfg: float | Tensor, scale: float, hold: float
) -> tuple[Tensor, Tensor]:
    """What to add to the guided estimate `denoised`, and each frame's push as a signed root mean square.

    `scale` enlarges the event, and `hold` is how firmly it is kept out of the frames before its onset.
    """
    push = _push(denoised, pattern, scale, hold)
    # CFG multiplies what naming the event does to the opening, and so tends to start the clip with the event.
    amplified = (cfg * denoised.new_ones(()) - 1).clamp(min=0) * pattern.side_effect
    return push * pattern.shape - hold * amplified, push * _mean(pattern.shape.square()).sqrt()


def _push(denoised: Tensor, pattern: Pattern, scale: float, hold: float) -> Tensor:
    """How much of the pattern's shape each frame gets: [B, 1, F, 1, 1]."""
    onset, shape = pattern.onset, pattern.shape
    scale *= max(1, math.sqrt(SMALL_FRAME / shape[0, :, 0].numel()))
    energy = _energy(shape)
    shown = _ratio(_mean((denoised - _opening(denoised, onset)) * shape), _mean(energy))
    strongest_cell = shown * energy.amax((3, 4), keepdim=True).sqrt()
    missing = (1 - strongest_cell / (scale * ENOUGH)).clamp(0, 1)
    trust = (pattern.size / FAINT).clamp(max=1)
    # The second limit also takes back what CFG overshoots.
    late = (trust * torch.minimum(scale * SIZE * missing, scale * SIZE - shown))[:, :, onset:]
    # A model takes some of a late push for a part of the scene, unless the early frames lean the other way.
    early = (trust * shown.clamp(min=0))[:, :, :onset] + COUNTERWEIGHT * late.clamp(min=0).mean(2, keepdim=True)
    return torch.cat([-hold * early, late], 2)


def _opening(clip: Tensor, onset: int) -> Tensor:
    """The mean of the frames before the onset. The first count most, since the event may be coming early."""
    weights = torch.arange(onset, 0, -1, device=clip.device).view(-1, 1, 1) ** 2
    return (clip[:, :, :onset] * (weights / weights.sum())).sum(2, keepdim=True)


def _blurred(clip: Tensor) -> Tensor:
    """At high noise a model places only coarse shapes, and the fine detail of a direction is its error."""
    height, width = clip.shape[3:]
    deviation = BLUR * math.sqrt(height * width)

    def gaussian(length: int) -> Tensor:
        places = torch.arange(length, device=clip.device)
        # Far weights would be denormal numbers, which slow a CPU down.
        return (-(((places[:, None] - places) / deviation) ** 2) / 2).clamp(min=-30).softmax(1)

    return gaussian(height) @ clip @ gaussian(width).T


def _energy(clip: Tensor) -> Tensor:
    return clip.square().mean(1, keepdim=True)


def _mean(clip: Tensor) -> Tensor:
    return clip.mean((1, 3, 4), keepdim=True)


def _size(clip: Tensor) -> Tensor:
    """The power mean of the cells' root mean squares."""
    energy = _energy(clip)
    largest = energy.amax((3, 4), keepdim=True)  # taken out first, so that no power underflows
    size: Tensor = largest.sqrt() * _mean(_ratio(energy, largest) ** (NORM / 2)) ** (1 / NORM)
    return size


def _ratio(top: Tensor, bottom: Tensor) -> Tensor:
    return top / bottom.clamp(min=torch.finfo(torch.float32).tiny)
