"""The bundled prompts. A language model wrote them and estimated their numbers; they are not the paper's."""

import csv
from functools import cache
from pathlib import Path

from ..checks import require_choice
from ..plan.model import Event, Plan, Sources
from .model import Prompt

SUITE_FILE = Path(__file__).with_name("suite.tsv")


@cache
def _rows() -> dict[str, dict[str, str]]:
    with SUITE_FILE.open(encoding="utf-8", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file, delimiter="\t")}


def suite_ids() -> list[str]:
    return list(_rows())


def suite_prompt(entry: str) -> Prompt:
    if (row := _rows().get(entry)) is None:
        raise ValueError(f"The suite has no entry {entry!r}; `tpd suite` lists them.")
    event = Event(row["event"], float(row["gamma"]), float(row["rho_late"]))
    plan = Plan(row["prompt"], row["early"], float(row["rho_early"]), (event,), Sources("llm", "llm", "llm", "llm"))
    return Prompt(entry, row["category"], plan)


def load_suite(category: str | None = None) -> list[Prompt]:
    prompts = [suite_prompt(entry) for entry in _rows()]
    if category is None:
        return prompts
    require_choice("The category", category.upper(), tuple(dict.fromkeys(prompt.category for prompt in prompts)))
    return [prompt for prompt in prompts if prompt.category == category.upper()]
