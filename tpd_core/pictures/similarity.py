"""A plot of each frame's similarity to the scene and to the events."""

import numpy as np
from PIL import Image, ImageOps

from ..evaluation.frames import Frames
from ..evaluation.scores import Scores
from .canvas import FAINT, LINE, MARGIN, RULE, SCENE_COLOUR, WIDTH, Canvas, event_colour

LEFT, RIGHT, PLOT_HEIGHT, THUMBNAIL, MOST_THUMBNAILS = 104, WIDTH - 60, 220, 72, 8


def draw_similarity(scores: Scores, frames: Frames) -> Image.Image:
    """`scores` holds the CLIP metrics of `frames`."""
    plan, similarity = scores.plan, scores.details["clip"]["similarity"]
    curves = [(f"scene: {plan.early}", SCENE_COLOUR, similarity["scene"])]
    for index, (event, values) in enumerate(zip(plan.events, similarity["events"], strict=True)):
        curves.append((f"event, due at {event.gamma:.0%}: {event.text}", event_colour(index), values))
    top = MARGIN + LINE * (len(curves) + 1) + 16
    bottom = top + PLOT_HEIGHT
    canvas = Canvas(WIDTH, bottom + THUMBNAIL + 2 * LINE + MARGIN)
    canvas.write(MARGIN, MARGIN, "Each frame's cosine similarity to", size=17)

    everything = np.array([values for *_, values in curves])
    padding = max(np.ptp(everything) / 10, 0.002)
    low, high = everything.min() - padding, everything.max() + padding
    for level in np.linspace(low, high, 5):
        y = np.interp(level, (low, high), (bottom, top))
        canvas.line((LEFT - 36, y, RIGHT + 36, y), RULE)
        canvas.write(LEFT - 42, y, f"{level:.3f}", FAINT, 13, "rm")
    for index, event in enumerate(plan.events):
        canvas.dashed(LEFT + (RIGHT - LEFT) * event.gamma, top - 2, bottom, event_colour(index))
    xs = [LEFT + (RIGHT - LEFT) * position for position in frames.positions]
    for row, (label, colour, values) in enumerate(curves, 1):
        canvas.write(MARGIN, MARGIN + LINE * row + 2, label, colour, room=WIDTH - 2 * MARGIN)
        points = list(zip(xs, np.interp(values, (low, high), (bottom, top)), strict=True))
        canvas.line(points, colour, 3, "curve")
        for x, y in points:
            canvas.ellipse((x - 4, y - 4, x + 4, y + 4), colour)

    for place in np.unique(np.linspace(0, len(xs) - 1, MOST_THUMBNAILS).round().astype(int)):
        small = ImageOps.contain(frames.images[place], (THUMBNAIL, THUMBNAIL))
        canvas.picture.paste(small, (round(xs[place] - small.width / 2), bottom + LINE + 8))
        canvas.write(xs[place], bottom + 8, str(frames.indices[place]), FAINT, 13, "ma")
    canvas.write(LEFT - 42, bottom + 8, "frame", FAINT, 13, "ra")
    return canvas.picture.crop((0, 0, WIDTH, bottom + LINE + 8 + small.height + MARGIN))
