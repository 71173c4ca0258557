"""Makes a study file's methods. One with a list for a setting becomes a method for each value."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

from ..graphs import Graph, require_one_clip
from . import workflow
from .document import Document, Keys
from .files import find_workflow
from .model import Method
from .schema import MAX_METHODS, MethodSection, Source, StudySection

Choice = dict[Keys, Any]
"""One value for each setting, by its keys in the file."""


def read_methods(document: Document, top: StudySection) -> tuple[tuple[Method, ...], dict[str, str]]:
    """With the place where each is defined."""
    methods: dict[str, Method] = {}
    places: dict[str, str] = {}
    for name, section in top.methods.items():
        keys = ("methods", name)
        lists = dict(_lists(top, ())) | dict(_lists(section, keys))
        with document.at(*keys):
            if len(methods) + prod(map(len, lists.values())) > MAX_METHODS:
                raise ValueError(f"a study may have {MAX_METHODS} methods, and each value of a sweep counts as one.")
            if section.published and not top.published_in:
                raise ValueError(
                    "published figures need 'published_in' at the top of the study, to say whose they are."
                )
        for values in product(*lists.values()):
            choice = dict(zip(lists, values, strict=True))
            swept = [f"{keys[-1]} {_short(value)}" for keys, value in choice.items() if len(lists[keys]) > 1]
            graph = _graph(document, top, name, choice)
            method = Method(", ".join([name, *swept]), graph, workflow.fingerprint(graph), section.published)
            with document.at(*keys):
                if (twin := methods.setdefault(method.fingerprint, method)) is not method:
                    raise ValueError(
                        f"{method.name!r} would render the same clips as {twin.name!r}; change or remove one."
                    )
                if method.name in places:
                    raise ValueError(f"two methods would be named {method.name!r}; rename one.")
            places[method.name] = document.place(*keys)
    return tuple(methods.values()), places


def _short(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _lists(source: Source, keys: Keys) -> Iterator[tuple[Keys, list[Any]]]:
    for node, inputs in source.set.items():
        yield from (((*keys, "set", node, name), values) for name, values in inputs.items())
    for part in ("settings",):
        if section := getattr(source, part, None):
            yield from (((*keys, part, name), values) for name, values in section.given().items())


def _under(choice: Choice, *keys: str) -> Choice:
    return {place: value for place, value in choice.items() if place[: len(keys)] == keys}


def _fields(choice: Choice, *keys: str) -> dict[str, Any]:
    return {str(place[-1]): value for place, value in _under(choice, *keys).items()}


def _graph(document: Document, top: StudySection, name: str, choice: Choice) -> Graph:
    own: MethodSection = top.methods[name]
    keys = ("methods", name)
    with document.at(*keys, "workflow") if own.workflow or not top.workflow else document.at("workflow"):
        if not (source := own.workflow or top.workflow):
            raise ValueError(f"{name} needs a 'workflow', unless the study names one for all.")
        graph = workflow.read_workflow(find_workflow(document.path, source))
    graph = _with_inputs(document, graph, _under(choice, "set"))
    if "settings" in own.model_fields_set:
        with document.at(*keys, "settings"):
            workflow.set_settings(graph, _fields(choice, *keys, "settings"))
    graph = _with_inputs(document, workflow.prune(graph), _under(choice, *keys, "set"))
    with document.at(*keys):
        workflow.only_node(graph, workflow.PLANNER)
        require_one_clip(graph, workflow.only_node(graph, *workflow.SAVERS))
    return graph


def _with_inputs(document: Document, graph: Graph, changes: Choice) -> Graph:
    for keys, text in changes.items():
        with document.at(*keys[:-1]):
            nodes = workflow.find_nodes(graph, str(keys[-2]))
        with document.at(*keys):
            for node in nodes:
                workflow.set_input(node, str(keys[-1]), text)
    return workflow.prune(graph)
