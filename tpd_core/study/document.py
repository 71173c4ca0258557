"""Reads YAML as text, lists and mappings that know their lines. Nothing is constructed, so a tag can run no code."""

import re
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from ..checks import errors_at

MAX_BYTES = 250_000
MAX_VALUES = 250_000  # an alias repeats a value, so a small file can hold any number
Keys = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)
_PROBLEMS = {
    "string_type": "{name} takes one value. Put quotes round text with a colon or a bracket.",
    "string_pattern_mismatch": "{name} is blank.",
    "list_type": "{name} takes a list, as [a, b] or as lines that start with '- '.",
    "too_short": "{name} is empty.",
    **dict.fromkeys(("dict_type", "model_type"), "{name} takes 'name: value' lines, with a space after each colon."),
    **dict.fromkeys(("int_parsing", "int_type"), "{name} is {input}; give a whole number."),
    **dict.fromkeys(("float_parsing", "float_type"), "{name} is {input}; give a number, with a decimal point."),
}


class Quoted(str):
    """It is text, even if it looks like a number."""


class UnknownField(ValueError):
    def __init__(self, name: str, known: Collection[str]) -> None:
        super().__init__(f"{name!r} is not a field here; {suggest(name, known)}")
        self.name = name


def read_text(path: Path, limit: int) -> str:
    with path.open("rb") as file:
        if len(data := file.read(limit + 1)) > limit:
            raise ValueError(f"{path} is larger than {limit:,} bytes.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8.") from None


def suggest(name: str, choices: Collection[str]) -> str:
    close = get_close_matches(name, choices, 1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}."


class Document:
    """`changes` stand in for fields at the top of the file."""

    def __init__(self, path: Path, changes: Mapping[str, object]) -> None:
        self.path, self._changed = path, set(changes)
        self._lines: dict[Keys, int] = {}
        try:
            root = self._compose(read_text(path, MAX_BYTES))
            self.data = self._plain(root, (), root.start_mark.line + 1)
        except RecursionError:
            raise ValueError(f"{path} is nested too deeply to be a study.") from None
        if isinstance(self.data, dict):
            self.data |= changes

    def place(self, *keys: str | int) -> str:
        """The file, and the line of the value at these keys, or of the nearest one above it."""
        if keys and keys[0] in self._changed:
            return "The command line"
        return f"{self.path}, line {self._lines[self._known(keys)]}"

    def at(self, *keys: str | int) -> AbstractContextManager[None]:
        """An error in the block gets this place."""
        return errors_at(self.place(*keys))

    def validate(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise ValueError(self._explain(error.errors()[0])) from None

    def _known(self, keys: Keys) -> Keys:
        known: Keys = ()
        for key in keys:  # pydantic adds keys of its own, as for the choices of a union
            known += (key,) * ((*known, key) in self._lines)
        return known

    def _explain(self, error: Any) -> str:
        is_changed = error["loc"] and error["loc"][0] in self._changed
        keys, cause = error["loc"][:1] if is_changed else self._known(error["loc"]), error.get("ctx", {}).get("error")
        name = next((key for key in reversed(keys) if isinstance(key, str)), "the study")
        name = f"an entry of {name}" if keys and isinstance(keys[-1], int) else name
        if isinstance(cause, UnknownField):
            return f"{self.place(*keys, cause.name)}: {cause}"
        if error["type"] == "missing":
            return f"{self.place(*keys)}: {name} needs {error['loc'][-1]!r}."
        problem = _PROBLEMS.get(error["type"], "{name} is {input}. {msg}.")
        problem = problem.format(name=name, input=repr(error["input"])[:80], msg=error["msg"])
        return f"{self.place(*keys)}: {cause or problem}"

    def _compose(self, text: str) -> yaml.Node:
        try:
            node: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            # A bracket or a quote that is left open shows only further down.
            marks = (error.context_mark, error.problem_mark)
            lines = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks if mark))
            raise ValueError(
                f"{self.path}, line {lines}: this is not valid YAML ({error.problem}). "
                "Indent with spaces, and put quotes round text with a colon."
            ) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise ValueError(
                f"{self.path}, line {line}: this has a control character; save the file as UTF-8."
            ) from None
        if node is None:
            raise ValueError(f"{self.path} is empty.")
        return node

    def _plain(self, node: yaml.Node, keys: Keys, line: int) -> Any:
        """Every scalar stays text. YAML's own rules would read 010 as 8, 1:30 as 90 and no as false."""
        self._lines[keys] = line
        if len(self._lines) > MAX_VALUES:
            raise ValueError(f"{self.path} holds more than {MAX_VALUES:,} values; put its prompts in a file.")
        if isinstance(node, yaml.ScalarNode):
            if not node.style and re.compile(r" #\w").match(node.end_mark.buffer or "", node.end_mark.index):
                raise ValueError(
                    f"{self.place(*keys)}: ' #' starts a comment. Put quotes round the text, or a space after the #."
                )
            return Quoted(node.value) if node.style else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*keys, n), item.start_mark.line + 1) for n, item in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            name, line = key.value, key.start_mark.line + 1
            if not isinstance(name, str) or not name.strip():
                raise ValueError(f"{self.path}, line {line}: a name is missing. Put quotes round text with a bracket.")
            if name in mapping:
                first = self._lines[(*keys, name)]
                raise ValueError(f"{self.path}, line {line}: {name!r} is there twice; the first is on line {first}.")
            mapping[name] = self._plain(value, (*keys, name), line)
        return mapping
