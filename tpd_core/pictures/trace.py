"""A heat map of TPD's correction, by step and frame."""

import math

import numpy as np
from PIL import Image, ImageColor

from ..guidance.trace import Trace
from ..plan.counterfactuals import guided_events
from ..plan.model import Plan
from .canvas import FAINT, INK, LINE, MARGIN, RULE, WIDTH, Canvas, wrap

PUSH, HOLD, UNCORRECTED = "#c2410c", "#1d63b8", "#e4e6e9"
LEFT, MAP_HEIGHT, PANEL_HEIGHT, LEGEND_HEIGHT = 64, 220, 310, 64
MAP_WIDTH = WIDTH - LEFT - MARGIN
UNCORRECTED_SHARE = 0.3  # of a map's height, at most, so that a short window stays readable


def describe_trace(trace: Trace) -> str:
    counted = f"{trace.passes} model passes in {len(trace.steps)} steps." if trace.passes else ""
    return f"{trace.outcome} {counted}".strip() or "Nothing has been sampled."


def draw_trace(trace: Trace, plan: Plan | None) -> list[Image.Image]:
    """One picture for each clip of the batch, or only the reason if TPD never ran."""
    lines, pushes = wrap(describe_trace(trace), WIDTH - 2 * MARGIN), np.nan_to_num(trace.as_tensor().numpy())
    top = 2 * MARGIN + LINE * len(lines)

    def begin(height: int) -> Canvas:
        canvas = Canvas(WIDTH, height)
        for number, line in enumerate(lines):
            canvas.write(MARGIN, MARGIN + LINE * number, line)
        return canvas

    if not pushes.size or not plan:
        return [begin(top).picture]
    ran = np.array([trace.steps[progress] is not None for progress in sorted(trace.steps)])
    largest, pictures = float(np.abs(pushes).max()) or 1.0, []
    for clip in pushes:
        canvas = begin(top + PANEL_HEIGHT * len(clip) + LEGEND_HEIGHT)
        for index, (push, event) in enumerate(zip(clip, guided_events(plan, len(clip)), strict=True)):
            _draw_panel(canvas, top + PANEL_HEIGHT * index, push / largest, ran, event.text, event.gamma)
        _draw_legend(canvas, top + PANEL_HEIGHT * len(clip), largest)
        pictures.append(canvas.picture)
    return pictures


def _colours(values: np.ndarray) -> np.ndarray:
    """From -1 to 1: hold, white, push."""
    full = np.where(values[..., None] > 0, ImageColor.getrgb(PUSH), ImageColor.getrgb(HOLD))
    colours: np.ndarray = (255 + np.abs(values[..., None]) * (full - 255)).astype(np.uint8)
    return colours


def _draw_panel(canvas: Canvas, top: int, push: np.ndarray, ran: np.ndarray, text: str, gamma: float) -> None:
    steps, frames = push.shape
    canvas.write(LEFT, top, text, size=17, room=MAP_WIDTH)
    top += 2 * LINE
    uncorrected = min((~ran).mean(), UNCORRECTED_SHARE)
    heights = np.where(ran, (1 - uncorrected) / ran.sum(), uncorrected / max((~ran).sum(), 1))
    edges = MAP_HEIGHT * np.concatenate([[0], heights.cumsum()])
    cells = np.where(ran[:, None, None], _colours(push), ImageColor.getrgb(UNCORRECTED)).astype(np.uint8)
    rows = cells[np.searchsorted(edges[1:], np.arange(MAP_HEIGHT) + 0.5)]
    canvas.picture.paste(Image.fromarray(rows).resize((MAP_WIDTH, MAP_HEIGHT), Image.Resampling.NEAREST), (LEFT, top))
    canvas.rectangle((LEFT, top, LEFT + MAP_WIDTH, top + MAP_HEIGHT), outline=RULE)

    labelled = MAP_HEIGHT + LINE
    for step in reversed(range(steps)):
        if labelled - (y := (edges[step] + edges[step + 1]) / 2) >= 16:
            canvas.write(LEFT - 8, top + y, str(step + 1), FAINT, 13, "rm")
            labelled = y
    canvas.write(LEFT - 8, top - 4, "step", FAINT, 13, "rd")
    if not ran[-1]:
        middle = top + (edges[np.flatnonzero(ran)[-1] + 1] + MAP_HEIGHT) / 2
        canvas.write(LEFT + 10, middle, "outside TPD's window", FAINT, 13, "lm")
    for frame in range(0, frames, math.ceil(frames / 16)):
        canvas.write(LEFT + MAP_WIDTH * (frame + 0.5) / frames, top + MAP_HEIGHT + 4, str(frame), FAINT, 13, "ma")
    canvas.write(LEFT + MAP_WIDTH / 2, top + MAP_HEIGHT + LINE, "latent frame", FAINT, 13, "ma")
    # The clip runs from the middle of the first cell to the middle of the last.
    x = LEFT + MAP_WIDTH * (gamma * (frames - 1) + 0.5) / frames
    canvas.dashed(x, top - 4, top + MAP_HEIGHT, INK)
    canvas.write(min(x, WIDTH - 50), top - 6, f"gamma {gamma:.2g}", INK, 13, "md")


def _draw_legend(canvas: Canvas, top: int, largest: float) -> None:
    width = 260
    left = LEFT + (MAP_WIDTH - width) // 2
    ramp = Image.fromarray(_colours(np.linspace(-1, 1, width)[None]))
    canvas.picture.paste(ramp.resize((width, 14)), (left, top + 4))
    canvas.write(left - 8, top + 11, f"held back {largest:.2g}", HOLD, 13, "rm")
    canvas.write(left + width + 8, top + 11, f"{largest:.2g} pushed", PUSH, 13, "lm")
    canvas.write(left + width / 2, top + 26, "the push's root mean square, in latent units", FAINT, 13, "ma")
