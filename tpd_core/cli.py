"""The `tpd` command. Results go to stdout and progress to stderr. Each command imports only what it needs."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

from .guidance.settings import BOUNDS, METHODS, SCHEDULES, Settings
from .llm import LLMError
from .plan.decompose import Request, decompose

Report = tuple[Any, str]
"""A command's result as a JSON value and as text."""


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**63:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^63 - 1")
    return int(text)


def _add_plan_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--llm", metavar="ENDPOINT", help="openai, or a name in endpoints.ini (default: no LLM)")
    parser.add_argument("--llm-model", metavar="M", help="default: the endpoint's own; gpt-4o for openai")
    by_hand = parser.add_argument_group("parts of one prompt's plan, set by hand")
    by_hand.add_argument("--early", help="the scene without its event")
    by_hand.add_argument("--event", help="the event; several are separated by |")
    by_hand.add_argument("--gamma", type=float, help="where in the clip the event starts, 0 to 1")
    by_hand.add_argument("--rho-early", type=float, help="how strongly a model favours the scene, 0 to 1")
    by_hand.add_argument("--rho-late", type=float, help="how strongly it favours the event, 0 to 1")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tpd", description="Temporal Prior Decoupling for video models.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, run: Any) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.add_argument("--json", action="store_true", help="print one JSON value")
        added.set_defaults(run=run)
        return added

    demo = command("demo", "compare CFG with TPD on the miniature", _demo)
    demo.add_argument("--clips", type=_count, default=48, metavar="N", help="for each method (default: 48)")
    demo.add_argument("--seed", type=_seed, default=0, metavar="S", help="clip i has seed S + i (default: 0)")
    demo.add_argument(
        "--output", type=Path, default=Path("tpd-demo.gif"), help="a .gif or .webp (default: %(default)s)"
    )

    plans = command("decompose", "split prompts into a scene and its events", _decompose)
    source = plans.add_mutually_exclusive_group(required=True)
    source.add_argument("prompt", nargs="?")
    source.add_argument("--file", type=Path, metavar="F", help="prompts as .txt, .csv, .tsv, .jsonl or .json")
    plans.add_argument("--triples", type=Path, metavar="T", help="a line of gamma, rho_early, rho_late for each prompt")
    plans.add_argument("--jobs", type=_count, default=8, metavar="N", help="LLM calls at a time (default: 8)")
    _add_plan_options(plans)

    clip = command("generate", "render one clip through a diffusers pipeline", _generate)
    clip.add_argument("prompt")
    clip.add_argument("--pipeline", required=True, metavar="NAME", help="a Hugging Face name or a folder")
    clip.add_argument("--output", type=Path, help="a new .mp4 file (default: tpd-1.mp4, tpd-2.mp4, ...)")
    clip.add_argument("--negative", default="", help="the negative prompt")
    clip.add_argument("--seed", type=_seed, default=0)
    own = clip.add_argument_group("sampling (default: the pipeline's own)")
    for name in ("width", "height", "frames", "steps"):
        own.add_argument(f"--{name}", type=_count, metavar="N")
    own.add_argument("--cfg", type=float)
    guidance = clip.add_argument_group("TPD")
    guidance.add_argument("--strength", type=float, default=1.0, help="0 is off (default: 1)")
    for name, choices in (("schedule", SCHEDULES), ("method", METHODS), ("bound", BOUNDS)):
        guidance.add_argument(
            f"--{name}", choices=choices, default=getattr(Settings, name), help="default: %(default)s"
        )
    guidance.add_argument("--alpha0", type=float, help="default: automatic")
    _add_plan_options(clip)
    return parser


def _options_for(value_class: type, args: argparse.Namespace) -> dict[str, Any]:
    """The options given that are fields of this dataclass."""
    return {
        field.name: value for field in fields(value_class) if (value := getattr(args, field.name, None)) is not None
    }


def _demo(args: argparse.Namespace) -> Report:
    if args.output.suffix.lower() not in (".gif", ".webp") or not args.output.parent.is_dir():
        raise ValueError(f"--output is {args.output}; name a .gif or .webp file in a folder that exists.")
    from .miniature.demo import format_table, run_demo, save_animation

    trials = run_demo(args.clips, args.seed)
    save_animation(trials, args.output)
    print(f"The first clips, side by side: {args.output}", file=sys.stderr)
    summary = {name: {"success": trial.rate("success"), "passes": trial.passes} for name, trial in trials.items()}
    return summary, format_table(trials)


def _decompose(args: argparse.Namespace) -> Report:
    if args.file is None:
        if args.triples:
            raise ValueError("--triples goes with --file; for one prompt use --gamma, --rho-early and --rho-late.")
        plan = decompose(**_options_for(Request, args), llm=args.llm, llm_model=args.llm_model)
        return plan.to_dict(), plan.describe()
    if by_hand := _options_for(Request, args):
        raise ValueError(f"With --file, set {', '.join(by_hand)} in the file's own columns.")
    from .plan.batch import decompose_entries
    from .plan.files import read_prompts

    plans = decompose_entries(read_prompts(args.file, args.triples), args.llm, args.llm_model, args.jobs)
    if args.json:
        return [plan.to_dict() for plan in plans], ""
    return None, "\n\n".join(f"{plan.prompt}\n{plan.describe()}" for plan in plans)


def _generate(args: argparse.Namespace) -> Report:
    settings = Settings(**_options_for(Settings, args))
    free_names = (
        path for n in count(1) if not (path := Path(f"tpd-{n}.mp4")).exists() and not path.with_suffix(".json").exists()
    )
    output = args.output or next(free_names)
    record_path = output.with_suffix(".json")
    if (
        output.suffix.lower() != ".mp4"
        or not os.access(output.parent, os.W_OK)
        or output.exists()
        or record_path.exists()
    ):
        raise ValueError(
            f"--output is {output}; name a new .mp4 file, with no .json twin, in a folder that you can write to."
        )
    plan = decompose(**_options_for(Request, args), llm=args.llm, llm_model=args.llm_model)
    print(plan.describe(), file=sys.stderr)
    from .pipelines.generation import Sampling, generate
    from .pipelines.loading import load_pipeline
    from .video import save_mp4

    sampling = Sampling(**_options_for(Sampling, args))
    with redirect_stdout(sys.stderr):  # libraries print notices
        clip = generate(load_pipeline(args.pipeline), plan, settings, sampling)
    print(clip.record["outcome"], file=sys.stderr)
    save_mp4(clip.frames, clip.fps, output)
    record = {"file": str(output), "pipeline": args.pipeline, **clip.record}
    record_path.write_text(json.dumps(record, indent=2), encoding="utf-8")
    return record, str(output)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        if getattr(args, "llm_model", None) and not args.llm:
            raise ValueError("--llm-model needs --llm, the endpoint that serves it.")
        value, text = args.run(args)
    except (ValueError, OSError, LLMError) as error:
        print(f"tpd: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(json.dumps(value, indent=None if isinstance(value, list) else 2) if args.json else text)
    return 0
