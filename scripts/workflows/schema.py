"""What a server's /object_info says of a node's inputs and outputs."""

from typing import Any, NamedTuple

from .graph import Link, ModelFile, Node

WIDGET_TYPES = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
DYNAMIC_COMBO = "COMFY_DYNAMICCOMBO_V3"
Json = dict[str, Any]


class Input(NamedTuple):
    name: str
    type: str
    options: Json
    optional: bool

    @property
    def is_widget(self) -> bool:
        return self.options.get("widgetType", self.type) in WIDGET_TYPES

    def value(self, node: Node) -> Any:
        """What its widget holds. A linked widget keeps its default."""
        given = node.given.get(self.name)
        if given is None or isinstance(given, Link):
            return self.options["default"] if "default" in self.options else self.options.get("options", [""])[0]
        return given.name if isinstance(given, ModelFile) else given


def inputs(node: Node, info: Json) -> list[Input]:
    """In the editor's order: sockets, then widgets."""
    found = []
    for section in ("required", "optional"):
        for name in info[node.kind]["input_order"].get(section, []):
            kind, options = (info[node.kind]["input"][section][name] + [{}])[:2]
            if isinstance(kind, list):
                kind, options = "COMBO", {**options, "options": kind}
            elif kind == DYNAMIC_COMBO:  # the templates take a choice that has no further inputs
                kind, options = "COMBO", {**options, "options": [choice["key"] for choice in options["options"]]}
            found.append(Input(name, kind, options, section == "optional"))
    if unknown := node.given.keys() - {entry.name for entry in found}:
        raise ValueError(f"{node.kind} has no input named {', '.join(sorted(unknown))}.")
    return sorted(found, key=lambda entry: entry.is_widget)


def widget_values(node: Node, info: Json) -> list[Any]:
    """By position, with those of the widgets that the editor adds."""
    values = []
    for entry in inputs(node, info):
        if entry.is_widget:
            values.append(entry.value(node))
        if entry.options.get("control_after_generate"):
            values.append("fixed")
        if entry.options.get("image_upload"):
            values.append("image")
    return values


def outputs(node: Node, info: Json) -> list[tuple[str, str]]:
    return list(zip(info[node.kind]["output_name"], info[node.kind]["output"], strict=True))
