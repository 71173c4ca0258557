"""The `tpd` command. Results go to stdout and progress to stderr. Each command imports only what it needs."""

import argparse
import io
import json
import sys
from collections.abc import Callable, Sequence

from ..llm import LLMError
from . import calibrate, decompose, demo, evaluate, generate, study
from .options import Outcome


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tpd", description="Temporal Prior Decoupling for video models.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, run: Callable[[argparse.Namespace], Outcome]) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.add_argument("--json", action="store_true", help="print one JSON value")
        added.set_defaults(run=run)
        return added

    for module in (demo, decompose, generate, evaluate, study, calibrate):
        module.add_to(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):  # Windows would write a redirected one in its code page
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    args = _parser().parse_args(argv)
    try:
        if getattr(args, "llm_model", None) and not args.llm:
            raise ValueError("--llm-model needs --llm, the endpoint that serves it.")
        outcome: Outcome = args.run(args)
    except (ValueError, OSError, LLMError) as error:
        print(f"tpd: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    value, text, status = outcome
    print(json.dumps(value, indent=None if isinstance(value, list) else 2) if args.json else text)
    return status
