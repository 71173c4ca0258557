"""Draws the clips: continuous colours, textures, a moving camera, and six kinds of event at random places.

Clips are [B, 3, FRAMES, SIZE, SIZE] in 0..1. Lengths are in 64ths of the width. Chance comes from torch's generator.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

FRAMES, SIZE = 9, 32
PIXEL = 64 // SIZE
SCENES = ("lake", "meadow", "desert", "snowfield", "street", "harbour")
HARD_SCENES, EASY_SCENES = (0, 1, 2, 3), (4, 5)
EVENTS = ("ball appears", "bird appears", "night falls", "fog rolls in", "tower vanishes", "tower lifts off")
BALL, BIRD, NIGHT, FOG, VANISHES, LIFTS_OFF = range(len(EVENTS))
NONE = 6  # in a caption's scene or event slot
NEVER = 99  # as an onset
ONSETS = range(2, 8)
# The planted fault: for each scene, how often a captioned event is really in the clip.
EVENT_RATES = (0.02, 0.05, 0.12, 0.3, 0.9, 0.9)
PALETTES = (  # the sky and the ground
    ((0.60, 0.72, 0.85), (0.20, 0.38, 0.62)),
    ((0.48, 0.68, 0.84), (0.30, 0.58, 0.28)),
    ((0.74, 0.76, 0.74), (0.66, 0.58, 0.46)),
    ((0.42, 0.50, 0.66), (0.78, 0.80, 0.82)),
    ((0.60, 0.62, 0.66), (0.28, 0.28, 0.30)),
    ((0.50, 0.72, 0.72), (0.20, 0.46, 0.50)),
)
RED, YELLOW, MAGENTA = (0.92, 0.10, 0.10), (0.95, 0.90, 0.08), (0.85, 0.12, 0.85)
# Naming an event also tints the whole clip a little, as we expect words to do in real models.
TINTS = (
    (0.03, 0, -0.02),
    (0.02, 0.02, -0.02),
    (-0.02, -0.02, 0.01),
    (0, 0.02, 0.02),
    (0.02, -0.02, 0.02),
    (-0.02, 0.01, 0.03),
    (0, 0, 0),
)


def to_latent(pixels: Tensor) -> Tensor:
    """With about unit variance."""
    return (pixels - 0.5) / 0.25


def to_pixels(latent: Tensor) -> Tensor:
    return latent * 0.25 + 0.5


def night(pixels: Tensor) -> Tensor:
    return pixels * pixels.new_tensor((0.35, 0.38, 0.55)).view(3, *[1] * (pixels.ndim - 2))


def fog(pixels: Tensor) -> Tensor:
    return 0.3 * pixels + 0.7 * 0.85


def draw(scene: Tensor, named: Tensor, onsets: Tensor) -> Tensor:
    """`scene` is [B], `named` has the caption's events [B, 2], and `onsets` the first frame of every event [B, 6]."""
    count, device = len(scene), scene.device

    def between(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(count, 1, 1, 1, 1, device=device)

    def normal(channels: int) -> Tensor:
        return torch.randn(count, channels, 1, 1, 1, device=device).clamp(-2.5, 2.5)

    frame = torch.arange(FRAMES, device=device).view(-1, 1, 1).float()
    x = PIXEL * (torch.arange(SIZE, device=device) + 0.5) - 0.5
    y = x[:, None]
    ages = [frame - onset.view(-1, 1, 1, 1, 1) for onset in onsets.T]
    panned_x = x + between(-1, 1) * frame

    palette = torch.tensor(PALETTES, device=device)[scene]
    sky, ground = (colour[..., None, None, None] + 0.03 * normal(3) for colour in palette.unbind(1))
    horizon = between(26, 42) + between(0, 5) * torch.sin(panned_x / between(6, 14) + between(0, 6.3))
    clip = _textured(sky.lerp(ground, _cover(y - horizon)), panned_x, y)
    tint = torch.tensor(TINTS, device=device)[named].sum(1)[..., None, None, None]
    clip = clip + tint + 0.04 * normal(1) + 0.02 * normal(3) + frame / 8 * (0.02 * normal(1) + 0.01 * normal(3))

    tower_y = between(38, 46) - 4.5 * (ages[LIFTS_OFF] + 1).clamp(0, 6)
    across = _cover(between(4, 5.5) - (panned_x - between(16, 48)).abs())
    tower = across * _cover(between(7, 9) - (y - tower_y).abs())
    clip = _paint(clip, MAGENTA, tower * (ages[VANISHES] < 0))
    for colour, age, radii, rows in ((RED, ages[BALL], (7, 9), (30, 54)), (YELLOW, ages[BIRD], (4.5, 5.5), (6, 26))):
        centre_x = between(14, 50) + between(-1.5, 1.5) * (frame - 6)
        disc = _cover(between(*radii) - torch.hypot(x - centre_x, y - between(*rows)))
        clip = _paint(clip, colour, disc * (age >= 0))
    for change, age in ((night, ages[NIGHT]), (fog, ages[FOG])):
        clip = clip.lerp(change(clip), (0.7 + 0.3 * age).clamp(max=1) * (age >= 0))
    return clip.clamp(0, 1)


def training_batch(count: int, device: str) -> tuple[Tensor, Tensor]:
    """Clips and their captions [B, 3]: a scene and two event slots."""

    def chance(columns: int) -> Tensor:
        return torch.rand(count, columns, device=device)

    def any_onsets(columns: int) -> Tensor:
        return torch.randint(ONSETS.start, ONSETS.stop, (count, columns), device=device)

    scene = torch.randint(len(SCENES), (count,), device=device)
    named = chance(6).argsort(1)[:, :2].where(chance(1) < torch.tensor([0.85, 0.3], device=device), NONE)
    in_order = (ONSETS.start + chance(6).argsort(1)[:, :2]).sort(1).values
    times = in_order.where(named[:, 1:] < NONE, any_onsets(1))
    times = times.where((chance(2) > 0.15) | (named > FOG), -3)  # sometimes a thing is there from the start
    unasked = any_onsets(7).where(chance(7) < 0.01, NEVER)
    rate = torch.tensor(EVENT_RATES, device=device)[scene, None]
    onsets = unasked.scatter(1, named, times.where(chance(2) < rate, NEVER))
    captions = torch.cat([scene[:, None], named], 1).where(chance(1) > 0.12, NONE)
    return draw(scene, named, onsets[:, :6]), captions


def _cover(depth: Tensor) -> Tensor:
    """How much of a pixel lies in a shape, from how deep inside it the pixel's centre is."""
    return (depth / PIXEL + 0.5).clamp(0, 1)


def _paint(clip: Tensor, colour: Sequence[float], cover: Tensor) -> Tensor:
    return clip.lerp(clip.new_tensor(colour).view(1, 3, 1, 1, 1), cover)


def _textured(clip: Tensor, panned_x: Tensor, y: Tensor) -> Tensor:
    places = torch.stack(torch.broadcast_tensors((panned_x[:, 0] - 32) / 42, y / 32 - 1), -1).flatten(1, 2)
    for channels, cells, amplitude in ((3, 4, 0.03), (1, 8, 0.04), (1, 20, 0.035)):
        noise = amplitude * torch.randn(len(clip), channels, cells, cells, device=clip.device)
        texture = functional.grid_sample(noise, places, padding_mode="border", align_corners=True)
        clip = clip + texture.unflatten(2, (FRAMES, SIZE))
    return clip
