"""The colours and the lettering that the pictures share."""

from functools import lru_cache
from typing import Any

from PIL import Image, ImageDraw, ImageFont

PAPER, INK, FAINT, RULE = "#ffffff", "#1c1e21", "#62676e", "#d5d8dc"
SCENE_COLOUR = "#62676e"
_EVENT_COLOURS = ("#d55e00", "#009e73", "#a0489b", "#b8860b")
MARGIN, LINE, WIDTH = 20, 22, 720
# Pillow's own font has Latin letters only. Those with the most scripts come first.
_SYSTEM_FONTS = ("msyh.ttc", "Arial Unicode.ttf", "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf", "arial.ttf")
_MOST_LETTERS = 400


def event_colour(index: int) -> str:
    return _EVENT_COLOURS[index % len(_EVENT_COLOURS)]


@lru_cache(maxsize=32)
def _font(size: int, is_ascii: bool) -> Any:
    for name in () if is_ascii else _SYSTEM_FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)


def length_of(text: str, size: int) -> float:
    return float(_font(size, text.isascii()).getlength(text[:_MOST_LETTERS]))


def wrap(text: str, width: float, size: int = 15) -> list[str]:
    lines = [""]
    for word in text.split():
        if lines[-1] and length_of(f"{lines[-1]} {word}", size) > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return lines


class Canvas(ImageDraw.ImageDraw):
    def __init__(self, width: int, height: int, colour: str = PAPER) -> None:
        self.picture = Image.new("RGB", (width, height), colour)
        super().__init__(self.picture)

    def write(
        self, x: float, y: float, text: str, colour: str = INK, size: int = 15, anchor: str = "la", room: float = WIDTH
    ) -> None:
        """One line, cut short if it is wider than `room`."""
        text = " ".join(text.split())[:_MOST_LETTERS]
        font = _font(size, text.isascii())
        while len(text) > 4 and (length := font.getlength(text)) > room:
            text = text[: max(1, min(int(len(text) * room / length), len(text) - 4))] + "..."
        self.text((x, y), text, colour, font, anchor)

    def dashed(self, x: float, top: int, bottom: int, colour: str, width: int = 2) -> None:
        for y in range(top, bottom, 10):
            self.line((x, y, x, min(y + 5, bottom)), colour, width)
