"""Checks of users' values. Each error names the input and what it accepts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any, cast


def require_number(name: str, value: object, low: float = 0, high: float = math.inf) -> None:
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not (is_number and math.isfinite(number := cast(float, value)) and low <= number <= high):
        span = f"of {low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} is {value!r}; give a finite number {span}.")


def require_whole_number(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise ValueError(f"{name} is {value!r}; give a whole number from {low:,} to {high:,}.")


def require_version(what: str, stored: Mapping[str, Any], known: int) -> None:
    if (version := stored.get("format_version")) != known:
        raise ValueError(f"{what} has format_version {version!r}, and this TPD reads {known}; update TPD.")


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; choose one of {', '.join(choices)}.")


def optional_number(name: str, value: str | float | None) -> float | None:
    """Read a number as typed in a widget or a table. Blank gives None, which means automatic."""
    if value is None or not str(value).strip():
        return None
    try:
        return float(str(value))
    except ValueError:
        raise ValueError(f"{name} is {value!r}; give a number with a decimal point, or leave it blank.") from None


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
