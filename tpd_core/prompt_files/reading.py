"""Reads a file of prompts, and the paper's aligned file of triples."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..checks import errors_at
from ..plan.decompose import Request
from ..plan.model import Plan
from ..plan.onsets import Listed
from ..plan.replies import Triple
from .columns import LABELS, Columns, plain_name
from .rows import limited, read_rows, text_rows

_TRIPLE_HEADERS = (Triple._fields, ("γ", "ρ_early", "ρ_late"))


@dataclass(frozen=True)
class Entry:
    place: str
    """Such as "prompts.csv, line 7"."""
    item: Request | Plan
    id: str = ""
    category: str = ""
    image: str = ""
    """A picture for the clip to start from, as the file names it."""

    @property
    def labels(self) -> dict[str, str]:
        return {name: value for name in LABELS if (value := getattr(self, name))}


def read_prompts(path: Path, triples: Path | None = None, columns: Mapping[str, str] | None = None) -> list[Entry]:
    """The file's prompts in order. A plan that TPD wrote comes back as that plan.

    `triples` is a file with a line of gamma, rho_early and rho_late for each prompt. `columns` names the column that
    holds a field, as {"prompt": "caption"}.
    """
    layout, entries = Columns(columns), []
    for place, row in read_rows(path, layout):
        with errors_at(place):
            entries.append(_entry(place, row, layout))
    if not entries:
        raise ValueError(f"{path} holds no prompts.")
    with errors_at(str(path)):
        layout.require_all_found()
    return _with_triples(entries, path, triples) if triples else entries


def _entry(place: str, row: object, columns: Columns) -> Entry:
    if isinstance(row, str):
        return Entry(place, Request(row))
    if not isinstance(row, Mapping):
        raise ValueError('each entry must be text or an object such as {"prompt": "..."}.')
    values = columns.values(row)
    labels = {name: "; ".join(_texts(values.get(name))) for name in LABELS}
    if "format_version" in row:
        return Entry(place, Plan.from_dict(row), **labels)
    if "prompt" not in values:
        raise ValueError(f"there is no {columns.prompt}.")
    given: dict[str, Any] = {name: values.get(name) for name in ("gamma", "rho_early")}
    given |= {name: _listed(values.get(name)) for name in ("rho_late", "onsets")}
    given |= {name: _length(values.get(name)) for name in ("frames", "fps")}
    return Entry(place, Request(values["prompt"], *_clauses(values), **given), **labels)


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [text for item in items if item is not None and (text := str(item).strip())]


def _clauses(values: Mapping[str, Any]) -> tuple[Any, Any]:
    """The scene and the events. A sequence opens with its first item, so that is the scene."""
    early, event = values.get("early"), values.get("event")
    if isinstance(event, list):
        event = " | ".join(_texts(event))
    sequence = _texts(" | ".join(_texts(values.get("sequence"))).split("|"))
    if sequence and not event:
        if len(sequence) > 1 and not early:
            early = sequence.pop(0)
        event = " | ".join(sequence)
    return early, event


def _listed(value: object) -> Listed:
    if isinstance(value, list):
        return tuple(None if item is None else str(item) for item in value)
    return None if value is None else str(value).strip() or None


def _length(value: object) -> float | None:
    """Columns named frames and fps often serve other programs. An onset that needs an unreadable one says so."""
    text = str(value).strip().replace(",", ".")
    return float(text) if re.fullmatch(r"\d{1,9}(?:\.\d+)?", text) and float(text) >= 2 else None


def _with_triples(entries: list[Entry], path: Path, triples: Path) -> list[Entry]:
    rows = [(place, _triple_cells(line)) for place, line in limited(text_rows(triples), triples)]
    if rows and tuple(map(plain_name, rows[0][1])) in _TRIPLE_HEADERS:
        del rows[0]
    if len(rows) != len(entries):
        raise ValueError(f"{path} has {len(entries)} prompts but {triples} has {len(rows)} triples; each needs one.")
    joined = []
    for entry, (place, cells) in zip(entries, rows, strict=True):
        with errors_at(place):
            if len(cells) != len(Triple._fields):
                raise ValueError("give three numbers: gamma, rho_early and rho_late.")
            if isinstance(entry.item, Plan) or any(getattr(entry.item, name) is not None for name in Triple._fields):
                raise ValueError(f"{entry.place} has numbers of its own; give them in one file only.")
            numbers: dict[str, Any] = dict(zip(Triple._fields, cells, strict=True))
            joined.append(replace(entry, item=replace(entry.item, **numbers)))
    return joined


def _triple_cells(line: str) -> list[str]:
    cells = re.findall(r'[^\s;"]+', line)
    return [cell.rstrip(",") for cell in cells] if len(cells) == len(Triple._fields) else re.findall(r'[^\s;,"]+', line)
