"""The report's tables as plain text, for Markdown and HTML alike."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..evaluation.metrics import LOWER_IS_BETTER, TITLES
from ..evaluation.scores import Summary
from .bootstrap import CONFIDENCE, RESAMPLES
from .findings import OVERALL, Difference, Findings


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


def title_of(metric: str) -> str:
    return TITLES.get(metric, metric)


def shortfall(findings: Findings) -> str:
    """Empty if the study is complete."""
    missing = sum(cell.clip is None for cell in findings.cells)
    unscored = sum(bool(cell.problem) for cell in findings.cells) - missing
    if not missing and not unscored:
        return ""
    return (
        f"Incomplete. Clips: {len(findings.cells):,}; not rendered: {missing:,}; rendered but not fully scored: "
        f"{unscored:,}. The means may be over different prompts, so compare methods by their paired differences."
    )


def provenance(findings: Findings) -> list[str]:
    study = findings.study
    lines = [f"Prompts: {len(study.prompts):,}. Methods: {len(study.methods)}. Seeds: {len(study.seeds):,}."]
    machines = Counter(cell.clip["machine"] for cell in findings.cells if cell.clip)
    lines += [f"Rendered on {machine}: {count:,} clips." for machine, count in machines.items()]
    for name, samples, *models in findings.recipes:
        lines.append(", ".join([f"Scored by {name} on {samples} frames", *map(str, models)]) + ".")
    return lines


def main_tables(findings: Findings) -> Iterator[Table]:
    yield _overall(findings)
    if findings.differences:
        yield _differences(findings)
    if findings.study.published_in:
        yield _published(findings)


def category_tables(findings: Findings) -> Iterator[Table]:
    for category in findings.categories if findings.metrics else ():
        rows = [[method.name, *_means(findings, category, method.name)] for method in findings.study.methods]
        yield Table(category, "", ["Method", *_headings(findings)], rows)


def _headings(findings: Findings) -> list[str]:
    return [f"{title_of(metric)} {'↓' if metric in LOWER_IS_BETTER else '↑'}" for metric in findings.metrics]


def _means(findings: Findings, category: str, method: str) -> list[str]:
    return [_mean(findings.summaries[category, method, metric]) for metric in findings.metrics]


def _mean(summary: Summary) -> str:
    value = " ± ".join(f"{number:.4f}" for number in (summary.mean, summary.sd) if number is not None) or "–"
    return f"{value} (n {summary.n}" + (f", {summary.unscored} unscored)" if summary.unscored else ")")


def _overall(findings: Findings) -> Table:
    base, rows = findings.timings[findings.study.baseline].seconds, []
    for name, (clips, planned, seconds) in findings.timings.items():
        time = "–" if seconds is None else f"{seconds:.2f}" + (f" (× {seconds / base:.2f})" if base else "")
        rows.append([name, f"{clips} of {planned}", *_means(findings, OVERALL, name), time])
    note = "Mean ± standard deviation. Time is the median, from encoding the prompt to saving the clip."
    return Table("Overall", note, ["Method", "Clips", *_headings(findings), "Seconds per clip"], rows)


def _difference(difference: Difference) -> str:
    mean, low, high, _, pairs = difference
    interval = "" if low is None else f" [{low:+.4f}, {high:+.4f}]"
    return "–" if mean is None else f"{mean:+.4f}{interval} (n {pairs})"


def _differences(findings: Findings) -> Table:
    names = [name for name in findings.timings if name != findings.study.baseline]
    rows = [[name, *(_difference(findings.differences[name, metric]) for metric in findings.metrics)] for name in names]
    note = (
        f"Clips are paired by prompt and seed. In brackets is the {CONFIDENCE:.0%} interval from {RESAMPLES:,} "
        "bootstrap resamples of the prompts; it holds for these seeds."
    )
    return Table(f"Difference from {findings.study.baseline}", note, ["Method", *_headings(findings)], rows)


def _published(findings: Findings) -> Table:
    methods = [method for method in findings.study.methods if method.published]
    names = [name for name in (*TITLES, "seconds") if any(name in method.published for method in methods)]
    rows = [[m.name, *(f"{m.published[name]:g}" if name in m.published else "–" for name in names)] for m in methods]
    header = ["Method", *(TITLES.get(name, "Seconds per clip") for name in names)]
    return Table("Published figures, not measured here", findings.study.published_in, header, rows)
