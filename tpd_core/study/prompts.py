"""Makes a study's prompts, with their plans."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..checks import errors_at
from ..plan.decompose import Request, make_plan
from ..plan.files import MAX_PROMPTS, Entry, read_prompts
from ..plan.model import Plan
from .document import Document, Keys
from .files import file_beside
from .model import Prompt
from .schema import StudySection
from .suite import load_suite

SUITE = "suite"
PROMPT_FILES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".ndjson")


def study_prompts(document: Document, top: StudySection, prompt_file: Path | None, most: int) -> tuple[Prompt, ...]:
    most = min(most, MAX_PROMPTS)
    entries = read_prompts(prompt_file) if prompt_file else _entries(document, ("prompts",), top.prompts)
    if not 0 < len(listed := list(islice(entries, most + 1))) <= most:
        raise ValueError(f"With these methods and seeds, a study takes from 1 to {most:,} prompts.")
    prompts: list[Prompt] = []
    places: dict[str, str] = {}
    for number, entry in enumerate(listed, 1):
        with errors_at(entry.place):
            plan = entry.item if isinstance(entry.item, Plan) else make_plan(entry.item, None)
            prompts.append(prompt := Prompt(entry.id or f"prompt-{number}", entry.category, plan))
            if prompt.key in places:
                raise ValueError(f"this repeats {places[prompt.key]}. For more clips of a prompt, add seeds.")
        places[prompt.key] = entry.place
    return tuple(prompts)


def _entries(document: Document, keys: Keys, given: object) -> Iterator[Entry]:
    if isinstance(given, dict):
        for category, part in given.items():
            yield from (replace(entry, category=category) for entry in _entries(document, (*keys, category), part))
    elif isinstance(given, list):
        for number, text in enumerate(given):
            with document.at(*keys, number):
                request = Request(text)
            yield Entry(document.place(*keys, number), request)
    elif given == SUITE:
        yield from (Entry(f"{document.place(*keys)} ({p.id})", p.plan, p.id, p.category) for p in load_suite())
    else:
        with document.at(*keys):
            path = file_beside(document.path, str(given), PROMPT_FILES)
        yield from read_prompts(path)
