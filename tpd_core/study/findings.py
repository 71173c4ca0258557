"""What a study's results come to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median
from typing import NamedTuple

from ..evaluation.registry import METRICS, SCORERS, Metric, metric_for
from ..evaluation.scores import Summary, summarise
from .bootstrap import mean_intervals
from .coverage import Cell, Gaps, cell_for
from .model import Study
from .records import RecipeRecord
from .results import Results, read_manifest

OVERALL = ""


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
    """For each prompt and seed, the methods that the report covers."""
    recipes: Sequence[RecipeRecord]

    @classmethod
    def gather(cls, results: Results) -> "Findings":
        """Of all that the last run asked for, and whatever else was tried before."""
        study = read_manifest(results.folder)
        asked = {job.key for row in study.part(results.last_run.limit, results.last_run.only) for job in row}
        covered = asked | results.clips.keys() | results.errors.keys()
        rows = ([cell_for(job, results, study.metrics) for job in row if job.key in covered] for row in study.rows)
        findings = cls(study, [row for row in rows if row], list(results.recipes.values()))
        findings._mark_missing_values()
        return findings

    def _mark_missing_values(self) -> None:
        """A clip that a scorer has not seen lacks the values which that scorer gave the other clips of its prompt."""
        given: dict[tuple[object, int], set[str]] = defaultdict(set)
        for cell in self.cells:
            for score in cell.scores:
                given[score.recipe[0], len(cell.job.prompt.plan.events)].update(score.values)
        for cell in self.cells:
            for name in cell.missing_scorers:
                cell.values.update(dict.fromkeys(given[name, len(cell.job.prompt.plan.events)]))

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row]

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps.among(self.cells)

    @cached_property
    def by_method(self) -> dict[str, list[Cell]]:
        groups: dict[str, list[Cell]] = {method.name: [] for method in self.study.methods}
        for cell in self.cells:
            groups[cell.job.method.name].append(cell)
        return {name: cells for name, cells in groups.items() if cells}

    @cached_property
    def metrics(self) -> list[Metric]:
        keys = {key for cell in self.cells for key in cell.values}
        return [metric_for(key) for key in (*METRICS, *sorted(keys - METRICS.keys())) if key in keys]

    @cached_property
    def compared_metrics(self) -> list[Metric]:
        """Those in which some method can be compared with the baseline, the most telling first."""
        compared = {key for (_, key), difference in self.differences.items() if difference.pairs}
        leads = [scorer.metrics[0] for scorer in sorted(SCORERS.values(), key=lambda scorer: not scorer.sees_events)]
        return [metric for metric in dict.fromkeys([*leads, *self.metrics]) if metric.key in compared]

    @cached_property
    def categories(self) -> list[str]:
        return [name for name in dict.fromkeys(row[0].job.prompt.category for row in self.rows) if name]

    @cached_property
    def summaries(self) -> dict[tuple[str, str, str], Summary]:
        """By category, method and metric."""
        groups = defaultdict(list)
        for cell in self.cells:
            for category in {OVERALL, cell.job.prompt.category}:
                groups[category, cell.job.method.name].append(cell.values)
        return {
            (category, method, key): summarise(values[key] for values in groups[category, method] if key in values)
            for category in (OVERALL, *self.categories)
            for method in self.by_method
            for key, *_ in self.metrics
        }

    @cached_property
    def differences(self) -> dict[tuple[str, str], Difference]:
        """By method and metric: its value less the baseline's, on the same prompt and seed.

        A prompt's clips are not independent, so its seeds are averaged first and the bootstrap draws prompts.
        A clip on which TPD was idle says nothing about TPD, and is left out.
        """
        baseline = self.study.baseline
        others = [name for name in self.by_method if name != baseline and baseline in self.by_method]
        pairs: dict[tuple[str, str], dict[str, list[float]]] = {
            (name, metric.key): defaultdict(list) for name in others for metric in self.metrics
        }
        for row in self.rows:
            values = {cell.job.method.name: cell.values for cell in row if not cell.why_idle}
            base_values = values.pop(baseline, {})
            for name, own in values.items():
                for key, value in own.items():
                    if value is not None and (base := base_values.get(key)) is not None:
                        pairs[name, key][row[0].job.prompt.key].append(value - base)
        samples = {key: list(map(fmean, by_prompt.values())) for key, by_prompt in pairs.items()}
        intervals = mean_intervals(samples)
        differences = {}
        for place, sample in samples.items():
            low, high = intervals.get(place, (None, None))
            count = sum(map(len, pairs[place].values()))
            differences[place] = Difference(fmean(sample) if sample else None, low, high, len(sample), count)
        return differences

    @cached_property
    def timings(self) -> dict[str, Timing]:
        timings = {}
        for name, cells in self.by_method.items():
            seconds = [cell.clip.seconds for cell in cells if cell.clip]
            timings[name] = Timing(len(seconds), len(cells), median(seconds) if seconds else None)
        return timings
