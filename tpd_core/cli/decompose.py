"""`tpd decompose`."""

import argparse
from pathlib import Path

from ..plan.decompose import Request, decompose
from ..plan.model import Plan
from .options import AddCommand, Outcome, add_column_option, add_plan_options, options_for, positive_number


def add_to(command: AddCommand) -> None:
    plans = command("decompose", "split prompts into a scene and its events", _decompose)
    source = plans.add_mutually_exclusive_group(required=True)
    source.add_argument("prompt", nargs="?")
    source.add_argument("--file", type=Path, metavar="F", help="prompts as .txt, .csv, .tsv, .jsonl or .json")
    plans.add_argument("--triples", type=Path, metavar="T", help="a line of gamma, rho_early, rho_late for each prompt")
    plans.add_argument("--jobs", type=positive_number, default=8, metavar="N", help="LLM calls at a time (default: 8)")
    add_column_option(plans)
    add_plan_options(plans)


def _decompose(args: argparse.Namespace) -> Outcome:
    if args.file is None:
        if args.triples:
            raise ValueError("--triples goes with --file; for one prompt use --gamma, --rho-early and --rho-late.")
        plan = decompose(**options_for(Request, args), llm=args.llm, llm_model=args.llm_model)
        return Outcome(plan.to_dict(), plan.describe())
    labelled = plans_in_file(args, args.triples)
    if args.json:
        return Outcome([labels | plan.to_dict() for labels, plan in labelled], "")
    return Outcome(None, "\n\n".join(f"{plan.prompt}\n{plan.describe()}" for _, plan in labelled))


def plans_in_file(args: argparse.Namespace, triples: Path | None) -> list[tuple[dict[str, str], Plan]]:
    """Each after its id, category and image."""
    if by_hand := options_for(Request, args):
        raise ValueError(f"With --file, set {', '.join(by_hand)} in the file's own columns.")
    from ..prompt_files.planning import decompose_entries
    from ..prompt_files.reading import read_prompts

    entries = read_prompts(args.file, triples, dict(args.columns))
    plans = decompose_entries(entries, args.llm, args.llm_model, args.jobs)
    return [(entry.labels, plan) for entry, plan in zip(entries, plans, strict=True)]
