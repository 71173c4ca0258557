"""Reads files of prompts: text, CSV, JSON Lines or JSON, and the paper's aligned file of triples."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..checks import errors_at
from .decompose import Request
from .model import Plan
from .onsets import Listed
from .replies import Triple

MAX_PROMPTS = 100_000
MAX_LINE_LENGTH = 1_000_000
MAX_JSON_LENGTH = 200_000_000
_FIELDS = [field.name for field in fields(Request)]
_CLIP_FIELDS = ("frames", "fps")
_PLAN_FIELDS = [name for name in _FIELDS if name not in _CLIP_FIELDS]
_ALIASES = {"γ": "gamma", "ρ_early": "rho_early", "ρ_late": "rho_late", "late": "event", "onset": "onsets"}
_LINES_ABOVE_HEADER = 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class Entry:
    place: str
    """Such as "prompts.csv, line 7"."""
    item: Request | Plan
    id: str = ""
    category: str = ""


def read_prompts(path: Path, triples: Path | None = None) -> list[Entry]:
    """The file's prompts in order. A plan that TPD wrote comes back as that plan."""
    readers = {".csv": _csv_rows, ".tsv": _csv_rows, ".jsonl": _json_lines, ".ndjson": _json_lines, ".json": _json_list}
    if path.suffix.lower() in _WORKBOOKS:
        raise ValueError(f"{path} is a spreadsheet's own format; save its sheet as CSV UTF-8.")
    entries = []
    for place, row in _limited(readers.get(path.suffix.lower(), _text_or_table_rows)(path), path):
        with errors_at(place):
            entries.append(Entry(place, _item(row), **_labels(row)))
    if not entries:
        raise ValueError(f"{path} holds no prompts.")
    return _with_triples(entries, path, triples) if triples else entries


def _limited(rows: Iterable[tuple[str, Any]], path: Path) -> list[tuple[str, Any]]:
    kept = list(islice(rows, MAX_PROMPTS + 1))
    if len(kept) > MAX_PROMPTS:
        raise ValueError(f"{path} holds more than {MAX_PROMPTS:,} entries; split it into smaller files.")
    return kept


def _lines(path: Path, limit: int = MAX_LINE_LENGTH) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(limit + 1), ""), 1):
            if _NOT_TEXT.search(line):
                raise ValueError(f"{path}, line {number}: this is not UTF-8 text; save the file as UTF-8.")
            if len(line) > limit:
                raise ValueError(f"{path}, line {number}: the line has more than {limit:,} characters; shorten it.")
            yield line


def _text_rows(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(_lines(path), 1):
        if text := line.strip("\ufeff\u200b\x1a").strip():
            yield f"{path}, line {number}", text


def _text_or_table_rows(path: Path) -> Iterator[tuple[str, Any]]:
    """Excel saves a tab-delimited table as .txt."""
    top = [line.strip() for line in islice(_lines(path), _LINES_ABOVE_HEADER) if line.strip()]
    is_table = bool(top) and (all("\t" in line for line in top) or any(_is_header(line, "\t") for line in top))
    return _csv_rows(path) if is_table else _text_rows(path)


def _json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    for place, line in _text_rows(path):
        try:
            yield place, json.loads(line)
        except (json.JSONDecodeError, RecursionError):
            raise ValueError(f'{place}: this is not JSON; write one object a line, as {{"prompt": "..."}}.') from None


def _json_list(path: Path) -> Iterator[tuple[str, Any]]:
    if path.stat().st_size > MAX_JSON_LENGTH:
        raise ValueError(f"{path} is larger than {MAX_JSON_LENGTH:,} bytes; use JSON Lines (.jsonl).")
    try:
        rows = json.loads("".join(_lines(path, MAX_JSON_LENGTH)))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not one JSON list ({error}). For an object a line, name it .jsonl.") from None
    for number, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
        yield f"{path}, item {number}", row


def _csv_rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    lines = _lines(path)
    top = list(islice(lines, _LINES_ABOVE_HEADER))
    above, delimiter = _find_header(top, path)
    reader = csv.reader(chain(top[above:], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        titles = [cell.strip().lower() for cell in next(reader)]
        header = list(map(_field_name, titles))
        with errors_at(f"{path}, line {line}"):
            _require_clear_names(tuple(header))
        line += 1
        for row in reader:
            place, line = f"{path}, line {line}", above + reader.line_num + 1
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise ValueError(
                    f"{place}: there are more cells than columns; put quotes round text with a {delimiter!r}."
                )
            if any(cells) and [cell.lower() for cell in cells] != titles:  # joined files repeat their header
                yield place, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: this is not valid CSV ({error}); check its quotes.") from None


def _find_header(lines: list[str], path: Path) -> tuple[int, str]:
    """How many lines stand above the header, and its delimiter. A single column has none, so commas stay text."""
    for above, line in enumerate(lines):
        for delimiter in "\x1f,;\t|":
            if _is_header(line, delimiter):
                return above, delimiter
    raise ValueError(f"{path}, line 1: there is no column named 'prompt'; add a header row with one.")


def _is_header(line: str, delimiter: str) -> bool:
    return "prompt" in (_field_name(cell.strip().strip('"')) for cell in line.split(delimiter))


@lru_cache(maxsize=256)
def _field_name(name: str) -> str:
    name = re.sub(r"[\s-]+", "_", name.strip().lower())
    return _ALIASES.get(name, name)


@lru_cache(maxsize=64)
def _require_clear_names(names: tuple[str, ...]) -> None:
    """Other columns are ignored, but not one that is likely a slip."""
    for name in names:
        if name in _FIELDS and names.count(name) > 1:
            raise ValueError(f"{name!r} is there twice; keep one.")
        meant = [] if name in _FIELDS or name == "events" else get_close_matches(name, _PLAN_FIELDS, 1, 0.85)
        if meant and meant[0] not in names:
            raise ValueError(f"{name!r} is not a field; did you mean {meant[0]!r}?")


def _item(row: object) -> Request | Plan:
    if isinstance(row, str):
        return Request(row)
    if not isinstance(row, Mapping):
        raise ValueError('each entry must be text or an object such as {"prompt": "..."}.')
    if "format_version" in row:
        return Plan.from_dict(row)
    named = {_field_name(name): value for name, value in row.items()}
    _require_clear_names(tuple(map(_field_name, row)))
    if "prompt" not in named:
        raise ValueError("there is no prompt.")
    given: dict[str, Any] = {name: named.get(name) for name in ("gamma", "rho_early")}
    given |= {name: _listed(named.get(name)) for name in ("rho_late", "onsets")}
    given |= {name: _length(named.get(name)) for name in _CLIP_FIELDS}
    return Request(named["prompt"], named.get("early"), named.get("event"), **given)


def _labels(row: object) -> dict[str, str]:
    named = {_field_name(name): value for name, value in row.items()} if isinstance(row, Mapping) else {}
    return {name: str(named[name]).strip() for name in ("id", "category") if named.get(name) is not None}


def _listed(value: object) -> Listed:
    if isinstance(value, list):
        return tuple(None if item is None else str(item) for item in value)
    return None if value is None else str(value).strip() or None


def _length(value: object) -> float | None:
    """Columns named frames and fps often serve other programs. An onset that needs an unreadable one says so."""
    text = str(value).strip().replace(",", ".")
    return float(text) if re.fullmatch(r"\d{1,9}(?:\.\d+)?", text) and float(text) >= 2 else None


def _with_triples(entries: list[Entry], path: Path, triples: Path) -> list[Entry]:
    rows = [(place, _triple_cells(line)) for place, line in _limited(_text_rows(triples), triples)]
    if rows and tuple(map(_field_name, rows[0][1])) == Triple._fields:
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
