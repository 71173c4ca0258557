"""A graph's two forms: the editor's template, and the body of a request to /prompt."""

import json
import re
from typing import Any

from .graph import Graph, Node
from .layout import Box, is_collapsed, lay_out
from .schema import Json, inputs, outputs, widget_values

OPTIONAL_SHAPE = 7
# Where a template opens, in pixels: clear of the editor's bars, and fitted to a common screen.
VIEW = Box(80, 110, 1800, 900)


def api_form(graph: Graph, info: Json) -> str:
    nodes = {}
    for node in sorted(graph, key=lambda node: node.id):
        values = {entry.name: entry.value(node) for entry in inputs(node, info) if entry.is_widget}
        links = {name: [str(source.id), slot] for name, (source, slot) in node.links.items()}
        meta = {"_meta": {"title": node.title}} if node.title else {}
        nodes[str(node.id)] = {"class_type": node.kind, "inputs": links | values | links, **meta}
    return _dump(nodes)


def template_form(graph: Graph, info: Json) -> str:
    note = _note(graph)
    layout = lay_out(graph, re.sub(r"\]\(\S+\)", "", note), info)
    nodes = {node.id: _node(node, layout.nodes[node], order, info) for order, node in enumerate(graph)}
    links: list[list[Any]] = []
    for node in graph:
        for place, entry in enumerate(nodes[node.id]["inputs"]):
            if link := node.links.get(entry["name"]):
                output = nodes[link.source.id]["outputs"][link.slot]
                entry["link"] = len(links) + 1
                output["links"].append(entry["link"])
                links.append([entry["link"], link.source.id, link.slot, node.id, place, output["type"]])
    note_id = max(nodes) + 1
    nodes[note_id] = _placed(note_id, "MarkdownNote", layout.note, len(nodes))
    nodes[note_id] |= {"title": graph.title, "widgets_values": [note], "color": "#432", "bgcolor": "#653"}
    groups = [
        {"id": number, "title": title, "bounding": box, "color": "#3f789e", "font_size": 22, "flags": {}}
        for number, (title, box) in enumerate(layout.groups, 1)
    ]
    scale = round(min(1, VIEW.width / layout.size[0], VIEW.height / layout.size[1]), 2)
    return _dump(
        {
            "last_node_id": note_id,
            "last_link_id": len(links),
            "nodes": list(nodes.values()),
            "links": links,
            "groups": groups,
            "config": {},
            "extra": {"ds": {"scale": scale, "offset": [round(VIEW.x / scale), round(VIEW.y / scale)]}},
            "version": 0.4,
        }
    )


def _note(graph: Graph) -> str:
    files = dict.fromkeys(file for node in graph for file in node.files)
    downloads = "\n".join(f"- `{file.directory}`: [{file.name}]({file.url})" for file in files)
    return graph.note + (f"\n\n**Files**, by their folder in `models`:\n\n{downloads}" if files else "")


def _placed(node_id: int, kind: str, box: Box, order: int) -> Json:
    place = {"id": node_id, "type": kind, "pos": box[:2], "size": box[2:], "flags": {}, "order": order, "mode": 0}
    return place | {"inputs": [], "outputs": [], "properties": {}}


def _node(node: Node, box: Box, order: int, info: Json) -> Json:
    saved: Json = _placed(node.id, node.kind, box, order) | ({"title": node.title} if node.title else {})
    saved["flags"] = {"collapsed": True} if is_collapsed(node, info) else {}
    for entry in inputs(node, info):
        socket: Json = {"name": entry.name, "type": entry.type, "link": None}
        socket |= {"shape": OPTIONAL_SHAPE} if entry.optional else {}
        saved["inputs"].append(socket | ({"widget": {"name": entry.name}} if entry.is_widget else {}))
    saved["outputs"] = [{"name": name, "type": kind, "links": []} for name, kind in outputs(node, info)]
    saved["properties"]["Node name for S&R"] = node.kind
    if node.files:  # the editor offers to download these
        saved["properties"]["models"] = [{"name": file.name, **file._asdict()} for file in node.files]
    return saved | {"widgets_values": widget_values(node, info)}


def _dump(document: Json) -> str:
    """One node, link or group to a line, for readable diffs."""

    def text(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(f"    {json.dumps(item, ensure_ascii=False)}" for item in value) + "\n  ]"
        return json.dumps(value, ensure_ascii=False)

    return "{\n" + ",\n".join(f'  "{key}": {text(value)}' for key, value in document.items()) + "\n}\n"
