"""Reads a study file. Every mistake that shows without a server is found here, with its line."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ..checks import require_choice
from ..evaluation.metrics import Metrics
from .document import Document
from .methods import read_methods
from .model import Study
from .prompts import study_prompts
from .schema import StudySection, Versioned

MAX_CLIPS = 1_000_000
BUNDLED_STUDIES = Path(__file__).parent / "bundled"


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
    document = Document(path)
    document.validate(Versioned)
    top = document.validate(StudySection)
    methods, places = read_methods(document, top)
    baseline = top.baseline or methods[0].name
    with document.at("baseline"):
        require_choice("baseline", baseline, tuple(places))
    scoring = top.scoring.given()  # type: ignore[attr-defined]
    metrics = Metrics(**scoring)
    with document.at("scoring"):
        validate_metrics(metrics, scoring)
    prompts = study_prompts(document, top, prompt_file, MAX_CLIPS // (len(top.seeds) * len(methods)))
    title = top.title or path.stem
    study = Study(title, prompts, methods, tuple(top.seeds), baseline, metrics.metrics, top.published_in)
    return StudyFile(study, metrics, places)


def validate_metrics(metrics: Metrics, given: Collection[str]) -> None:
    """`given` names the fields that the user set."""
    if not metrics.metrics:
        raise ValueError("The list of metrics is empty. To leave the scoring for later, use --no-score.")
    if {"judge", "judge_model"} & set(given) and "judge" not in metrics.metrics:
        raise ValueError("A judge is named but not asked; add judge to the metrics.")
