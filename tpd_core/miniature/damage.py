"""Signs that a miniature clip is smeared, doubled or burnt, and how large each may be in a true clip."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from . import world
from .codec import CELL, FRAME_STRIDE
from .vocabulary import EVENTS, SCENES
from .weights import load_weights

COLOUR_TOLERANCE = 0.35  # RGB distance; no scene comes this near to an event's colour
VISIBLE_AREA = 0.5  # of the event's drawn area
RIM = 2  # pixels around an event, where the codec blends it with the scene
MARGIN = 1.1  # over the worst true clip, as in the proving ground


def event_pixels(frames: Tensor, event: int) -> Tensor:
    """Where key frames [F, H, W, 3] have the event's colour: [F, H, W]."""
    return _colour_distance(frames, torch.tensor(world.EVENT_COLOURS[event]) / 255) < COLOUR_TOLERANCE


def event_area(pixels: Tensor, event: int) -> Tensor:
    """In each frame, as a share of the event's full drawn area."""
    return pixels.sum((1, 2)) / world.event_mask(event, 2).sum()


def find_damage(frames: Tensor, scene: int, events: Sequence[int]) -> list[str]:
    """The signs that are larger than in any true clip."""
    return [name for name, value in _measure(frames, scene, events).items() if value > limits()[name]]


@cache
def limits() -> dict[str, float]:
    """From true clips, as drawn and after the codec: every scene, framing and event, at both ends of the lighting."""
    _, codec = load_weights()
    worst: dict[str, float] = {}
    for scene, event, shift, light in product(range(len(SCENES)), range(len(EVENTS)), world.SHIFTS, world.LIGHTS):
        drawn = world.draw_clip(scene, {event: min(world.ONSETS)}, shift, light)
        decoded = codec.decode(codec.encode_key_frames(drawn[None]))[0, :, ::FRAME_STRIDE]
        for clip in (drawn, decoded):
            for name, value in _measure(clip.movedim(0, -1), scene, [event]).items():
                worst[name] = max(worst.get(name, 0), value)
    return {name: MARGIN * value for name, value in worst.items()}


def _measure(frames: Tensor, scene: int, events: Sequence[int]) -> dict[str, float]:
    """Each sign in its worst frame."""
    signs = {}
    covered = torch.zeros(frames.shape[:3])
    for event in events:
        pixels = event_pixels(frames, event)
        area = event_area(pixels, event)
        signs[f"size of event {event}"] = area.max()
        signs[f"spread of event {event}"] = (_spread(pixels) * (area >= VISIBLE_AREA)).max()
        covered += pixels
    background = functional.max_pool2d(covered, 2 * RIM + 1, 1, RIM) == 0
    framings = torch.stack([world.scene_picture(scene, shift) for shift in world.SHIFTS]).movedim(1, -1)
    errors = _colour_distance(frames, framings[:, None]) * background
    error = errors[errors.sum((1, 2, 3)).argmin()]
    signs["tint"] = error.mean((1, 2)).max()
    signs["stain"] = functional.avg_pool2d(error, CELL, CELL // 2).max()
    return {name: float(value) for name, value in signs.items()}


def _spread(pixels: Tensor) -> Tensor:
    """In each frame, the pixels' moment of inertia over that of a disc with their area."""
    places = torch.arange(world.SIZE)
    area = pixels.sum((1, 2)).clamp(min=1)
    variance = torch.zeros(len(pixels))
    for counts in (pixels.sum(1), pixels.sum(2)):
        centre = (counts * places).sum(1) / area
        variance += (counts * (places - centre[:, None]) ** 2).sum(1) / area
    return variance / (area / math.tau)


def _colour_distance(left: Tensor, right: Tensor) -> Tensor:
    # Tensor.norm is many times slower over so short an axis.
    red, green, blue = (left - right).square().unbind(-1)
    return (red + green + blue).sqrt()
