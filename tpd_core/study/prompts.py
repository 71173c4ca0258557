"""Makes a study's prompts, with their plans and start images."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from ..checks import errors_at
from ..pipelines.images import read_image
from ..plan.decompose import Request, make_plan
from ..plan.model import Plan
from ..prompt_files.reading import Entry, read_prompts
from ..prompt_files.rows import MAX_PROMPTS
from .document import Document, Keys
from .files import file_beside
from .model import Prompt, StartImage
from .schema import StudySection
from .suite import load_suite

SUITE = "suite"
PROMPT_FILES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".ndjson")
IMAGE_FILES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
Listed = tuple[Entry, Path | None]
"""With the prompt file that it is from."""


def study_prompts(document: Document, top: StudySection, prompt_file: Path | None, most: int) -> tuple[Prompt, ...]:
    most = min(most, MAX_PROMPTS)
    if prompt_file:
        entries = _in_file(prompt_file, top.columns)
    else:
        entries = _entries(document, ("prompts",), top.prompts, top.columns)
    if not 0 < len(listed := list(islice(entries, most + 1))) <= most:
        raise ValueError(f"With these methods and seeds, a study takes from 1 to {most:,} prompts.")
    prompts: list[Prompt] = []
    places: dict[str, str] = {}
    start_image = cache(_start_image)
    for number, (entry, file) in enumerate(listed, 1):
        with errors_at(entry.place):
            plan = entry.item if isinstance(entry.item, Plan) else make_plan(entry.item, None)
            image = start_image(file, entry.image) if file and entry.image else None
            prompts.append(prompt := Prompt(entry.id or f"prompt-{number}", entry.category, plan, image))
            if prompt.key in places and not file:  # a benchmark's file is not the user's to correct
                raise ValueError(f"this repeats {places[prompt.key]}. For more clips of a prompt, add seeds.")
        places[prompt.key] = entry.place
    return tuple(prompts)


def _start_image(prompt_file: Path, name: str) -> StartImage:
    path = file_beside(prompt_file, name, IMAGE_FILES).absolute()
    read_image(path)
    return StartImage(str(path), hashlib.sha256(path.read_bytes()).hexdigest())


def _in_file(path: Path, columns: Mapping[str, str]) -> Iterator[Listed]:
    return ((entry, path) for entry in read_prompts(path, columns=columns))


def _entries(document: Document, keys: Keys, given: object, columns: Mapping[str, str]) -> Iterator[Listed]:
    if isinstance(given, dict):
        for category, part in given.items():
            for entry, file in _entries(document, (*keys, category), part, columns):
                yield replace(entry, category=category), file
    elif isinstance(given, list):
        for number, text in enumerate(given):
            with document.at(*keys, number):
                request = Request(text)
            yield Entry(document.place(*keys, number), request), None
    elif given == SUITE:
        for prompt in load_suite():
            yield Entry(f"{document.place(*keys)} ({prompt.id})", prompt.plan, prompt.id, prompt.category), None
    else:
        with document.at(*keys):
            path = file_beside(document.path, str(given), PROMPT_FILES)
        yield from _in_file(path, columns)
