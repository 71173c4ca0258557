"""Puts a prompt together again with some of its events left out. TPD subtracts two such prompts, so all else stays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..model import MAX_GUIDED_EVENTS
from ..onsets import Time
from .pieces import CONNECTIVE, SCENE, Piece, cut, is_chinese, lower, with_style_apart

_PAUSES = " \t\r\n,;:.!?…，。；：！？、—–"
_LAST_CONNECTIVE = re.compile(rf"(?:(?<![a-z-])(?:{CONNECTIVE})[ ,]*){{1,3}}$")
_HAS_PAUSE = re.compile(r"[^\w \t]")
_ENDS_SPEECH = re.compile(r"[.!?。！？][\"”」]$")


@dataclass(frozen=True)
class Split:
    prompt: str
    """Less our marks."""
    early: str
    events: tuple[str, ...] = ()
    source: str = "rules"
    prefixes: tuple[str, ...] = ()
    """As in a Plan."""
    onsets: tuple[Time | None, ...] = ()
    """One for each event, or none at all."""
    seconds: float | None = None
    """Where the last timestamp ends, if it says so."""


def assemble(text: str, pieces: list[Piece], source: str) -> Split:
    """`pieces` are in the text's order, and the events that own them are numbered from 1."""
    by_event: dict[int, list[int]] = {}
    for index, piece in enumerate(pieces):
        if piece.owner != SCENE and piece.start < piece.end:
            by_event.setdefault(piece.owner, []).append(index)
    owners = sorted(by_event)
    early, *prefixes = (_with_events_before(text, pieces, owner) for owner in owners[:MAX_GUIDED_EVENTS])
    events = (_event_text(text, pieces, by_event[owner], owners[-1] + 1) for owner in owners)
    return Split(text, early, tuple(events), source, tuple(prefixes))


def _event_text(text: str, pieces: list[Piece], own: list[int], absent: int) -> str:
    words, label = _joined(text, pieces, own, absent), text[pieces[own[0]].lead : pieces[own[0]].start]
    closes_label = "(" in label and words.count(")") > words.count("(")  # as in "(at 1 second: he jumps)"
    return words.removesuffix(")") if closes_label else words


def _with_events_before(text: str, pieces: list[Piece], event: int) -> str:
    kept = [index for index, piece in enumerate(pieces) if piece.owner < event or piece.instead]
    if not kept:
        return ""
    first, last = pieces[0], pieces[-1]
    opening = text[: first.start if max(first.owner, first.leads_to) < event else first.lead] * (kept[0] == 0)
    is_sentence = (
        last.owner < event or pieces[kept[-1]].whole_clip or any(SCENE < piece.owner < event for piece in pieces)
    )
    joined = _joined(text, pieces, kept, event)
    closing = text[last.end :] or "." * text.startswith(".", pieces[kept[-1]].end)
    return opening + joined + closing * (is_sentence and not _ENDS_SPEECH.search(joined))


def _joined(text: str, pieces: list[Piece], kept: Sequence[int], absent: int) -> str:
    """Events from number `absent` on are not there. Neighbours keep what stood between them."""
    parts: list[str] = []
    for index, previous in zip(kept, [None, *kept], strict=False):
        piece = pieces[index]
        words = piece.instead if piece.owner >= absent and piece.instead else text[piece.start : piece.end]
        if previous is not None:
            between = text[pieces[index - 1].end : piece.lead]
            loses_link = piece.leads_to >= absent
            if (previous != index - 1 or loses_link) and not _HAS_PAUSE.search(between):
                between = "，" if is_chinese(parts[-1][-1:]) else f"{piece.mark or ','} "
            if _ENDS_SPEECH.search(parts[-1]):
                between = between.lstrip(".")
            if loses_link and "." in between:
                words = words[:1].upper() + words[1:]
            parts.append(between if loses_link else between + text[piece.lead : piece.start])
        parts.append(words)
    return "".join(parts)


def connective_before(text: str, end: int, limit: int) -> int:
    """Where the connective that stands just before `end` starts, or else `end`. It lies after `limit`."""
    start = max(limit + 1, end - 40)
    before = max(0, start - 1)  # a letter there would be part of a longer word
    found = _LAST_CONNECTIVE.search(lower(text[before:end]), start - before)
    return before + found.start() if found else end


def split_at_quotes(prompt: str, events: Sequence[str], source: str, first_state: str = "") -> Split | None:
    """For events that a user or an LLM names in the prompt's own words. None if one of them is not there.

    `first_state` stands in for the first event where no scene would be left, as "a green leaf" for "a leaf reddens".
    """
    rest, spans = lower(prompt), []
    for number, event in reversed(list(enumerate(events, 1))):
        words = r"\s+".join(map(re.escape, lower(event).strip(_PAUSES).split()))
        # The scene may use an event's words too, and it comes first.
        found = list(re.finditer(rf"(?<![a-z0-9]){words}(?![a-z0-9])", rest)) if re.search(r"\w", event) else []
        if not found:
            return None
        start, end = found[-1].span()
        spans.append((start, end, number))
        rest = rest[:start] + "\0" * (end - start) + rest[end:]
    pieces, position = list[Piece](), 0
    for start, end, number in sorted(spans):
        if prompt[start - 1 : start] == prompt[end : end + 1] == '"':  # a value in a JSON prompt
            own = [Piece(start - 1, start - 1, end + 1, ",", instead='""')]
        else:
            own = cut(prompt, start, end, at_connectives=False)
            own[0].lead, own[0].mark = max(position, connective_before(prompt, start, -1)), ","
        for piece in [piece for piece in own if not piece.style] or own:
            piece.owner = number
        pieces += cut(prompt, position, own[0].lead, at_connectives=False) + with_style_apart(prompt, own)
        position = max(end, own[-1].end)
    pieces += cut(prompt, position, at_connectives=False)
    if all(piece.owner or piece.style for piece in pieces):
        next(piece for piece in pieces if piece.owner == 1).instead = first_state
    return assemble(prompt, pieces, source)


def _as_clause(event: str) -> str:
    """ "And then the lid closes." becomes "the lid closes"."""
    clause = re.sub(r"(?i)^(?:and |then )+", "", event).rstrip(".。")
    return re.sub(r"^(?:The|An?) ", lambda article: article[0].lower(), clause)


def prefixes_for(prompt: str, early: str, events: Sequence[str]) -> tuple[str, ...]:
    """For a scene and events from elsewhere. Those in other words than the prompt's go before the closing style."""
    if len(events) < 2:
        return ()
    if quoted := split_at_quotes(prompt, events, ""):
        return quoted.prefixes
    end = max((piece.end for piece in cut(early, at_connectives=False) if not piece.style), default=len(early))
    joint = ", then " if prompt.isascii() else "，" if is_chinese(prompt[-1]) else ", "
    texts = [early[:end], *map(_as_clause, events[:MAX_GUIDED_EVENTS])]
    return tuple(joint.join(filter(None, texts[:count])) + early[end:] for count in range(2, len(texts)))
