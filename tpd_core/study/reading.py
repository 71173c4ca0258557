"""Reads a study file. Every mistake that shows without a server is found here, with its line."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..checks import errors_at, require_choice
from ..evaluation.metrics import Metrics
from .document import Document
from .methods import read_methods
from .model import Method, Prompt, Study
from .options import Choices
from .prompts import study_prompts
from .schema import StudySection, Versioned
from .workflow import start_image_node

MAX_CLIPS = 1_000_000
BUNDLED_STUDIES = Path(__file__).parent / "bundled"


class StudyFile(NamedTuple):
    study: Study
    metrics: Metrics
    places: dict[str, str]
    """Where each method is defined."""


def read_study(name: str, choices: Choices = Choices()) -> StudyFile:
    """`name` is a file or a bundled study."""
    bundled = {path.stem: path for path in sorted(BUNDLED_STUDIES.glob("*.yaml"))}
    path = bundled.get(name, Path(name))
    if not path.is_file():
        raise ValueError(f"{name} is neither a study file nor a bundled study ({', '.join(bundled)}).")
    document = Document(path, choices.changes)
    document.validate(Versioned)
    top = document.validate(StudySection)
    methods, places = read_methods(document, top, choices)
    baseline = top.baseline or methods[0].name
    with document.at("baseline"):
        require_choice("baseline", baseline, tuple(places))
    scoring = top.scoring.given()  # type: ignore[attr-defined]
    metrics = Metrics(**scoring)
    with document.at("scoring"):
        validate_metrics(metrics, scoring)
    prompts = study_prompts(document, top, choices.prompt_file, MAX_CLIPS // (len(top.seeds) * len(methods)))
    _require_start_images(methods, prompts, places)
    title = top.title or path.stem
    if top.find_strength:
        with document.at("find_strength"):
            _require_sweep(methods, metrics)
    seeds = tuple(top.seeds)
    study = Study(title, prompts, methods, seeds, baseline, metrics.metrics, top.published_in, top.find_strength)
    return StudyFile(study, metrics, places)


def _require_sweep(methods: Sequence[Method], metrics: Metrics) -> None:
    strengths = {method.strength for method in methods}
    if len(strengths) < max(2, len(methods)) or 0 not in strengths:
        raise ValueError("finding a strength takes one method without TPD, and others that each have their own.")
    if not {"signs", "judge"} & set(metrics.metrics):
        raise ValueError("finding a strength takes signs or judge among the metrics.")


def _require_start_images(methods: Sequence[Method], prompts: Sequence[Prompt], places: Mapping[str, str]) -> None:
    """A workflow must have a place for them. A pipeline is checked with its model's files."""
    if any(prompt.image for prompt in prompts):
        for method in (method for method in methods if method.graph):
            with errors_at(places[method.name]):
                start_image_node(method.graph)


def validate_metrics(metrics: Metrics, given: Collection[str]) -> None:
    """`given` names the fields that the user set."""
    if not metrics.metrics:
        raise ValueError("The list of metrics is empty. To leave the scoring for later, use --no-score.")
    if {"judge", "judge_model"} & set(given) and "judge" not in metrics.metrics:
        raise ValueError("A judge is named but not asked; add judge to the metrics.")
