"""`tpd demo`."""

import argparse
import sys
from pathlib import Path

from .options import AddCommand, Outcome, positive_number, seed_number


def add_to(command: AddCommand) -> None:
    demo = command("demo", "compare CFG with TPD on the miniature", _demo)
    demo.add_argument("--clips", type=positive_number, default=48, metavar="N", help="for each method (default: 48)")
    demo.add_argument("--seed", type=seed_number, default=0, metavar="S", help="clip i has seed S + i (default: 0)")
    demo.add_argument(
        "--output", type=Path, default=Path("tpd-demo.gif"), help="a .gif or .webp (default: %(default)s)"
    )


def _demo(args: argparse.Namespace) -> Outcome:
    if args.output.suffix.lower() not in (".gif", ".webp") or not args.output.parent.is_dir():
        raise ValueError(f"--output is {args.output}; name a .gif or .webp file in a folder that exists.")
    from ..miniature.demo import format_table, run_demo, save_animation

    trials = run_demo(args.clips, args.seed)
    save_animation(trials, args.output)
    print(f"The first clips, side by side: {args.output}", file=sys.stderr)
    summary = {name: {"success": trial.rate("success"), "passes": trial.passes} for name, trial in trials.items()}
    return Outcome(summary, format_table(trials))
