"""What the commands share."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    """A command's result as a JSON value and as text, and its exit status."""

    value: Any
    text: str
    status: int = 0


AddCommand = Callable[[str, str, Callable[[argparse.Namespace], Outcome]], argparse.ArgumentParser]
"""Takes a command's name, its summary and its function."""


def positive_number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def seed_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**63:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^63 - 1")
    return int(text)


def _field_and_column(text: str) -> tuple[str, str]:
    field, _, column = text.partition("=")
    if not column:
        raise argparse.ArgumentTypeError(f"{text!r} is not FIELD=NAME, such as prompt=caption")
    return field, column


def add_column_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        dest="columns",
        type=_field_and_column,
        action="append",
        default=[],
        metavar="FIELD=NAME",
        help="the prompt file's column for a field, such as prompt=caption; may be given again",
    )


def add_sampling_options(parser: argparse.ArgumentParser) -> Any:
    """Each is named as its field of `Sampling`. Gives their group."""
    group = parser.add_argument_group("sampling (default: the pipeline's own)")
    group.add_argument("--negative", help="the negative prompt")
    for name in ("width", "height", "steps"):
        group.add_argument(f"--{name}", type=positive_number, metavar="N")
    group.add_argument("--cfg", type=float)
    return group


def add_plan_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--llm", metavar="ENDPOINT", help="openai, or a name in endpoints.ini (default: no LLM)")
    parser.add_argument("--llm-model", metavar="M", help="default: the endpoint's own; gpt-4o for openai")
    by_hand = parser.add_argument_group("parts of one prompt's plan, set by hand")
    by_hand.add_argument("--early", help="the scene without its event")
    by_hand.add_argument("--event", help="the event; several are separated by |")
    by_hand.add_argument("--gamma", help="where in the clip the event starts, 0 to 1")
    by_hand.add_argument("--rho-early", help="how strongly a model favours the scene, 0 to 1")
    by_hand.add_argument("--rho-late", help="how strongly it favours the events, 0 to 1: one number, or one for each")
    by_hand.add_argument("--onsets", help="when each event starts, such as '0.3, 2s, frame 60, auto'")
    by_hand.add_argument("--frames", type=positive_number, metavar="N", help="the clip's length")
    by_hand.add_argument("--fps", type=float, help="the clip's frame rate")


def options_for(value_class: type, args: argparse.Namespace) -> dict[str, Any]:
    """The options given that are fields of this dataclass."""
    return {
        field.name: value for field in fields(value_class) if (value := getattr(args, field.name, None)) is not None
    }
