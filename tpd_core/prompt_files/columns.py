"""Which of a prompt file's columns holds what."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from ..checks import require_choice
from ..plan.decompose import Request

LABELS = ("id", "category", "image")
FIELDS = (*(field.name for field in fields(Request)), "sequence", *LABELS)
NO_COLUMN = "none"
_OFTEN_MISSPELT = ("prompt", "early", "event", "gamma", "rho_early", "rho_late", "onsets")
# Tried in this order where a file has no column of the field's own name.
_OTHER_NAMES = {
    "early": ("state_0", "start_state", "image_generation.start"),
    "event": ("late", "state_1", "end_state", "image_generation.end"),
    "sequence": ("event_list",),
    "gamma": ("γ",),
    "rho_early": ("ρ_early",),
    "rho_late": ("ρ_late",),
    "onsets": ("onset",),
    "category": ("class", "tag", "type"),
}


def plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


class Columns:
    """`chosen` names a column for some fields. The others go by their usual names."""

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self._chosen = {field: plain_name(name) for field, name in (chosen or {}).items()}
        for field in self._chosen:
            require_choice("A column's field", field, FIELDS)
        self.prompt = self._chosen.get("prompt", "prompt")
        self._unseen = set(self._chosen.values()) - {NO_COLUMN}
        self.find = lru_cache(maxsize=64)(self._find)

    def values(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """By field."""
        flat = dict(_flattened(row))
        return {field: flat[title] for field, title in self.find(tuple(flat)).items()}

    def require_all_found(self) -> None:
        if self._unseen:
            raise ValueError(f"there is no column named {min(self._unseen)!r}.")

    def _find(self, titles: tuple[str, ...]) -> dict[str, str]:
        """For each field that is there, its column's title."""
        names, found = list(map(plain_name, titles)), {}
        free = set(names) - set(self._chosen.values())
        self._unseen -= set(names)
        for field in FIELDS:
            usual = (name for name in (field, *_OTHER_NAMES.get(field, ())) if name in free)
            if (name := self._chosen.get(field) or next(usual, None)) not in names:
                continue
            if names.count(name) > 1:
                raise ValueError(f"{name!r} is there twice; keep one.")
            found[field] = titles[names.index(name)]
        # Other columns are ignored, but not one that is likely a slip.
        for name in sorted(free - set(map(plain_name, found.values())) - {"events"}):
            meant = get_close_matches(name, _OFTEN_MISSPELT, 1, 0.85)
            if meant and meant[0] not in found | self._chosen:
                raise ValueError(f"{name!r} is not a field; did you mean {meant[0]!r}?")
        return found


def _flattened(row: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A value within an object is also there as "outer.inner"."""
    for name, value in row.items():
        yield name, value
        if isinstance(value, dict):
            yield from ((f"{name}.{inner}", part) for inner, part in value.items())
