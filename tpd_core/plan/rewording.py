"""Cuts events out of a prompt, and leaves the rest as it was written."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from .counterfactuals import in_order
from .model import Plan
from .splitter.pieces import CONNECTIVE, cut, lower
from .splitter.style import WORD

Span = tuple[int, int]

_PAUSE = r"[\s,;.!?…，。；！？、—–→]|:(?!\d)|-{1,3}>|(?<= )-(?= )"
_GLUE = re.compile(rf"(?:{_PAUSE}|(?<![\w-])(?:{CONNECTIVE})(?![\w-]))+")
_FRONTED = re.compile(r"(^|[.!?]\s+)(?:(?:just|right) )?(?:after|when|once|as soon as|before|until) ([^,.]+)$", re.I)
_NEEDS_WHAT_PRECEDES = re.compile(r"\s*|.*\b(?:after|that|which)\s*", re.IGNORECASE | re.DOTALL)
_EMPTY_WEIGHT = re.compile(r"\(+(?::[\d.]+)?\)+")
_SPACED_LETTERS = re.compile(r"[^\W\u0e00-\U0010ffff]{2}")  # Chinese, Japanese and Thai have no gaps between words


class _Part(NamedTuple):
    glue: str
    """The punctuation and connective before it."""
    text: str
    event: int | None = None
    """Its index among the events; None for the scene."""


def cut_after(plan: Plan, count: int) -> str | None:
    """The prompt with only its first `count` events. None if a later one is not in the prompt's own words."""
    located = list(_locate(plan))
    if not all(located[count:]):
        return None
    spans = sorted((span, index) for index, own in enumerate(located) for span in own)
    return _without(list(_parts(plan.prompt, spans)), range(count, len(located)))


def _locate(plan: Plan) -> Iterator[list[Span]]:
    """Where each event stands in the prompt: one span, several if style words interrupt it, or none."""
    prompt, early = lower(plan.prompt), lower(plan.early)
    position = 0
    scene_end = next((i for i, pair in enumerate(zip(prompt, early, strict=False)) if pair[0] != pair[1]), len(early))
    for event in plan.events:
        text = lower(event.text).strip(" .。")
        # The scene may use an event's words too, and "B after A" tells events out of order.
        starts = (max(position, scene_end - len(text) + 1), 0)
        tries = chain(
            ([span] for start in starts if (span := _find(text, prompt, start))),
            (_interrupted(text, prompt, start, early) for start in starts),
        )
        spans = next(filter(None, tries), [])
        for start, position in spans:
            prompt = prompt[:start] + "\0" * (position - start) + prompt[position:]
        yield spans


def _find(text: str, prompt: str, start: int) -> Span | None:
    """The next place where `text` stands as whole words."""
    while text and (start := prompt.find(text, start)) >= 0:
        span = (start, start + len(text))
        if not any(edge and _SPACED_LETTERS.match(prompt, edge - 1) for edge in span):
            return span
        start += 1
    return None


def _interrupted(text: str, prompt: str, position: int, early: str) -> list[Span]:
    """The longest runs of the event's words, if all that lies between them belongs to the scene."""
    spans: list[Span] = []
    while text := text.lstrip(" ,."):
        heads = [word.end() for word in re.finditer(r"\S*[^\s,.]", text)]
        count = bisect_left(heads, True, key=lambda end: not _find(text[:end], prompt, position))
        span = _find(text[: heads[count - 1]], prompt, position) if count else None
        if not span or (spans and not all(word in early for word in WORD.findall(prompt[position : span[0]]))):
            return []
        spans.append(span)
        text, position = text[span[1] - span[0] :], span[1]
    return spans


def _parts(prompt: str, spans: list[tuple[Span, int]]) -> Iterator[_Part]:
    """The whole prompt in order. The last part is its closing punctuation."""
    lowered, position = lower(prompt), 0
    for (start, end), index in [*spans, ((len(prompt), len(prompt)), None)]:
        glues = [match.span() for match in _GLUE.finditer(lowered, position, start)]
        left = glues[0][1] if glues and glues[0][0] == position else position
        right = glues[-1][0] if glues and glues[-1][1] == start else start
        if index is None:
            right = max(position, len(prompt.rstrip(" .!?…。！？")))
        if left < right:
            yield _Part(prompt[position:left], prompt[left:right])
            position = right
        yield _Part(prompt[position:start], prompt[start:end], index)
        position = end


def _without(parts: list[_Part], dropped: range) -> str:
    text, gone = "", None
    for part in parts:
        if part.event in dropped:
            gone = gone or part
        else:
            text, gone = _bridged(text, gone, part) if gone else text + part.glue + part.text, None
    # A weight round the dropped words alone goes with them.
    *before, last = _EMPTY_WEIGHT.split(text)
    return "".join(re.sub(r",? (?:(?:and|then|where|when|until) )*$", "", half) for half in before) + last


def _bridged(text: str, gone: _Part, part: _Part) -> str:
    """`text` and then `part`, where `gone` stood between them."""
    if gone.glue.strip() == ",":  # "After A, B" without B is "A"
        text = _FRONTED.sub(lambda match: match[1] + _cased_like(match[0].lstrip(".!? \n"), match[2]), text)
    if not text or text.endswith("("):
        return text + _cased_like(gone.glue + gone.text, part.text)
    if part.event is not None and part.glue.strip() == "," and "." in gone.glue:
        return f"{text}. {_cased_like(gone.glue.lstrip('. ') + gone.text, part.text)}"
    if not part.text or part.text[0] in ":)" or not _NEEDS_WHAT_PRECEDES.fullmatch(part.glue):
        return text + part.glue + part.text
    if not part.glue.strip():
        return text + (", " if part.glue else "，") + part.text
    return text + gone.glue + _cased_like(gone.text, part.text)


def _cased_like(model: str, text: str) -> str:
    return text[:1].upper() + text[1:] if model[:1].isupper() else text


def added_to_scene(early: str, events: list[str]) -> str:
    """For events in other words than the prompt's. They go before the scene's closing style words."""
    end = max((piece.end for piece in cut(early, at_connectives=False) if not piece.style), default=len(early))
    texts = [early[:end], *(event.rstrip(".。") for event in events)]
    joined = (
        in_order(texts) if early.isascii() else ("，" if "\u3000" <= early[end - 1] <= "\u9fff" else ", ").join(texts)
    )
    return joined + early[end:]
