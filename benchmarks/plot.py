"""Draws docs/passes.png from the tables in the docs: `python benchmarks/plot.py`."""

import re
from pathlib import Path

from tpd_core.pictures.canvas import FAINT, INK, RULE, Canvas, event_colour

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| ([^|]+) \| ([\d.]+) \(([\d.]+)–([\d.]+)\) \|.* (\d+) \|$", re.MULTILINE)
LEFT, RIGHT, TOP, BOTTOM = 64, 700, 44, 384


def main() -> None:
    table = (DOCS / "miniature.md").read_text(encoding="utf-8").partition("### Schedules")[2].partition("###")[0]
    canvas = Canvas(720, 440)

    def x(passes: float) -> float:
        return LEFT + (RIGHT - LEFT) * passes / 70

    def y(success: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * success

    canvas.write(LEFT, 12, "Success on the miniature, with 95% intervals", size=17)
    for fifth in range(6):
        canvas.line((LEFT, y(fifth / 5), RIGHT, y(fifth / 5)), RULE)
        canvas.write(LEFT - 8, y(fifth / 5), f"{fifth / 5:.0%}", FAINT, 14, "rm")
    for passes in range(0, 70, 10):
        canvas.write(x(passes), BOTTOM + 6, str(passes), FAINT, 14, "ma")
    canvas.write((LEFT + RIGHT) / 2, BOTTOM + 28, "model passes for 20 steps", FAINT, 14, "ma")
    for name, success, low, high, passes in ROW.findall(table):
        if "," not in name:  # a variant would lie on top of its schedule
            across, up, colour = x(int(passes)), y(float(success)), INK if name == "CFG" else event_colour(0)
            canvas.line((across, y(float(low)), across, y(float(high))), colour, 2)
            canvas.ellipse((across - 4, up - 4, across + 4, up + 4), colour)
            canvas.write(across + 10, up, name.strip("`"), colour, 16, "lm")
    canvas.picture.save(DOCS / "passes.png", optimize=True)


if __name__ == "__main__":
    main()
