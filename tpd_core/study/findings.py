"""What a study's results come to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median
from typing import NamedTuple

from ..evaluation.metrics import TITLES
from ..evaluation.scores import Summary, summarise
from .bootstrap import mean_intervals
from .model import Job, Study
from .results import Recipe, Record, Results

OVERALL = ""


class Cell(NamedTuple):
    job: Job
    clip: Record | None
    values: Mapping[str, float | None]
    """None is unscored. A value that does not apply to the prompt is left out."""
    problem: str


class Difference(NamedTuple):
    mean: float | None
    low: float | None
    high: float | None
    prompts: int
    pairs: int


class Timing(NamedTuple):
    clips: int
    planned: int
    seconds: float | None
    """The median, since a server's first clip of a model also loads it."""


@dataclass(frozen=True)
class Findings:
    study: Study
    rows: Sequence[Sequence[Cell]]
    metrics: Sequence[str]
    recipes: Sequence[Recipe]

    @classmethod
    def gather(cls, results: Results) -> "Findings":
        study = results.read_study()
        scores = {
            evaluator: {job.key: results.values(job, recipe) for row in study.rows for job in row}
            for evaluator, recipe in results.recipes.items()
        }
        seen = {evaluator: {name for v in found.values() for name in v or ()} for evaluator, found in scores.items()}

        def cell(job: Job) -> Cell:
            values: dict[str, float | None] = {}
            for evaluator, names in seen.items():
                found = scores[evaluator][job.key]
                values |= dict.fromkeys(names) if found is None else found
            if (clip := results.clips.get(job.key)) is None:
                return Cell(job, clip, values, results.errors.get(job.key, "Not rendered."))
            absent = [name for name in study.metrics if name not in scores or scores[name][job.key] is None]
            return Cell(job, clip, values, f"Not scored by {', '.join(absent)}." if absent else "")

        names = set().union(*seen.values())
        metrics = [*(name for name in TITLES if name in names), *sorted(names - TITLES.keys())]
        return cls(study, [list(map(cell, row)) for row in study.rows], metrics, list(results.recipes.values()))

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row]

    @cached_property
    def categories(self) -> list[str]:
        return [name for name in dict.fromkeys(prompt.category for prompt in self.study.prompts) if name]

    @cached_property
    def summaries(self) -> dict[tuple[str, str, str], Summary]:
        """By category, method and metric."""
        groups = defaultdict(list)
        for job, _, values, _ in self.cells:
            for category in {OVERALL, job.prompt.category}:
                groups[category, job.method.name].append(values)
        return {
            (category, method.name, metric): summarise(v[metric] for v in groups[category, method.name] if metric in v)
            for category in (OVERALL, *self.categories)
            for method in self.study.methods
            for metric in self.metrics
        }

    @cached_property
    def differences(self) -> dict[tuple[str, str], Difference]:
        """By method and metric: its value less the baseline's, on the same prompt and seed.

        A prompt's clips are not independent, so its seeds are averaged first and the bootstrap draws prompts.
        """
        names = [method.name for method in self.study.methods]
        baseline = names.index(self.study.baseline)
        pairs: dict[tuple[str, str], dict[str, list[float]]] = {
            (name, metric): defaultdict(list) for name in names if name != names[baseline] for metric in self.metrics
        }
        for row in self.rows:
            for job, _, values, _ in (*row[:baseline], *row[baseline + 1 :]):
                for metric, value in values.items():
                    if value is not None and (base := row[baseline].values.get(metric)) is not None:
                        pairs[job.method.name, metric][job.prompt.id].append(value - base)
        samples = {key: list(map(fmean, by_prompt.values())) for key, by_prompt in pairs.items()}
        intervals = mean_intervals(samples)
        differences = {}
        for key, sample in samples.items():
            low, high = intervals.get(key, (None, None))
            count = sum(map(len, pairs[key].values()))
            differences[key] = Difference(fmean(sample) if sample else None, low, high, len(sample), count)
        return differences

    @cached_property
    def timings(self) -> dict[str, Timing]:
        timings = {}
        for column, method in enumerate(self.study.methods):
            seconds = [clip["seconds"] for row in self.rows if (clip := row[column].clip)]
            timings[method.name] = Timing(len(seconds), len(self.rows), median(seconds) if seconds else None)
        return timings
