"""Writes a study's report as CSV, Markdown and HTML. Users' text stays text in each."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..evaluation.scores import Summary
from . import tables
from .findings import Difference, Findings, Timing
from .results import Results

CLIPS_PER_PAGE = 400


class Report(NamedTuple):
    summary: dict[str, Any]
    text: str
    """The main tables, as Markdown."""


def write_report(folder: Path) -> Report:
    findings = Findings.gather(Results(folder))
    target = folder / "report"
    target.mkdir(exist_ok=True)
    for old in target.glob("clips-*.html"):
        old.unlink()
    records = _records(findings)
    for name, (header, rows) in {**records, "clips": _clip_records(findings)}.items():
        _write_csv(target / f"{name}.csv", header, rows)
    main, by_category = list(tables.main_tables(findings)), list(tables.category_tables(findings))
    shortfall, provenance = tables.shortfall(findings), tables.provenance(findings)
    opening = [f"# {_escape(findings.study.title)}", *filter(None, [shortfall and f"**{shortfall}**"])]
    text = "\n\n".join([*opening, "\n".join(f"- {_escape(line)}" for line in provenance), *map(_markdown, main)])
    with _create(target / "report.md") as file:
        print(text, *map(_markdown, by_category), sep="\n\n", file=file)
    _write_pages(target, findings, main=main, by_category=by_category, shortfall=shortfall, provenance=provenance)
    summary = {"page": str(target / "index.html"), "complete": not shortfall, "baseline": findings.study.baseline}
    summary |= {name: [dict(zip(header, row, strict=True)) for row in rows] for name, (header, rows) in records.items()}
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
    header = ("id", "category", "prompt", "gamma", "seed", "method", *findings.metrics, "seconds", "file", "problem")
    return header, (
        (
            *(job.prompt.id, job.prompt.category, job.prompt.plan.prompt, job.prompt.plan.gamma),
            *(job.seed, job.method.name, *map(values.get, findings.metrics)),
            *((clip["seconds"], f"clips/{clip['file']}") if clip else (None, None)),
            problem,
        )
        for job, clip, values, problem in findings.cells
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


def _markdown(table: tables.Table) -> str:
    rows = [list(map(_escape, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    grid = "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
    return "\n\n".join(filter(None, [f"## {_escape(table.title)}", _escape(table.note), grid]))


def _write_pages(target: Path, findings: Findings, **parts: object) -> None:
    """The first page holds the tables. A browser cannot hold thousands of videos, so the clips go on over more."""
    loader = FileSystemLoader(Path(__file__).parent)
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template, step = jinja.get_template("report.html"), max(1, CLIPS_PER_PAGE // len(findings.study.methods))
    chunks = [findings.rows[start : start + step] for start in range(0, len(findings.rows), step)]
    pages = ["index.html", *(f"clips-{number}.html" for number in range(2, len(chunks) + 1))]
    titles = {metric: tables.title_of(metric) for metric in findings.metrics}
    for number, rows in enumerate(chunks):
        with _create(target / pages[number]) as file:
            file.write(
                template.render(study=findings.study, rows=rows, pages=pages, page=number, titles=titles, **parts)
            )
