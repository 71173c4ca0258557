"""Places a graph's note, groups and nodes on the canvas, so that it opens as large as it can."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .graph import Graph, Node
from .schema import Json, inputs, outputs, widget_values

# These are the sizes of Nodes 2.0, which draws a node larger than the older renderer does.
TITLE_BAR, SLOT, WIDGET, TEXT_BOX, FOOTER, BAR = 30, 22, 28, 60, 18, 28
GAP, PADDING, GROUP_TITLE = 14, 10, 40
WIDTH, NOTE_WIDTH, NOTE_LINE, NOTE_LINE_LENGTH = 290, 400, 17, 70
WIDE = dict.fromkeys(("TPDTrace", "TPDCompare", "SaveVideo"), 400)
WIDE |= dict.fromkeys(("TPDGuidance", "TPDDecompose", "TPDEvaluateCLIP", "MiniMaxH3ImageToVideo"), 360)
WIDE["TPDTimeline"] = 560
# For the status box and the timeline, and for the picture or video that a run puts on the node.
ROOM = {
    "TPDGuidance": 120,
    "TPDTimeline": 230,
    "TPDDecompose": 290,
    "TPDApply": 60,
    "TPDGuider": 60,
    "TPDDiffusersSampler": 60,
    "TPDEvaluateCLIP": 300,
    "TPDEvaluateBLIP": 60,
    "TPDEvaluateJudge": 90,
    "TPDSaveScores": 100,
    "TPDTrace": 270,
    "TPDCompare": 200,
    "SaveVideo": 290,
    "LoadImage": 270,
}
UNFOLDED_HEIGHT = 130
SCREEN_SHAPE = 16 / 9


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass
class Layout:
    note: Box
    nodes: dict[Node, Box] = field(default_factory=dict)
    groups: list[tuple[str, Box]] = field(default_factory=list)

    @property
    def size(self) -> tuple[int, int]:
        boxes = [self.note, *(box for _, box in self.groups)]
        return max(box.x + box.width for box in boxes), max(box.y + box.height for box in boxes)


def is_collapsed(node: Node, info: Json) -> bool:
    """A node with nothing to set and nothing to show."""
    has_values = any(entry.is_widget and entry.name not in node.links for entry in inputs(node, info))
    return not has_values and not node.kind.startswith("TPD")


def lay_out(graph: Graph, note: str, info: Json) -> Layout:
    """`note` is the text as it is shown, without its links' addresses."""
    lines = sum(math.ceil(len(line) / NOTE_LINE_LENGTH) or 0.5 for line in note.splitlines())
    note_box = Box(0, TITLE_BAR, NOTE_WIDTH, round(lines * NOTE_LINE) + 4 * GAP)
    heights = {node: _height(node, info) * (not is_collapsed(node, info)) for node in graph}
    layouts = (_in_lanes(graph, note_box, heights, limit) for limit in range(600, 1500, 10))
    return min(layouts, key=lambda layout: max(layout.size[0] / SCREEN_SHAPE, layout.size[1]))


def _in_lanes(graph: Graph, note: Box, heights: dict[Node, int], limit: int) -> Layout:
    """Each group goes under the one before, or if that would pass `limit`, to the top of a new lane."""
    layout = Layout(note)
    left, top, right = 0, note.y + note.height + GAP, note.width
    for title, nodes in graph.groups:
        columns = list(_columns(nodes, heights, limit - GROUP_TITLE))
        height = GROUP_TITLE + max(sum(TITLE_BAR + heights[node] + GAP for node in column) for column in columns)
        if top + height > limit:
            left, top = right + GAP, 0
        x = left + PADDING
        for column in columns:
            # Under the note, a column is as wide as it, which long file names need.
            least = NOTE_WIDTH - 2 * PADDING if x == PADDING else WIDTH
            y, width = top + GROUP_TITLE, max(least, *(WIDE.get(node.kind, 0) for node in column))
            for node in column:
                layout.nodes[node] = Box(x, y + TITLE_BAR, width, heights[node] or UNFOLDED_HEIGHT)
                y += TITLE_BAR + heights[node] + GAP
            x += width + GAP
        layout.groups.append((title, Box(left, top, x - GAP + PADDING - left, height)))
        top, right = top + height + GAP, max(right, x - GAP + PADDING)
    return layout


def _columns(nodes: list[Node], heights: dict[Node, int], limit: int) -> Iterator[list[Node]]:
    column: list[Node] = []
    for node in nodes:
        if column and sum(TITLE_BAR + heights[other] + GAP for other in (*column, node)) > limit:
            yield column
            column = []
        column.append(node)
    yield column


def _height(node: Node, info: Json) -> int:
    entries = inputs(node, info)
    slots = max(sum(not entry.is_widget for entry in entries), len(outputs(node, info)))
    text_boxes = sum(bool(entry.options.get("multiline")) for entry in entries)
    advanced = [entry for entry in entries if entry.options.get("advanced")]
    # Only our own nodes fold their advanced inputs in both renderers.
    folded = [entry for entry in advanced if node.kind.startswith("TPD") and entry.name not in node.given]
    widgets = (len(widget_values(node, info)) - len(folded)) * WIDGET + text_boxes * TEXT_BOX
    has_badge = node.kind.startswith("TPD") or info[node.kind].get("experimental", False)
    return slots * SLOT + widgets + FOOTER + BAR * (bool(advanced) + has_badge) + ROOM.get(node.kind, 0)
