"""Reads the judge's verdicts. A reply counts only if all of it is the verdict: a number in prose is none."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ..llm import without_thinking
from .events import EVENT_KEYS
from .registry import Details, Values
from .rubrics import RUBRICS, Rubric

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_SCORE_LINE = re.compile(r"(?:score ?[:=] ?)?(?P<number>\d)(?: ?/ ?(?P<top>\d))?(?:\.|[.:)]? (?P<level>\D+))?")
_EVENT_LINE = re.compile(r"event ?(\d{1,4}) ?: ?(?:frame ?)?(none|[1-9]\d?)\b[.,;]? ?")


def _field(reply: str, name: str) -> Any:
    fenced = _FENCED.fullmatch(reply.strip())
    try:
        answer = json.loads(fenced[1] if fenced else reply)
    except (ValueError, RecursionError):
        return None
    is_verdict = isinstance(answer, dict) and answer.pop("can_judge", True) is True and len(answer) == 1
    return answer.get(name) if is_verdict else None


def _plain(reply: str) -> str:
    return " ".join(re.sub(r"[*_`]", "", reply.lower()).split())


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def read_verdict(reply: str, rubric: Rubric) -> int | None:
    """The field `score`, or the same as a bare line, which may go on only with the scale's own words for it."""
    score = _field(reply, "score")
    if not (line := _SCORE_LINE.fullmatch(_plain(reply) if score is None else str(score).removesuffix(".0"))):
        return None
    number, said = int(line["number"]), _words(line["level"] or "")
    if number not in rubric.levels or line["top"] not in (None, str(max(rubric.levels))):
        return None
    return number if said == _words(rubric.levels[number])[: len(said)] else None


def read_first_frames(reply: str, events: int, frames: int) -> tuple[int | None, ...] | None:
    """For each event, the place of its first frame, from 0, or None if it never comes."""
    numbers = _field(reply, "first_frames") or _event_lines(reply)
    if not isinstance(numbers, list) or len(numbers) != events:
        return None
    if not all(type(number) is int and 0 <= number <= frames for number in numbers):
        return None
    return tuple(number - 1 if number else None for number in numbers)


def _event_lines(reply: str) -> list[int] | None:
    """The form "EVENT 1: FRAME 3", which version 1 of the rubrics asked for."""
    found = sorted((int(event), frame) for event, frame in _EVENT_LINE.findall(_plain(reply)))
    if _EVENT_LINE.sub("", _plain(reply)) or [event for event, _ in found] != list(range(1, len(found) + 1)):
        return None
    return [0 if frame == "none" else int(frame) for _, frame in found] or None


def read_version_1_again(values: Values, details: Details) -> Values:
    """Its reader took numbers out of refusals, so each verdict comes from the raw replies once more."""

    def first_readable(name: str, read: Callable[[str], Any]) -> Any:
        replies = details.get("queries", {}).get(name, {}).get("replies", ())
        return next((value for reply in replies if (value := read(without_thinking(reply))) is not None), None)

    verdicts = {name: first_readable(name, partial(read_verdict, rubric=RUBRICS[name])) for name in RUBRICS}
    if not first_readable("timing", _event_lines):
        verdicts |= dict.fromkeys(EVENT_KEYS)
    return {key: verdicts.get(key, value) for key, value in values.items()}
