"""A plan on a timeline: one bar for the scene, and one for each event from its onset."""

from PIL import Image

from ..plan.counterfactuals import guided_events
from ..plan.model import Plan
from ..plan.onsets import ClipLength
from .canvas import FAINT, LINE, MARGIN, RULE, SCENE_COLOUR, WIDTH, Canvas, event_colour, length_of

ROW, BAR, TICKS = 46, 10, 4
SPAN = WIDTH - 2 * MARGIN


def draw_timeline(plan: Plan, clip: ClipLength = ClipLength()) -> Image.Image:
    def when(share: float) -> str:
        if clip.seconds:
            return f"{round(share * clip.seconds, 2):g} s"
        return f"frame {round(share * (clip.frames - 1))}" if clip.frames else f"{share:.0%}"

    rows = [(0.0, plan.early or "(the start image)", SCENE_COLOUR)]
    rows += [(e.gamma, f"{when(e.gamma)}: {e.text}", event_colour(n)) for n, e in enumerate(guided_events(plan))]
    bottom = MARGIN + ROW * len(rows)
    canvas = Canvas(WIDTH, bottom + LINE + MARGIN)
    for tick in range(TICKS + 1):
        x = MARGIN + SPAN * tick / TICKS
        canvas.line((x, MARGIN, x, bottom), RULE)
        canvas.write(x, bottom + 4, when(tick / TICKS), FAINT, 16, {0: "la", TICKS: "ra"}.get(tick, "ma"))
    for row, (onset, label, colour) in enumerate(rows):
        x, y = MARGIN + SPAN * onset, MARGIN + ROW * (row + 1) - 2 * BAR
        canvas.rounded_rectangle((min(x, WIDTH - MARGIN - BAR), y, WIDTH - MARGIN, y + BAR), BAR // 2, colour)
        left = max(MARGIN, min(x, WIDTH - MARGIN - length_of(label, 20)))
        canvas.write(left, y - 2, label, colour, 20, "ld", WIDTH - MARGIN - left + 1)
    return canvas.picture
