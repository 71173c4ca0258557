"""Places a graph's note, groups and nodes on the canvas."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .graph import Graph, Node
from .schema import Json, inputs, outputs, widget_values

TITLE_BAR, SLOT, WIDGET, TEXT_BOX = 30, 20, 24, 70
GAP, PADDING, GROUP_TITLE = 20, 15, 45
WIDTH, NOTE_WIDTH, NOTE_LINE, NOTE_LINE_LENGTH = 290, 440, 17, 72
WIDE = dict.fromkeys(("TPDDecompose", "TPDTrace", "TPDCompare", "TPDEvaluateCLIP", "SaveVideo"), 420)
# For the status box, and for the picture or video that a run puts on the node.
ROOM = {
    "TPDDecompose": 340,
    "TPDApply": 70,
    "TPDGuider": 70,
    "TPDDiffusersSampler": 70,
    "TPDEvaluateCLIP": 330,
    "TPDEvaluateBLIP": 70,
    "TPDEvaluateJudge": 90,
    "TPDSaveScores": 110,
    "TPDTrace": 300,
    "TPDCompare": 240,
    "SaveVideo": 300,
    "LoadImage": 230,
}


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


def lay_out(graph: Graph, note: str, info: Json) -> Layout:
    """`note` is the text as it is shown, without its links' addresses."""
    lines = sum(len(line) // NOTE_LINE_LENGTH + 1 for line in note.splitlines())
    layout = Layout(Box(0, TITLE_BAR, NOTE_WIDTH, lines * NOTE_LINE + 2 * GAP))
    left = 0
    for lane in graph.lanes:
        top = 0 if left else TITLE_BAR + layout.note.height + GAP
        # The first lane lies under the note and is as wide, which long file names need.
        least = WIDTH if left else NOTE_WIDTH - 2 * PADDING
        right = left
        for title, columns in lane:
            x, bottom = left + PADDING, top
            for column in columns:
                y, width = top + GROUP_TITLE, max(least, *(WIDE.get(node.kind, 0) for node in column))
                for node in column:
                    layout.nodes[node] = box = Box(x, y + TITLE_BAR, width, _height(node, info))
                    y = box.y + box.height + GAP
                x, bottom = x + width + GAP, max(bottom, y)
            layout.groups.append((title, Box(left, top, x - GAP + PADDING - left, bottom - top)))
            top, right = bottom + GAP, max(right, x + PADDING)
        left = right
    return layout


def _height(node: Node, info: Json) -> int:
    entries = inputs(node, info)
    slots = max(sum(not entry.is_widget for entry in entries), len(outputs(node, info)))
    text_boxes = sum(bool(entry.options.get("multiline")) for entry in entries)
    return 14 + slots * SLOT + len(widget_values(node, info)) * WIDGET + text_boxes * TEXT_BOX + ROOM.get(node.kind, 0)
