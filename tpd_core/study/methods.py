"""Makes a study file's methods. One with a list for a setting becomes a method for each value."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from ..graphs import Graph
from ..guidance.settings import Settings
from ..pipelines.sampling import Sampling
from ..stored import digest
from . import workflow
from .document import Document, Keys
from .files import bundled_workflow, file_beside
from .model import Method, PipelineCall
from .options import Choices
from .results import read_manifest
from .schema import MAX_METHODS, MethodSection, Source, StudySection

Choice = dict[Keys, Any]
"""One value for each setting, by its keys in the file."""


def read_methods(document: Document, top: StudySection, choices: Choices) -> tuple[tuple[Method, ...], dict[str, str]]:
    """With the place where each is defined."""
    methods: dict[str, Method] = {}
    places: dict[str, str] = {}
    prefers_workflow = cache(partial(_prefers_workflow, choices))
    _require_used(document, top, (), [_origin(top, section) for section in top.methods.values()])
    for name, section in top.methods.items():
        keys = ("methods", name)
        origin = _origin(top, section)
        _require_used(document, section, keys, [origin])
        pipeline = None if origin.workflow and origin.pipeline and prefers_workflow() else origin.pipeline
        lists = _lists(top, section, keys, bool(pipeline))
        with document.at(*keys):
            if not (origin.workflow or origin.pipeline):
                raise ValueError(f"{name} needs a 'workflow' or a 'pipeline', unless the study names one for all.")
            if len(methods) + prod(map(len, lists.values())) > MAX_METHODS:
                raise ValueError(f"a study may have {MAX_METHODS} methods, and each value of a sweep counts as one.")
            if section.published and not top.published_in:
                raise ValueError(
                    "published figures need 'published_in' at the top of the study, to say whose they are."
                )
        for values in product(*lists.values()):
            choice = dict(zip(lists, values, strict=True))
            swept = [f"{keys[-1]} {_short(value)}" for keys, value in choice.items() if len(lists[keys]) > 1]
            full_name = ", ".join([name, *swept])
            if pipeline:
                call = _pipeline_call(document, pipeline, keys, choice)
                method = Method(full_name, {}, _fingerprint(call), section.published, call)
            else:
                graph = _graph(document, top, name, choice, choices.workflow_file)
                method = Method(full_name, graph, workflow.fingerprint(graph), section.published)
            with document.at(*keys):
                if (twin := methods.setdefault(method.fingerprint, method)) is not method:
                    raise ValueError(
                        f"{method.name!r} would render the same clips as {twin.name!r}; change or remove one."
                    )
                if method.name in places:
                    raise ValueError(f"two methods would be named {method.name!r}; rename one.")
            places[method.name] = document.place(*keys)
    if choices.has_server and all(method.pipeline for method in methods.values()):
        raise ValueError("--server is for a workflow, but this study renders through diffusers; leave it out.")
    return tuple(methods.values()), places


def _prefers_workflow(choices: Choices) -> bool:
    if choices.has_server or not choices.output:
        return choices.has_server
    try:
        return not any(method.pipeline for method in read_manifest(choices.output).methods)
    except ValueError:
        return False


def _origin(top: Source, own: Source) -> Source:
    """The section that says what renders a method."""
    return own if own.workflow or own.pipeline else top


def _require_used(document: Document, section: Source, keys: Keys, origins: Sequence[Source]) -> None:
    for part, kind in (("set", "workflow"), ("sampling", "pipeline")):
        if getattr(section, part) and not any(getattr(origin, kind) for origin in origins):
            other = "sampling" if part == "set" else "set"
            raise ValueError(f"{document.place(*keys, part)}: {part} is for a {kind}, and there is none; use {other}.")


def _short(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _lists(top: Source, own: MethodSection, keys: Keys, is_pipeline: bool) -> dict[Keys, list[Any]]:
    """The values of each setting. A method's own take the place of the study's."""
    lists: dict[Keys, list[Any]] = {}
    for source, prefix in ((top, ()), (own, keys)):
        found: dict[Keys, list[Any]] = {}
        if not is_pipeline:
            found = {("set", node, name): v for node, inputs in source.set.items() for name, v in inputs.items()}
        for part in ("sampling", "settings") if is_pipeline else ("settings",):
            if section := getattr(source, part, None):
                found |= {(part, name): values for name, values in section.given().items()}
        lists = {place: values for place, values in lists.items() if place not in found}
        lists |= {(*prefix, *place): values for place, values in found.items()}
    return lists | ({(*keys, "strength"): own.strength} if own.strength else {})


def _under(choice: Choice, *keys: str | int) -> Choice:
    return {place: value for place, value in choice.items() if place[: len(keys)] == keys}


def _fields(choice: Choice, *keys: str | int) -> dict[str, Any]:
    return {str(place[-1]): value for place, value in _under(choice, *keys).items()}


def _pipeline_call(document: Document, name: str, keys: Keys, choice: Choice) -> PipelineCall:
    sampling = Sampling(**_fields(choice, "sampling") | _fields(choice, *keys, "sampling"))
    beside = document.path.parent / name
    source = str(beside.resolve()) if (beside / "model_index.json").is_file() else name
    settings = Settings(**_fields(choice, *keys, "settings") | _fields(choice, *keys, "strength"))
    return PipelineCall(name, source, sampling, settings)


def _fingerprint(call: PipelineCall) -> str:
    """Defaults are left out, so that a later release can add a setting."""
    parts = (call.sampling, call.settings)
    changed = [{name: v for name, v in asdict(part).items() if v != getattr(type(part), name)} for part in parts]
    return digest([call.name, *changed])


def _graph(document: Document, top: StudySection, name: str, choice: Choice, workflow_file: Path | None) -> Graph:
    own: MethodSection = top.methods[name]
    keys = ("methods", name)
    with document.at(*keys, "workflow") if own.workflow else document.at("workflow"):
        source = str(own.workflow or top.workflow)
        path = workflow_file or bundled_workflow(source) or file_beside(document.path, source, (".json",))
        graph = workflow.read_workflow(path)
    graph = _with_inputs(document, graph, _under(choice, "set"))
    if "settings" in own.model_fields_set:
        with document.at(*keys, "settings"):
            workflow.set_settings(graph, _fields(choice, *keys, "settings"))
    if own.strength:
        with document.at(*keys, "strength"):
            workflow.set_strength(graph, choice[(*keys, "strength")])
    graph = _with_inputs(document, workflow.prune(graph), _under(choice, *keys, "set"))
    with document.at(*keys):
        workflow.only_node(graph, workflow.PLANNER)
        workflow.require_plain_clip(graph)
    return graph


def _with_inputs(document: Document, graph: Graph, changes: Choice) -> Graph:
    for keys, text in changes.items():
        with document.at(*keys[:-1]):
            nodes = workflow.find_nodes(graph, str(keys[-2]))
        with document.at(*keys):
            for node in nodes:
                workflow.set_input(node, str(keys[-1]), text)
    return workflow.prune(graph)
