"""The report's tables as plain text, for Markdown and HTML alike."""

from collections.abc import Iterator
from typing import NamedTuple

from ..evaluation.registry import METRICS, Metric, metric_for
from ..evaluation.scores import Summary
from .bootstrap import CONFIDENCE, RESAMPLES
from .findings import OVERALL, Difference, Findings


class Best(str):
    """A cell that holds its column's best value."""


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


def heading(metric: Metric) -> str:
    return f"{metric.title} {'↓' if metric.lower_is_better else '↑'}"


def main_tables(findings: Findings) -> Iterator[Table]:
    yield _overall(findings)
    if findings.differences:
        yield _differences(findings)
    if findings.study.published_in:
        yield _published(findings)


def category_tables(findings: Findings) -> Iterator[Table]:
    for category in findings.categories if findings.metrics else ():
        rows = [[name, *means] for name, means in _means(findings, category).items()]
        yield Table(category, "", ["Method", *map(heading, findings.metrics)], rows)


def _means(findings: Findings, category: str) -> dict[str, list[str]]:
    """By method, a cell for each metric."""
    rows: dict[str, list[str]] = {name: [] for name in findings.by_method}
    for metric in findings.metrics:
        column = {name: findings.summaries[category, name, metric.key] for name in rows}
        means = {summary.mean for summary in column.values() if summary.mean is not None}
        best = (min if metric.lower_is_better else max)(means) if len(means) > 1 else float("nan")
        for name, summary in column.items():
            rows[name].append(Best(_mean(summary)) if summary.mean == best else _mean(summary))
    return rows


def _mean(summary: Summary) -> str:
    value = " ± ".join(f"{number:.4f}" for number in (summary.mean, summary.sd) if number is not None) or "–"
    return f"{value} (n {summary.n}" + (f", {summary.unscored} unscored)" if summary.unscored else ")")


def _overall(findings: Findings) -> Table:
    base = timing.seconds if (timing := findings.timings.get(findings.study.baseline)) else None
    means, rows = _means(findings, OVERALL), []
    for name, (clips, planned, seconds) in findings.timings.items():
        idle = sum(bool(cell.why_idle) for cell in findings.by_method[name])
        time = "–" if seconds is None else f"{seconds:.2f}" + (f" (× {seconds / base:.2f})" if base else "")
        rows.append([name, *means[name], f"{clips} of {planned}" + f" (TPD idle on {idle})" * bool(idle), time])
    note = "Mean ± standard deviation, with the best in bold. Time is the median for one clip."
    return Table("Overall", note, ["Method", *map(heading, findings.metrics), "Clips", "Seconds per clip"], rows)


def _difference(difference: Difference) -> str:
    mean, low, high, _, pairs = difference
    interval = "" if low is None else f" [{low:+.4f}, {high:+.4f}]"
    return "–" if mean is None else f"{mean:+.4f}{interval} (n {pairs})"


def _differences(findings: Findings) -> Table:
    names = [name for name in findings.by_method if name != findings.study.baseline]
    rows = [[name, *(_difference(findings.differences[name, m.key]) for m in findings.metrics)] for name in names]
    note = (
        f"Clips are paired by prompt and seed. In brackets is the {CONFIDENCE:.0%} interval from {RESAMPLES:,} "
        "bootstrap resamples of the prompts; it holds for these seeds."
    )
    return Table(f"Difference from {findings.study.baseline}", note, ["Method", *map(heading, findings.metrics)], rows)


def _published(findings: Findings) -> Table:
    methods = [method for method in findings.study.methods if method.published]
    names = [name for name in (*METRICS, "seconds") if any(name in method.published for method in methods)]
    rows = [[m.name, *(f"{m.published[name]:g}" if name in m.published else "–" for name in names)] for m in methods]
    header = ["Method", *("Seconds per clip" if name == "seconds" else metric_for(name).title for name in names)]
    return Table("Published figures, not measured here", findings.study.published_in, header, rows)
