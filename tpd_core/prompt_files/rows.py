"""The rows of a text, CSV, JSON Lines or JSON file, each with its place."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..checks import errors_at
from .columns import Columns, plain_name

MAX_PROMPTS = 100_000
MAX_LINE_LENGTH = 1_000_000
MAX_JSON_LENGTH = 200_000_000
_LINES_ABOVE_HEADER = 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def read_rows(path: Path, columns: Columns) -> list[tuple[str, Any]]:
    match path.suffix.lower():
        case ".csv" | ".tsv":
            return limited(_csv_rows(path, columns), path)
        case ".jsonl" | ".ndjson":
            return limited(_json_lines(path), path)
        case ".json":
            return limited(_json_rows(path), path)
        case suffix if suffix in _WORKBOOKS:
            raise ValueError(f"{path} is a spreadsheet's own format; save its sheet as CSV UTF-8.")
    return limited(_text_or_table_rows(path, columns), path)


def limited(rows: Iterable[tuple[str, Any]], path: Path) -> list[tuple[str, Any]]:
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


def text_rows(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(_lines(path), 1):
        if text := line.strip("\ufeff\u200b\x1a").strip():
            yield f"{path}, line {number}", text


def _text_or_table_rows(path: Path, columns: Columns) -> Iterator[tuple[str, Any]]:
    """Excel saves a tab-delimited table as .txt."""
    top = [line.strip() for line in islice(_lines(path), _LINES_ABOVE_HEADER) if line.strip()]
    is_table = bool(top) and (all("\t" in line for line in top) or any(_is_header(line, "\t", columns) for line in top))
    return _csv_rows(path, columns) if is_table else text_rows(path)


def _json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    for place, line in text_rows(path):
        try:
            yield place, json.loads(line)
        except (json.JSONDecodeError, RecursionError):
            raise ValueError(f'{place}: this is not JSON; write one object a line, as {{"prompt": "..."}}.') from None


def _json_rows(path: Path) -> Iterator[tuple[str, Any]]:
    if path.stat().st_size > MAX_JSON_LENGTH:
        raise ValueError(f"{path} is larger than {MAX_JSON_LENGTH:,} bytes; use JSON Lines (.jsonl).")
    try:
        rows = json.loads("".join(_lines(path, MAX_JSON_LENGTH)))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not one JSON list ({error}). For an object a line, name it .jsonl.") from None
    if isinstance(rows, dict) and rows and all(isinstance(row, dict) for row in rows.values()):
        rows = [{"id": key, **row} for key, row in rows.items()]
    for number, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
        yield f"{path}, item {number}", row


def _csv_rows(path: Path, columns: Columns) -> Iterator[tuple[str, dict[str, str]]]:
    lines = _lines(path)
    top = list(islice(lines, _LINES_ABOVE_HEADER))
    above, delimiter = _find_header(top, path, columns)
    reader = csv.reader(chain(top[above:], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        titles = [cell.strip().lower() for cell in next(reader)]
        with errors_at(f"{path}, line {line}"):
            columns.find(tuple(titles))
        line += 1
        for row in reader:
            place, line = f"{path}, line {line}", above + reader.line_num + 1
            cells = [cell.strip() for cell in row]
            if any(cells[len(titles) :]):
                raise ValueError(
                    f"{place}: there are more cells than columns; put quotes round text with a {delimiter!r}."
                )
            if any(cells) and [cell.lower() for cell in cells] != titles:  # joined files repeat their header
                yield place, dict(zip(titles, cells, strict=False))
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: this is not valid CSV ({error}); check its quotes.") from None


def _find_header(lines: list[str], path: Path, columns: Columns) -> tuple[int, str]:
    """How many lines stand above the header, and its delimiter. A single column has none, so commas stay text."""
    for above, line in enumerate(lines):
        for delimiter in "\x1f,;\t|":
            if _is_header(line, delimiter, columns):
                return above, delimiter
    raise ValueError(f"{path}, line 1: there is no column named {columns.prompt!r}; add a header row with one.")


def _is_header(line: str, delimiter: str, columns: Columns) -> bool:
    return columns.prompt in (plain_name(cell.strip().strip('"')) for cell in line.split(delimiter))
