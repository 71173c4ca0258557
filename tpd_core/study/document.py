"""Reads YAML so that every value knows its line. Nothing is constructed, so a tag can run no code."""

import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import yaml

from ..checks import errors_at

MAX_BYTES = 250_000
Scalar = str | bool | int | float | None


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


@dataclass(frozen=True)
class Value:
    node: yaml.Node
    path: Path
    name: str
    line: int

    @classmethod
    def read(cls, path: Path) -> "Value":
        text = read_text(path, MAX_BYTES)
        try:
            node = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            # A bracket or a quote that is left open shows only further down.
            marks = (error.context_mark, error.problem_mark)
            lines = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks if mark))
            raise ValueError(
                f"{path}, line {lines}: this is not valid YAML ({error.problem}). "
                "Indent with spaces, and put quotes round text with a colon."
            ) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise ValueError(f"{path}, line {line}: there is a control character; save the file as UTF-8.") from None
        except RecursionError:
            raise ValueError(f"{path} is nested too deeply to be a study.") from None
        if node is None:
            raise ValueError(f"{path} is empty.")
        return cls(node, path, "the study", node.start_mark.line + 1)

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.place}: {problem}")

    def blamed(self) -> AbstractContextManager[None]:
        return errors_at(self.place)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    def _child(self, node: yaml.Node, name: str) -> "Value":
        return Value(node, self.path, name, node.start_mark.line + 1)

    def mapping(self, known: Collection[str] | None = None, required: Collection[str] = ()) -> dict[str, "Value"]:
        if not self.is_mapping and self.node.value != "":
            raise self.error(f"{self.name} takes 'name: value' lines, with a space after each colon.")
        found: dict[str, Value] = {}
        for key_node, node in self.node.value:
            key = self._child(key_node, "a name")
            if (name := key.text()) in found:
                raise key.error(f"{name!r} is there twice; the first is on line {found[name].line}.")
            if known is not None and name not in known:
                raise key.error(f"{name!r} is not a field of {self.name}; {suggest(name, known)}")
            found[name] = Value(node, self.path, name, key.line)
        if missing := [name for name in required if name not in found]:
            raise self.error(f"{self.name} needs {missing[0]!r}.")
        return found

    def items(self) -> list["Value"]:
        if not self.is_list or not self.node.value:
            raise self.error(f"{self.name} takes a list of one or more, as [a, b] or as lines that start with '- '.")
        return [self._child(node, f"an entry of {self.name}") for node in self.node.value]

    def text(self, may_be_blank: bool = False) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error(f"{self.name} takes one value. Put quotes round text with a colon or a bracket.")
        end = self.node.end_mark
        if not self.node.style and re.compile(r" #\w").match(end.buffer or "", end.index):
            raise self.error("' #' starts a comment. Put quotes round the text, or a space after the #.")
        if not may_be_blank and not self.node.value.strip():
            raise self.error(f"{self.name} is blank.")
        return str(self.node.value)

    def scalar(self) -> Scalar:
        """Stricter than YAML's own rules, which read 010 as 8, 1:30 as 90 and no as false."""
        text = self.text(may_be_blank=True)
        if getattr(self.node, "style", None):
            return text
        if re.fullmatch(r"[-+]?[0-9]{1,30}", text):
            return int(text)
        if re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", text[:64]):
            return float(text)
        return {"true": True, "false": False, "null": None, "": None}.get(text.lower(), text)
