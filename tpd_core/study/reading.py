"""Reads a study file. Every mistake that shows without a server is found here, with its line."""

from collections.abc import Collection, Iterator
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..checks import errors_at, require_choice, require_number, require_version, require_whole_number
from ..evaluation.metrics import TITLES, Metrics
from ..guidance.settings import Settings
from ..plan.decompose import Request, make_plan
from ..plan.files import MAX_PROMPTS, Entry, read_prompts
from ..plan.model import Plan
from . import workflow
from .document import Value
from .model import Graph, Method, Study, digest, substance
from .suite import Prompt, load_suite

FORMAT_VERSION = 1
MAX_METHODS = 100
MAX_CLIPS = 1_000_000
SUITE = "suite"
PROMPT_FILES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_HERE = Path(__file__).parent
_IN_WHEEL, _IN_CHECKOUT = _HERE / "workflows", _HERE.parents[1] / "workflows" / "api"
BUNDLED_WORKFLOWS = _IN_WHEEL if any(_IN_WHEEL.glob("*.json")) else _IN_CHECKOUT
BUNDLED_STUDIES = _HERE / "bundled"
_REQUIRED = ("format_version", "prompts", "methods")
_OPTIONAL = ("title", "seeds", "workflow", "set", "baseline", "scoring", "published_in")


class StudyFile(NamedTuple):
    study: Study
    metrics: Metrics
    places: dict[str, str]
    """Where each method is defined."""


def read_study(name: str, prompt_file: Path | None = None) -> StudyFile:
    """`name` is a file or a bundled study. `prompt_file` stands in for its prompts."""
    bundled = {path.stem: path for path in sorted(BUNDLED_STUDIES.glob("*.yaml"))}
    path = bundled.get(name, Path(name))
    if not path.is_file():
        raise ValueError(f"{name} is neither a study file nor a bundled study ({', '.join(bundled)}).")
    document = Value.read(path)
    if version := document.mapping().get("format_version"):  # first, since a later version has other fields
        number = int(text) if (text := version.text()).isdecimal() else text
        with version.blamed():
            require_version("The study", {"format_version": number}, FORMAT_VERSION)
    top = document.mapping((*_REQUIRED, *_OPTIONAL), _REQUIRED)
    named = top["methods"].mapping()
    if not 1 <= len(named) <= MAX_METHODS:
        raise top["methods"].error(f"there are {len(named)} methods; give from 1 to {MAX_METHODS}.")
    methods = _methods(named, top)
    baseline = top["baseline"].text() if "baseline" in top else methods[0].name
    with top.get("baseline", document).blamed():
        require_choice("baseline", baseline, tuple(named))
    seeds = _seeds(top["seeds"]) if "seeds" in top else (0,)
    metrics = _metrics(top["scoring"]) if "scoring" in top else Metrics()
    entries = (("", "", entry) for entry in read_prompts(prompt_file)) if prompt_file else _entries(top["prompts"])
    prompts = _prompts(entries, MAX_CLIPS // (len(seeds) * len(methods)))
    title = top["title"].text() if "title" in top else path.stem
    published_in = top["published_in"].text() if "published_in" in top else ""
    study = Study(title, prompts, methods, seeds, baseline, metrics.metrics, published_in)
    return StudyFile(study, metrics, {name: value.place for name, value in named.items()})


def _file_beside(value: Value, suffixes: tuple[str, ...]) -> Path:
    """A stranger's study must not send this machine's other files to a server or a judge."""
    name, folder = value.text(), value.path.parent.resolve()
    path = value.path.parent / name.replace("\\", "/")
    target = path.resolve()
    if not target.is_relative_to(folder) or any(part.startswith(".") for part in target.relative_to(folder).parts):
        raise value.error(f"{name} is hidden or outside the study's folder; copy it there.")
    if target.suffix.lower() not in suffixes or not target.is_file():
        raise value.error(f"there is no {' or '.join(suffixes)} file {name!r} in {folder}.")
    return path


def _methods(named: dict[str, Value], top: dict[str, Value]) -> tuple[Method, ...]:
    methods: dict[str, Method] = {}
    for name, value in named.items():
        method = _method(value, top)
        if (twin := methods.setdefault(method.fingerprint, method)) is not method:
            raise value.error(f"{name!r} would render the same clips as {twin.name!r}; change or remove one.")
    return tuple(methods.values())


def _method(value: Value, top: dict[str, Value]) -> Method:
    own = value.mapping(("workflow", "settings", "set", "published"))
    if not (source := own.get("workflow") or top.get("workflow")):
        raise value.error(f"{value.name} needs a 'workflow', unless the study names one for all.")
    bundled = {path.stem: path for path in BUNDLED_WORKFLOWS.glob("*.json")}
    path = bundled.get(source.text()) or _file_beside(source, (".json",))
    with source.blamed():
        graph = workflow.read_workflow(path)
    graph = _with_inputs(graph, top.get("set"))
    if "settings" in own:
        given = _checked_fields(own["settings"], Settings)
        with own["settings"].blamed():
            workflow.set_settings(graph, given)
    graph = _with_inputs(workflow.prune(graph), own.get("set"))
    with value.blamed():
        workflow.only_node(graph, workflow.PLANNER)
    published = _published(own["published"], "published_in" in top) if "published" in own else {}
    return Method(value.name, graph, workflow.fingerprint(graph), published)


def _with_inputs(graph: Graph, changes: Value | None) -> Graph:
    for node_name, inputs in changes.mapping().items() if changes else ():
        with inputs.blamed():
            nodes = workflow.find_nodes(graph, node_name)
        for name, new in inputs.mapping().items():
            scalar, text = new.scalar(), new.text(may_be_blank=True)
            with new.blamed():
                for node in nodes:
                    workflow.set_input(node, name, scalar, text)
    return workflow.prune(graph)


def _checked_fields(value: Value, kind: Any) -> dict[str, Any]:
    """The given fields of a dataclass that checks itself, tried one by one so that an error has its own line."""
    given: dict[str, Any] = {}
    for name, item in value.mapping([field.name for field in fields(kind)]).items():
        default = getattr(kind, name)
        if isinstance(default, tuple):
            given[name] = tuple(part.text() for part in (item.items() if item.is_list else [item]))
        elif (scalar := item.scalar()) is not None:
            given[name] = item.text(may_be_blank=True) if isinstance(default, str) else scalar
        with item.blamed():
            kind(**given)
    return given


def _metrics(value: Value) -> Metrics:
    given = _checked_fields(value, Metrics)
    metrics = Metrics(**given)
    with value.blamed():
        require_sensible(metrics, given)
    return metrics


def require_sensible(metrics: Metrics, given: Collection[str]) -> None:
    if not metrics.metrics:
        raise ValueError("The list of metrics is empty. To leave the scoring for later, use --no-score.")
    if {"judge", "judge_model"} & set(given) and "judge" not in metrics.metrics:
        raise ValueError("A judge is named but not asked; add judge to the metrics.")


def _published(value: Value, has_source: bool) -> dict[str, Any]:
    if not has_source:
        raise value.error("published figures need 'published_in' at the top of the study, to say whose they are.")
    figures = {}
    for name, item in value.mapping((*TITLES, "seconds")).items():
        figures[name] = item.scalar()
        with item.blamed():
            require_number(name, figures[name], low=-1)
    return figures


def _seeds(value: Value) -> tuple[int, ...]:
    seeds: dict[Any, None] = {}
    for item in value.items():
        seed = item.scalar()
        with item.blamed():
            require_whole_number("A seed", seed, 0, 2**63 - 1)
        if seed in seeds:
            raise item.error(f"the seed {seed} is there twice.")
        seeds[seed] = None
    return tuple(seeds)


def _entries(value: Value, category: str = "") -> Iterator[tuple[str, str, Entry]]:
    """Each prompt's id if it has one, its category, and what it says."""
    if value.is_mapping and not category:
        for name, part in value.mapping().items():
            yield from _entries(part, name)
    elif value.is_list:
        for item in value.items():
            text = item.text()
            with item.blamed():
                request = Request(text)
            yield "", category, Entry(item.place, request)
    elif value.text() == SUITE:
        yield from ((p.id, category or p.category, Entry(f"{value.place} ({p.id})", p.plan)) for p in load_suite())
    else:
        yield from (("", category, entry) for entry in read_prompts(_file_beside(value, PROMPT_FILES)))


def _prompts(entries: Iterator[tuple[str, str, Entry]], most: int) -> tuple[Prompt, ...]:
    listed = list(islice(entries, min(most, MAX_PROMPTS) + 1))
    if not 0 < len(listed) <= min(most, MAX_PROMPTS):
        raise ValueError(f"A study takes from 1 to {MAX_PROMPTS:,} prompts, and {MAX_CLIPS:,} clips at most.")
    prompts: list[Prompt] = []
    places: dict[str, str] = {}
    for number, (prompt_id, category, entry) in enumerate(listed, 1):
        with errors_at(entry.place):
            plan = entry.item if isinstance(entry.item, Plan) else make_plan(entry.item, None)
            if (key := digest(substance(plan))) in places:
                raise ValueError(f"this repeats {places[key]}. For more clips of a prompt, add seeds.")
        places[key] = entry.place
        prompts.append(Prompt(prompt_id or f"prompt-{number}", category, plan))
    return tuple(prompts)
