"""A workflow as it is defined: nodes, in columns, in titled groups, in lanes that run from left to right."""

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
    columns: list[list[Node]]


@dataclass
class Graph:
    name: str
    title: str
    subtitle: str
    note: str
    fixed_ids: dict[str, int] = field(default_factory=dict)
    """By kind, for a workflow whose ids people's scripts already use."""
    lanes: list[list[Group]] = field(default_factory=list)

    def __iter__(self) -> Iterator[Node]:
        return (node for lane in self.lanes for group in lane for column in group.columns for node in column)

    def group(self, title: str, below: bool = False) -> None:
        """Starts a group to the right of the last one, or below it."""
        if not below:
            self.lanes.append([])
        self.lanes[-1].append(Group(title, [[]]))

    def column(self) -> None:
        self.lanes[-1][-1].columns.append([])

    def add(self, kind: str, title: str = "", /, **given: Value) -> Node:
        """Inputs that are not given take the node's defaults."""
        taken = {node.id for node in self} | set(self.fixed_ids.values())
        node = Node(self.fixed_ids.get(kind) or next(n for n in count(1) if n not in taken), kind, title, given)
        self.lanes[-1][-1].columns[-1].append(node)
        return node
