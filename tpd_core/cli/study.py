"""`tpd suite`, `tpd run`, `tpd report` and `tpd export`."""

import argparse
import re
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from ..evaluation.metrics import Metrics
from ..study.options import DEFAULT_SERVER, Choices, Run
from .evaluate import add_metric_options
from .options import AddCommand, Outcome, add_column_option, options_for, positive_number


def add_run_options(parser: argparse.ArgumentParser, default_output: str) -> None:
    parser.add_argument("--output", type=Path, metavar="FOLDER", help=f"default: {default_output}")
    parser.add_argument(
        "--server",
        dest="servers",
        action="extend",
        nargs="+",
        metavar="URL",
        help=f"ComfyUI, for a workflow; several share the work (default: {DEFAULT_SERVER})",
    )
    parser.add_argument("--prompts", type=Path, metavar="F", help="a prompt file, in place of the study's prompts")
    add_column_option(parser)
    parser.add_argument("--dry-run", action="store_true", help="check everything and count the work, then stop")
    parser.add_argument(
        "--patience", type=positive_number, metavar="S", help=f"seconds to wait for a lost server ({Run.patience})"
    )


def study_choices(args: argparse.Namespace, **changes: object) -> Choices:
    columns = {"columns": dict(args.columns)} if args.columns else {}
    return Choices(prompt_file=args.prompts, changes=changes | columns, has_server=bool(args.servers))


def add_to(command: AddCommand) -> None:
    suite = command("suite", "list the bundled prompts", _suite)
    suite.add_argument("--category", metavar="C", help="only this one, such as entry")

    run = command("run", "render, score and report a study; run it again to resume", _run)
    run.add_argument("study", metavar="STUDY", help="a study file, or a bundled one: miniature or paper")
    add_run_options(run, "the study's name, and -results")
    part = run.add_argument_group("part of the work")
    part.add_argument(
        "--shard", type=_shard, metavar="I/N", help="part I of N, from 1/N to N/N; I alone keeps the last N"
    )
    part.add_argument("--only", action="append", metavar="METHOD", help="this method; may be given again")
    part.add_argument("--limit", type=positive_number, metavar="N", help="N prompts, spread evenly")
    part.add_argument("--no-render", dest="render", action="store_false", help="score the clips that are there")
    scoring = part.add_mutually_exclusive_group()
    scoring.add_argument("--no-score", dest="score", action="store_false", help="leave the scoring for later")
    scoring.add_argument("--rescore", action="store_true", help="also score the clips that have scores")
    run.add_argument("--jobs", type=positive_number, metavar="N", help=f"clips to score at a time ({Run.jobs})")
    add_metric_options(run)

    report = command("report", "write a study's tables as CSV, Markdown and HTML", _report)
    report.add_argument("folder", type=Path, metavar="FOLDER", help="what `tpd run` wrote")

    export = command("export", "copy a study's clips under the names that a benchmark's scorer reads", _export)
    export.add_argument("folder", type=Path, metavar="FOLDER", help="what `tpd run` wrote")
    export.add_argument(
        "--names", required=True, help="storyeval, tc-bench, t2v-compbench, or a pattern such as {id}-{seed}.mp4"
    )
    export.add_argument("--to", type=Path, metavar="FOLDER", help="a new folder (default: export, in the study's)")
    export.add_argument("--only", action="append", default=[], metavar="METHOD", help="may be given again")


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*)(?:/([1-9]\d*))?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 1/4")
    return int(match[1]), int(match[2] or 0)


def _suite(args: argparse.Namespace) -> Outcome:
    from ..study.model import prompt_records
    from ..study.suite import load_suite

    prompts = load_suite(args.category)
    return Outcome(prompt_records(prompts), "\n".join(f"{prompt.id}\t{prompt.plan.prompt}" for prompt in prompts))


def _run(args: argparse.Namespace) -> Outcome:
    from ..study.coverage import Gaps
    from ..study.reading import read_study, validate_metrics
    from ..study.report import write_report
    from ..study.runner import run_study

    run = Run(**{"output": Path(f"{Path(args.study).stem}-results"), **options_for(Run, args)})
    source, given = read_study(args.study, replace(study_choices(args), output=run.output)), options_for(Metrics, args)
    metrics = replace(source.metrics, **given)
    validate_metrics(metrics, given)
    with redirect_stdout(sys.stderr):  # libraries print notices
        counts = run_study(source._replace(metrics=metrics), run)
    summary = {"folder": str(run.output), **counts}
    if run.dry_run:
        return Outcome(summary, "The checks passed. Nothing was rendered.")
    gaps = Gaps(*(counts[name] for name in Gaps._fields))
    has_failed = bool((run.render and gaps.not_rendered) or (run.score and gaps.unscored))
    lines = [f"Rendered {counts['rendered']:,} clips and scored {counts['scored']:,}, in {run.output}."]
    if run.score and args.shard is None:
        report = write_report(run.output).summary
        summary |= {name: report[name] for name in ("finding", "page")}
        lines += [report["finding"], f"The report: {report['page']}"]
    else:
        lines.append("`tpd report` on that folder writes the tables.")
    lines += ["Run this again to retry what is missing."] * has_failed
    return Outcome(summary, "\n".join([*lines, gaps.describe()]), int(has_failed))


def _report(args: argparse.Namespace) -> Outcome:
    from ..study.report import write_report

    summary, text = write_report(args.folder)
    print(f"The clips side by side, with every table: {summary['page']}", file=sys.stderr)
    return Outcome(summary, text)


def _export(args: argparse.Namespace) -> Outcome:
    from ..study.export import export

    target = args.to or args.folder / "export"
    files = export(args.folder, args.names, target, args.only)
    rows = [
        {"file": str(path), "method": job.method.name, "id": job.prompt.id, "seed": job.seed}
        for path, job in files.items()
    ]
    folders = dict.fromkeys(f"  {path.parent}" for path in files)
    return Outcome(rows, "\n".join([f"Copied {len(files):,} clips to:", *folders]))
