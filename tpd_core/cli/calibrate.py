"""`tpd calibrate`."""

import argparse
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..endpoints import BUILT_IN, NO_LLM, load_endpoint
from ..pipelines.sampling import Sampling
from ..study.files import bundled_workflow
from ..study.options import Run
from .options import AddCommand, Outcome, add_sampling_options, options_for, positive_number, seed_number
from .study import add_run_options, study_choices

if TYPE_CHECKING:
    from ..study.reading import StudyFile

PROMPTS = 12


def add_to(command: AddCommand) -> None:
    parser = command("calibrate", "find the strength that suits a model; run it again to resume", _calibrate)
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("--pipeline", metavar="NAME", help="a Hugging Face name, a folder, or miniature")
    model.add_argument("--workflow", metavar="F", help="an API workflow with a TPD node, or a bundled one's name")
    add_run_options(parser, "calibration-results")
    parser.add_argument(
        "--strengths", nargs="+", type=float, metavar="S", help="those to try (default: 0.25 0.5 1 2 4)"
    )
    parser.add_argument(
        "--limit", type=positive_number, default=PROMPTS, metavar="N", help="prompts to use (default: %(default)s)"
    )
    parser.add_argument(
        "--seeds", nargs="+", type=seed_number, metavar="S", help="each prompt is rendered with each (default: 0)"
    )
    parser.add_argument(
        "--judge",
        metavar="ENDPOINT",
        help=f"a name in endpoints.ini, or {NO_LLM} (default: {BUILT_IN}, if it has a key)",
    )
    parser.add_argument("--judge-model", metavar="M", help="default: the endpoint's own; gpt-4o for openai")
    parser.add_argument("--clip-model", metavar="M", help="for the keyless scores (default: SigLIP base, 0.8 GB)")
    sampling = add_sampling_options(parser)
    sampling.add_argument("--frames", type=positive_number, metavar="N")
    sampling.add_argument("--fps", type=float)


def _calibrate(args: argparse.Namespace) -> Outcome:
    from ..study.coverage import Gaps
    from ..study.progress import say
    from ..study.report import write_report
    from ..study.runner import run_study

    source = _with_scorers(_with_fitting_prompts(_read(args), args), args)
    run = Run(**{"output": Path("calibration-results"), **options_for(Run, args)})
    say(_cost(source, args.limit))
    with redirect_stdout(sys.stderr):  # libraries print notices
        counts = run_study(source, run)
    if run.dry_run:
        return Outcome(counts, "The checks passed. Nothing was rendered.")
    report, gaps = write_report(run.output).summary, Gaps(*(counts[name] for name in Gaps._fields))
    advice = report["advice"]
    rows = (
        "{strength:>8g}  {event_came:>10.2f}  {picture_kept:>12.2f}  {clean_event:>11.2f}".format(**row)
        for row in advice["strengths"]
    )
    lines = [
        *("Strength  Event came  Picture kept  Clean event", *rows, "", report["finding"]),
        f"Scored by {advice['scored_by']}. Look at the clips before you trust it: {report['page']}",
        gaps.describe(),
    ]
    summary = {**advice, "finding": report["finding"], "page": report["page"], **counts}
    return Outcome(summary, "\n".join(lines), int(not gaps.is_complete))


def _read(args: argparse.Namespace) -> "StudyFile":
    from ..study.reading import read_study

    methods = args.strengths and {"CFG": {"strength": 0}, "TPD": {"strength": args.strengths}}
    given = {"pipeline": args.pipeline, "workflow": args.workflow, "seeds": args.seeds, "methods": methods}
    given["sampling"] = options_for(Sampling, args)
    choices = study_choices(args, **{name: value for name, value in given.items() if value})
    if args.workflow and not bundled_workflow(args.workflow):
        choices = replace(choices, workflow_file=Path(args.workflow))
    return read_study("calibration", choices)


def _with_fitting_prompts(source: "StudyFile", args: argparse.Namespace) -> "StudyFile":
    """The suite does not fit the miniature, or a picture that it never saw."""
    from ..study.headline import FEWEST_PROMPTS
    from ..study.reading import read_study

    classes = {node["class_type"] for node in source.study.methods[0].graph.values()}
    if not args.prompts and (args.pipeline == "miniature" or "TPDLoadMiniature" in classes):
        source = source._replace(study=replace(source.study, prompts=read_study("miniature").study.prompts))
    elif not args.prompts and "LoadImage" in classes:
        raise ValueError("This workflow starts from a picture. Give --prompts that fit it, or that have images.")
    with_events = sum(bool(prompt.plan.events) for prompt in source.study.prompts_within(args.limit))
    if with_events < FEWEST_PROMPTS:
        raise ValueError(f"Calibrating takes {FEWEST_PROMPTS} prompts with an event, and there are {with_events}.")
    return source


def _with_scorers(source: "StudyFile", args: argparse.Namespace) -> "StudyFile":
    judge = args.judge or (BUILT_IN if args.judge_model or load_endpoint(BUILT_IN).key else NO_LLM)
    metrics = replace(source.metrics, clip_model=args.clip_model or source.metrics.clip_model)
    if judge != NO_LLM:
        metrics = replace(metrics, metrics=(*metrics.metrics, "judge"), judge=judge, judge_model=args.judge_model or "")
    return source._replace(metrics=metrics)


def _cost(source: "StudyFile", limit: int) -> str:
    study, metrics = source.study, source.metrics
    prompts, seeds = len(study.prompts_within(limit)), len(study.seeds)
    judge = f"The judge {metrics.judge!r} sees every clip; --judge {NO_LLM} leaves it out."
    return (
        f"This takes {prompts * seeds * len(study.methods):,} clips, each about as slow as a plain one: {prompts} "
        f"prompts, {seeds} seed{'s' * (seeds > 1)}, and {len(study.methods) - 1} strengths beside plain sampling. "
        f"{judge if 'judge' in metrics.metrics else 'No judge is asked.'}"
    )
