"""A card for the template browser. It shows a timeline and no frames, so that it cannot pass for a model's output."""

from PIL import Image

from tpd_core.pictures.canvas import PAPER, Canvas, event_colour, wrap

from .graph import Graph

SIDE, MARGIN = 512, 44
BACKGROUNDS = {"start": "#a8480f", "miniature": "#17392f", "tpd": "#1b2f4b", "paper": "#3b2a45"}


def draw_thumbnail(graph: Graph) -> Image.Image:
    canvas, room = Canvas(SIDE, SIDE, BACKGROUNDS[graph.name.partition("_")[0]]), SIDE - 2 * MARGIN
    canvas.write(MARGIN, 120, graph.title, PAPER, 42, room=room)
    for number, line in enumerate(wrap(graph.subtitle, room, 28)):
        canvas.write(MARGIN, 184 + 36 * number, line, "#c9ced6", 28)
    events = graph.events
    for row in range(events + 1):
        left, top = MARGIN + room * row / (events + 1), 300 + 28 * row
        canvas.rounded_rectangle((left, top, SIDE - MARGIN, top + 16), 8, event_colour(row - 1) if row else "#8a919b")
    return canvas.picture
