"""Labelled clips side by side, and as film strips. A clip is [frames, height, width, channels]."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ..evaluation.frames import to_image
from ..evaluation.metrics import Metrics
from ..plan.model import Plan
from .canvas import FAINT, INK, LINE, MARGIN, PAPER, Canvas, event_colour

SMALLEST_TILE, STRIP_TILE, GAP, MOST_IN_A_ROW = 256, 150, 8, 3


def _labels(labels: Sequence[str], clips: Sequence[Any]) -> list[str]:
    if len(labels) > len(clips):
        raise ValueError(f"There are {len(labels)} labels for {len(clips)} clips; give each clip one line.")
    if not all(len(clip) for clip in clips):
        raise ValueError("A clip has no frames.")
    return [*labels, *(f"clip {number + 1}" for number in range(len(labels), len(clips)))]


def _tile(clip: Any, position: float, size: tuple[int, int]) -> Image.Image:
    return ImageOps.pad(to_image(clip[round(position * (len(clip) - 1))]), size, color=INK)


def _tile_size(clips: Sequence[Any]) -> tuple[int, int]:
    return max(clip.shape[2] for clip in clips), max(clip.shape[1] for clip in clips)


def side_by_side(clips: Sequence[Any], labels: Sequence[str] = ()) -> np.ndarray:
    """Bytes [frames, height, width, 3]. Shorter clips are slowed, so that all start and end together."""
    labels, largest = _labels(labels, clips), _tile_size(clips)
    scale = max(1, SMALLEST_TILE / max(largest))
    width, height = (2 * math.ceil(side * scale / 2) for side in largest)  # video codecs need even sizes
    columns = len(clips) if len(clips) <= MOST_IN_A_ROW else math.ceil(len(clips) / 2)
    size = max(15, height // 22)
    band = 2 * size
    canvas = Canvas(columns * (width + GAP) - GAP, math.ceil(len(clips) / columns) * (height + band), INK)
    corners = [(n % columns * (width + GAP), n // columns * (height + band) + band) for n in range(len(clips))]
    for label, (x, y) in zip(labels, corners, strict=True):
        canvas.write(x + width / 2, y - size, label, PAPER, size, "mm", width - GAP)
    video = np.empty((max(map(len, clips)), canvas.picture.height, canvas.picture.width, 3), np.uint8)
    for frame, position in zip(video, np.linspace(0, 1, len(video)), strict=True):
        for clip, corner in zip(clips, corners, strict=True):
            canvas.picture.paste(_tile(clip, position, (width, height)), corner)
        frame[:] = np.asarray(canvas.picture)
    return video


def film_strip(clips: Sequence[Any], labels: Sequence[str] = (), plan: Plan | None = None) -> Image.Image:
    """A row of evenly spaced frames for each clip, with a mark before the first frame that should show each event."""
    labels, largest, events = _labels(labels, clips), _tile_size(clips), plan.events if plan else ()
    width, height = (max(1, round(side * STRIP_TILE / max(largest))) for side in largest)
    positions = np.linspace(0, 1, min(Metrics.samples, max(map(len, clips))))
    top, row_height, right = MARGIN + LINE * len(events), height + LINE + GAP, MARGIN + len(positions) * (width + GAP)
    bottom = top + len(clips) * row_height
    canvas = Canvas(right - GAP + MARGIN, bottom + LINE + GAP)
    for row, (label, clip) in enumerate(zip(labels, clips, strict=True)):
        y = top + row * row_height + LINE + GAP
        canvas.write(MARGIN, y - 4, label, size=17, anchor="ld", room=right - MARGIN)
        for column, position in enumerate(positions):
            canvas.picture.paste(_tile(clip, position, (width, height)), (MARGIN + column * (width + GAP), y))
    for column, position in enumerate(positions):
        canvas.write(MARGIN + column * (width + GAP) + width / 2, bottom + 4, f"{position:.0%}", FAINT, 13, "ma")
    # By the percentages as they are printed, so that the frame which bears an onset's own is never before its mark.
    gaps = [sum(round(position, 2) < round(event.gamma, 2) for position in positions.tolist()) for event in events]
    for index, (event, gap) in enumerate(zip(events, gaps, strict=True)):
        x = MARGIN + gap * (width + GAP) - GAP // 2 - 1
        y, colour, is_on_left = MARGIN + LINE * index, event_colour(index), x < 0.6 * right
        if gap in gaps[:index]:
            canvas.dashed(x, y, bottom, colour, 4)
        else:
            canvas.line((x, y, x, bottom), colour, 4)
        label = f"due at {event.gamma:.0%}: {event.text}"
        if is_on_left:
            canvas.write(x + GAP, y, label, colour, room=right - x - GAP)
        else:
            canvas.write(x - GAP, y, label, colour, anchor="ra", room=x - GAP - MARGIN)
    return canvas.picture
