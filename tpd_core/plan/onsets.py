"""Reads when events are to start: as shares of the clip, in seconds or in frames."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from ..checks import require_number

Listed = str | float | Sequence[str | float | None] | None
"""One value for each event, as a sequence or as typed."""

_NUMBER = r"(?:\d{1,9}(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,3})?"
_TIME = re.compile(
    rf"(?P<frame_first>frames? ?|f)?(?:(?P<minutes>\d{{1,2}}):)?(?P<amount>{_NUMBER})(?:/(?P<parts>[1-9]\d{{0,8}}))?"
    r"(?: ?(?:(?P<percent>%)|(?P<seconds>seconds?|secs?|s|秒)|(?P<frame>frames?|f)))?"
)
_SEPARATOR = re.compile(r"\s*[,;|，\n]\s*|(?<!frame)(?<!frames)\s+(?=[\d.]|f(?:rames? ?)?\d|auto)")
_DECIMAL_COMMA = re.compile(r"(?<![\w.:/])\d+,\d+(?![\d.])")
_ONE_NUMBER_WITH_COMMA = re.compile(r"\d+,\d+ ?[%s]?")
_MOST_CHARACTERS = 50_000


class Time(NamedTuple):
    amount: float
    unit: Literal["share", "s", "frame"]

    def __str__(self) -> str:
        return {"share": "{:g}", "s": "{:g} s", "frame": "frame {:g}"}[self.unit].format(self.amount)


def read_time(text: str) -> Time | None:
    match = _TIME.fullmatch(text.strip().lower())
    if not match:
        return None
    amount = float(match["amount"]) / int(match["parts"] or 1)
    is_frame, is_seconds = match["frame_first"] or match["frame"], match["seconds"] or match["minutes"]
    if sum(map(bool, (is_frame, is_seconds, match["percent"]))) > 1 or (is_frame and amount % 1):
        return None
    if is_seconds:
        return Time(60 * int(match["minutes"] or 0) + amount, "s")
    return Time(amount, "frame") if is_frame else Time(amount / (100 if match["percent"] else 1), "share")


def _with_decimal_point(text: str) -> str:
    """Text that is just "0,5" holds one number."""
    return text.replace(",", ".") if _ONE_NUMBER_WITH_COMMA.fullmatch(text.strip()) else text


def read_share(name: str, value: str | float | None) -> float | None:
    """A number from 0 to 1, typed as 0.4, 0,4, 40% or 2/5. Blank gives None, which means automatic."""
    if isinstance(value, str):
        time = read_time(_with_decimal_point(value))
        if value.strip() and (not time or time.unit != "share"):
            raise ValueError(f"{name} is {value!r}; give a number from 0 to 1, such as 0.4 or 40%, or leave it blank.")
        value = time.amount if time else None
    if value is not None:
        require_number(name, value, high=1)
    return value


def items(name: str, listed: Listed) -> list[str | None]:
    """None stands for an item that is left automatic."""
    if listed is None:
        return []
    if isinstance(listed, str):
        if len(listed) > _MOST_CHARACTERS:
            raise ValueError(f"{name} has {len(listed):,} characters; give one short value for each event.")
        listed = _with_decimal_point(listed)
        if unclear := _DECIMAL_COMMA.search(listed):
            raise ValueError(f"{name} has {unclear[0]!r}; write a decimal point, or a space after the comma.")
        text = re.sub(r"\s+", lambda gap: "\n" if "\n" in gap[0] else " ", listed)
        listed = _SEPARATOR.split(text.lower().strip(" \n[]").rstrip(",;"))
    texts = [
        "" if item is None else str(item).strip() for item in (listed if isinstance(listed, Sequence) else [listed])
    ]
    found = [None if text in ("", "auto") else text for text in texts]
    return found if any(found) else []


def read_onsets(listed: Listed) -> tuple[Time | None, ...]:
    def read(text: str) -> Time:
        time = read_time(text)
        if not time or (time.unit == "share" and time.amount > 1):
            raise ValueError(
                f"onsets has {text!r}; give a share such as 0.4 or 40%, a time such as 2s, frame 24, or auto."
            )
        return time

    return () if listed is None else tuple(None if text is None else read(text) for text in items("onsets", listed))


def read_rhos(listed: Listed) -> tuple[float | None, ...]:
    return () if listed is None else tuple(read_share("rho_late", text) for text in items("rho_late", listed))


@dataclass(frozen=True)
class ClipLength:
    """A share of 0 is the first frame, and a share of 1 the last."""

    frames: float | None = None
    fps: float | None = None

    def __post_init__(self) -> None:
        if self.frames is not None:
            require_number("frames", self.frames, low=1)
        if self.fps is not None:
            require_number("fps", self.fps, low=0.01)

    @property
    def seconds(self) -> float | None:
        return (self.frames - 1) / self.fps if self.frames and self.fps else None

    def share(self, time: Time, stamped_seconds: float | None = None) -> float:
        """`stamped_seconds` is where the prompt's timestamps end, for a clip whose own length is not given."""
        whole = {"share": 1, "frame": self.frames and self.frames - 1, "s": self.seconds or stamped_seconds}[time.unit]
        if not whole:
            needed = " and ".join(["frames"] * (not self.frames) + ["fps"] * (time.unit == "s" and not self.fps))
            fix = f"set {needed}" if needed else "make the clip longer than one frame"
            raise ValueError(f"An onset at {time} needs the clip's length; {fix}, or give a share such as 40%.")
        if time.amount > whole:
            raise ValueError(f"An onset at {time} is past the clip's end, at {time._replace(amount=whole)}.")
        return time.amount / whole


def spread(onsets: Sequence[float | None]) -> list[float]:
    """Fills the gaps evenly. With nothing given, the scene and each event get equal shares of the clip."""
    known = [(-1, 0.0), *((n, onset) for n, onset in enumerate(onsets) if onset is not None), (len(onsets), 1.0)]
    filled = []
    for (first, start), (last, end) in pairwise(known):
        if end < start:
            raise ValueError(
                f"Event {last + 1} would start at {end:.0%} of the clip, before event {first + 1} at {start:.0%}; "
                "give the onsets in the order of the events."
            )
        filled += [start + (end - start) * n / (last - first) for n in range(last - first)]
    return filled[1:]
