"""Writes a study's report as CSV, Markdown and HTML. Users' text stays text in each."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..evaluation.scores import Summary
from . import headline, tables
from .advice import Advice, advise
from .findings import Difference, Findings, Timing
from .plots import difference_plot, strength_plot
from .results import Results

CLIPS_PER_PAGE = 400


class Report(NamedTuple):
    summary: dict[str, Any]
    text: str
    """The main tables, as Markdown."""


class _Parts(NamedTuple):
    """What the page and the Markdown both show."""

    finding: str
    advice: Advice | None
    scope: str
    warnings: list[str]
    makers: list[str]
    main: list[tables.Table]
    by_category: list[tables.Table]


def write_report(folder: Path) -> Report:
    """Into `report`, within the folder that a run wrote."""
    findings = Findings.gather(Results(folder))
    target = folder / "report"
    target.mkdir(exist_ok=True)
    for old in target.glob("clips-*.html"):
        old.unlink()
    records = _records(findings)
    for name, (header, rows) in {**records, "clips": _clip_records(findings)}.items():
        _write_csv(target / f"{name}.csv", header, rows)
    advice = advise(findings) if findings.study.find_strength else None
    parts = _Parts(
        finding=advice.text if advice else headline.finding(findings),
        advice=advice,
        scope=headline.scope(findings),
        warnings=headline.warnings(findings),
        makers=headline.makers(findings),
        main=list(tables.main_tables(findings)),
        by_category=list(tables.category_tables(findings)),
    )
    text = _main_markdown(findings, parts)
    with _create(target / "report.md") as file:
        print(text, *map(_markdown, parts.by_category), sep="\n\n", file=file)
    _write_pages(target, findings, parts)
    summary = {"page": str(target / "index.html"), "finding": parts.finding, "complete": findings.gaps.is_complete}
    summary |= findings.gaps._asdict()
    summary |= {"warnings": parts.warnings, "made_by": parts.makers, "baseline": findings.study.baseline}
    summary |= {name: [dict(zip(header, row, strict=True)) for row in rows] for name, (header, rows) in records.items()}
    if advice:
        strengths = [{"strength": strength, **outcome._asdict()} for strength, outcome in advice.outcomes.items()]
        summary["advice"] = {"strength": advice.strength, "scored_by": advice.scored_by, "strengths": strengths}
    return Report(summary, text)


Records = tuple[Sequence[str], Iterable[Sequence[object]]]


def _records(findings: Findings) -> dict[str, Records]:
    means = [(*key, *summary) for key, summary in findings.summaries.items()]
    differences = [(*key, *difference) for key, difference in findings.differences.items()]
    return {
        "overall": (("method", "metric", *Summary._fields), [row[1:] for row in means if not row[0]]),
        "categories": (("category", "method", "metric", *Summary._fields), [row for row in means if row[0]]),
        "differences": (("method", "metric", *Difference._fields), differences),
        "times": (("method", *Timing._fields), [(name, *timing) for name, timing in findings.timings.items()]),
    }


def _clip_records(findings: Findings) -> Records:
    keys = [metric.key for metric in findings.metrics]
    header = ("id", "category", "prompt", "gamma", "seed", "method", *keys, "seconds", "file", "problem")
    return (*header, "tpd_idle", "blank", "pack_version"), (
        (
            *(job.prompt.id, job.prompt.category, job.prompt.plan.prompt, job.prompt.plan.gamma),
            *(job.seed, job.method.name, *map(cell.values.get, keys)),
            *((clip.seconds, f"clips/{clip.file}") if clip else (None, None)),
            *(cell.problem, cell.why_idle, cell.is_blank, clip and clip.pack_version),
        )
        for cell in findings.cells
        for job, clip in [cell[:2]]
    )


def _create(path: Path, encoding: str = "utf-8") -> Any:
    path.unlink(missing_ok=True)  # a link in a folder from elsewhere is replaced, not followed
    return path.open("x", encoding=encoding, errors="replace", newline="")


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def as_text(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    with _create(path, "utf-8-sig") as file:  # Excel needs the mark to read UTF-8
        csv.writer(file).writerows(map(as_text, row) for row in (header, *rows))


def _escape(text: str) -> str:
    # A bracket can start a link only before another bracket, so intervals stay easy to read.
    return re.sub(r"[\\`*_<>|#&~$@]|\](?=[(\[:])|:(?=//)", r"\\\g<0>", re.sub(r"[\s\0-\x1f\x7f-\x9f]+", " ", text))


def _main_markdown(findings: Findings, parts: _Parts) -> str:
    def listed(title: str, lines: Iterable[str]) -> str:
        return f"## {title}\n\n" + "\n".join(f"- {_escape(line)}" for line in lines)

    opening = [f"# {_escape(findings.study.title)}", f"**{_escape(parts.finding)}**", _escape(parts.scope)]
    warnings = (f"> {_escape(warning)}" for warning in parts.warnings)
    meanings = listed("What the metrics mean", (f"{metric.title}: {metric.meaning}" for metric in findings.metrics))
    closing = [meanings, listed("What made these results", parts.makers)]
    return "\n\n".join([*opening, *warnings, *map(_markdown, parts.main), *closing])


def _markdown(table: tables.Table) -> str:
    def cell(text: str) -> str:
        return f"**{_escape(text)}**" if isinstance(text, tables.Best) else _escape(text)

    rows = [list(map(cell, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    grid = "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
    return "\n\n".join(filter(None, [f"## {_escape(table.title)}", _escape(table.note), grid]))


def _write_pages(target: Path, findings: Findings, parts: _Parts) -> None:
    """The first page holds the tables. A browser cannot hold thousands of videos, so the clips go on over more."""
    loader = FileSystemLoader(Path(__file__).parent / "page")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.tests["best"] = lambda text: isinstance(text, tables.Best)
    template, step = jinja.get_template("report.html"), max(1, CLIPS_PER_PAGE // len(findings.study.methods))
    chunks = [findings.rows[start : start + step] for start in range(0, len(findings.rows) or 1, step)]
    pages = ["index.html", *(f"clips-{number}.html" for number in range(2, len(chunks) + 1))]
    plots = [difference_plot(findings, metric) for metric in findings.compared_metrics]
    shared = {"study": findings.study, "metrics": findings.metrics, "plots": plots, "pages": pages, **parts._asdict()}
    shared["sweep"] = parts.advice and parts.advice.outcomes and strength_plot(parts.advice)
    for number, rows in enumerate(chunks):
        with _create(target / pages[number]) as file:
            file.write(template.render(rows=rows, page=number, **shared))
