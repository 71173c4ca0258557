"""A workflow as it is defined: nodes in titled groups, in the order in which they are read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple


class ModelFile(NamedTuple):
    directory: str
    url: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class Link(NamedTuple):
    source: "Node"
    slot: int


Value = str | float | Link | ModelFile


@dataclass(eq=False)
class Node:
    id: int
    kind: str
    title: str
    given: dict[str, Value]

    def __getitem__(self, slot: int) -> Link:
        return Link(self, slot)

    @property
    def links(self) -> dict[str, Link]:
        return {name: value for name, value in self.given.items() if isinstance(value, Link)}

    @property
    def files(self) -> list[ModelFile]:
        return [value for value in self.given.values() if isinstance(value, ModelFile)]


class Group(NamedTuple):
    title: str
    nodes: list[Node]


@dataclass
class Graph:
    name: str
    title: str
    subtitle: str
    note: str
    fixed_ids: dict[str, int] = field(default_factory=dict)
    """By kind, for a workflow whose ids people's scripts already use."""
    events: int = 1
    """How many its thumbnail shows."""
    groups: list[Group] = field(default_factory=list)

    def __iter__(self) -> Iterator[Node]:
        return (node for group in self.groups for node in group.nodes)

    def group(self, title: str) -> None:
        if not self.groups or self.groups[-1].title != title:
            self.groups.append(Group(title, []))

    def add(self, kind: str, title: str = "", /, **given: Value) -> Node:
        """Inputs that are not given take the node's defaults."""
        taken = {node.id for node in self} | set(self.fixed_ids.values())
        node = Node(self.fixed_ids.get(kind) or next(n for n in count(1) if n not in taken), kind, title, given)
        self.groups[-1].nodes.append(node)
        return node
