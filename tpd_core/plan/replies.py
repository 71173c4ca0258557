"""Reads an LLM's replies as models really write them. Each reader gives None rather than guess."""

import json
import re
from itertools import pairwise
from typing import NamedTuple

from .splitter.assembly import Split, split_at_quotes
from .splitter.pieces import cut
from .splitter.style import words_of

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e-?\d+)?%?"
_LONE_NUMBER = re.compile(rf"(?<![\w.]){_NUMBER}(?!\w|\.\d)")
_LABELS = (r"gamma|γ", r"early|(?:rho|ρ)[_ ]?e\b", r"late|(?:rho|ρ)[_ ]?l\b")
# After a label: an optional "(0 to 1)", punctuation, and a number that is not the start of a range.
_VALUE = rf"(?:[* ]{{0,3}}\([^()\n]{{0,60}}\))?[\W_]{{0,8}}?(?:(?:is|of) )?({_NUMBER})(?!\w|[.,]\d| ?(?:-|–|to) ?\d)"
_LABELLED = [re.compile(f"(?:{label}){_VALUE}") for label in _LABELS]
_SEPARATORS = re.compile(r"[\s,;|`*\"'()\[\].]*")
_DECIMAL_COMMAS = re.compile(r"(?<![\d.,])(\d),(\d+)(?![\d.]|,\d)")


class Triple(NamedTuple):
    gamma: float
    rho_early: float
    rho_late: float


def _triple(numbers: list[str]) -> Triple | None:
    """A number a little out of range is clamped, as in the paper. One far out is on some other scale."""
    values = [float(number.rstrip("%")) / (100 if number.endswith("%") else 1) for number in numbers]
    return Triple(*(min(1.0, max(0.0, v)) for v in values)) if all(-0.5 <= v <= 1.5 for v in values) else None


def read_triple(reply: str) -> Triple | None:
    text = reply.lower().replace("\\t", "\t").replace("<tab>", "\t").replace("−", "-")
    if "." not in text.rstrip(".") and len(_DECIMAL_COMMAS.findall(text)) > 1:
        text = _DECIMAL_COMMAS.sub(r"\1.\2", text)
    rows = {
        _triple(numbers)
        for line in text.splitlines()
        if len(numbers := _LONE_NUMBER.findall(line)) == 3 and _SEPARATORS.fullmatch(_LONE_NUMBER.sub("", line))
    }
    if rows:
        return rows.pop() if len(rows) == 1 else None
    labelled = [set(pattern.findall(text)) for pattern in _LABELLED]
    if all(labelled):
        return _triple([found.pop() for found in labelled]) if all(len(found) == 1 for found in labelled) else None
    numbers = _LONE_NUMBER.findall(re.sub(r"(?m)^\d[.)] ", "", text))
    return _triple(numbers) if len(numbers) == 3 and sum("." in number for number in numbers) >= 2 else None


def read_triples(reply: str, count: int) -> list[Triple] | None:
    """One for each event, with onsets that do not go back in time, or one for them all."""
    unnumbered = re.sub(r"(?im)^[\W_]*(?:event ?\d\b|\d[.):] )", "", reply)
    rows = re.findall(r"\{[^{}]*\}|\[[^][{}]*\]|[^\n[{]+", unnumbered) if count > 1 else [reply]
    triples = [triple for row in rows if (triple := read_triple(row))]
    is_in_order = all(earlier.gamma <= later.gamma for earlier, later in pairwise(triples))
    return triples if len(triples) in (1, count) and is_in_order else None


def read_clauses(reply: str, prompt: str) -> Split | None:
    """The prompt is cut at the events that the reply quotes, so an LLM cannot add to the scene or lose any of it."""
    try:
        answer = json.loads(reply[reply.index("{") : reply.rindex("}") + 1])
        events, first_state = answer["events"], answer.get("first_state") or ""
    except (ValueError, KeyError, RecursionError):
        return None
    if not isinstance(events, list) or not all(isinstance(text, str) for text in (*events, first_state)):
        return None
    events = [event for event in events if not _is_only_style(event)]
    if not events:
        return Split(prompt, prompt, source="llm")
    # Small models echo the instructions' examples as the first state, and list the opening among the events.
    stated, first = (set(words_of(text)) - {"a", "an", "the"} for text in (first_state, events[0]))
    is_grounded = 2 * len(stated & first) > len(stated) or (stated and first_state in events[0])
    found = split_at_quotes(prompt, events, "llm", first_state.strip() if is_grounded and not first <= stated else "")
    if found and _is_only_style(found.early) and events[1:]:
        found = split_at_quotes(prompt, events[1:], "llm")
    return found if found and not _is_only_style(found.early) else None


def _is_only_style(text: str) -> bool:
    return all(piece.style for piece in cut(text))
