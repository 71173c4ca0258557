"""Draws the miniature's scenes and events. Training and the pixel rule share these pictures."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import torch
from PIL import Image, ImageDraw

SIZE = 64
KEY_FRAMES = 8
ONSETS = range(2, 7)
SHIFTS = (-8, 0, 8)  # every scene comes in three framings
LIGHTS = (0.92, 1.08)  # the dimmest and the brightest
EVENT_COLOURS = ((240, 20, 20), (255, 230, 10), (255, 50, 230))

# A shape is a PIL drawing method, a colour and its points. Scenes are in the order of vocabulary.SCENES.
Shape = tuple[str, str, tuple[int, ...]]


def _backdrop(sky: str, ground: str, horizon: int) -> list[Shape]:
    return [("rectangle", sky, (-8, 0, 72, horizon)), ("rectangle", ground, (-8, horizon, 72, 64))]


_SCENES: tuple[list[Shape], ...] = (
    [
        *_backdrop("#a5cdeb", "#2864b4", 32),
        ("polygon", "#55647d", (2, 32, 28, 12, 46, 32)),
        ("polygon", "#46556e", (34, 32, 48, 18, 66, 32)),
        ("rectangle", "#468246", (-8, 54, 72, 64)),
    ],
    [
        *_backdrop("#87c3f0", "#5aaa4b", 40),
        ("rectangle", "#55412d", (33, 30, 39, 46)),
        ("ellipse", "#1e642d", (24, 12, 48, 34)),
    ],
    [
        *_backdrop("#c3d7e1", "#d7b987", 40),
        ("polygon", "#af8c64", (14, 40, 36, 16, 42, 40)),
        ("polygon", "#7d644b", (42, 40, 36, 16, 58, 40)),
    ],
    [
        *_backdrop("#7d96b9", "#ebf0f5", 40),
        ("rectangle", "#463c32", (33, 40, 38, 48)),
        ("polygon", "#19503c", (23, 42, 36, 10, 48, 42)),
    ],
    [
        *_backdrop("#afc3d7", "#46464b", 44),
        ("rectangle", "#78828c", (0, 24, 15, 44)),
        ("rectangle", "#3c5073", (24, 8, 39, 44)),
        ("rectangle", "#8c7869", (48, 20, 63, 44)),
        *(("rectangle", "#dce6eb", (28, y, 35, y + 3)) for y in (12, 20, 28)),
        *(("rectangle", "#dcdcdc", (x, 52, x + 7, 55)) for x in range(-8, 72, 16)),
    ],
    [
        *_backdrop("#8cb9dc", "#1e788c", 36),
        ("polygon", "#f0f0f0", (32, 10, 32, 36, 50, 36)),
        ("polygon", "#413732", (20, 38, 52, 38, 46, 46, 26, 46)),
        ("rectangle", "#877864", (-8, 56, 72, 64)),
    ],
)
_SUPERSAMPLE = 4


def _paint(shapes: list[Shape], mode: str, shift: int = 0) -> torch.Tensor:
    image = Image.new(mode, (SIZE * _SUPERSAMPLE,) * 2)
    pen = ImageDraw.Draw(image)
    for method, colour, points in shapes:
        corners = np.add(np.reshape(points, (-1, 2)), (shift, 0)) * _SUPERSAMPLE
        getattr(pen, method)(corners.ravel().tolist(), fill=colour)
    return torch.from_numpy(np.atleast_3d(np.array(image.reduce(_SUPERSAMPLE)))).permute(2, 0, 1) / 255


@cache
def scene_picture(scene: int, shift: int) -> torch.Tensor:
    """[3, SIZE, SIZE] in 0..1."""
    return _paint(_SCENES[scene], "RGB", shift)


@cache
def event_mask(event: int, age: int) -> torch.Tensor:
    """Coverage [1, SIZE, SIZE] of an event, `age` key frames after its onset."""

    def oval(x: int, y: int, half_width: int, half_height: int) -> Shape:
        return ("ellipse", "white", (x - half_width, y - half_height, x + half_width, y + half_height))

    sun_radius = 8 + min(age, 2)
    balloon_y = 40 - 5 * age
    ball = [oval(8 + 5 * age, 52, 8, 8)]
    sun = [oval(12, 12, sun_radius, sun_radius)]
    balloon = [oval(55, balloon_y, 7, 9), ("rectangle", "white", (54, balloon_y, 56, balloon_y + 15))]
    return _paint((ball, sun, balloon)[event], "L")


def draw_clip(scene: int, onsets: Mapping[int, int], shift: int = 0, light: float = 1.0) -> torch.Tensor:
    """Key frames [3, KEY_FRAMES, SIZE, SIZE] in 0..1. `onsets` maps each event shown to its first frame."""
    clip = (scene_picture(scene, shift) * light).clamp(0, 1)[:, None].repeat(1, KEY_FRAMES, 1, 1)
    for event, onset in onsets.items():
        colour = torch.tensor(EVENT_COLOURS[event]).view(3, 1, 1) / 255
        for frame in range(onset, KEY_FRAMES):
            clip[:, frame].lerp_(colour, event_mask(event, frame - onset))
    return clip
