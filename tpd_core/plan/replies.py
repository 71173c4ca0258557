"""Reads an LLM's replies as models really write them. Each reader gives None rather than guess."""

import re
from itertools import pairwise
from typing import NamedTuple

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e-?\d+)?%?"
_LONE_NUMBER = re.compile(rf"(?<![\w.]){_NUMBER}(?!\w|\.\d)")
_LABELS = (r"gamma|γ", r"early|(?:rho|ρ)[_ ]?e\b", r"late|(?:rho|ρ)[_ ]?l\b")
# After a label: an optional "(0 to 1)", punctuation, and a number that is not the start of a range.
_VALUE = rf"(?:[* ]{{0,3}}\([^()\n]{{0,60}}\))?[\W_]{{0,8}}?(?:(?:is|of) )?({_NUMBER})(?!\w|[.,]\d| ?(?:-|–|to) ?\d)"
_LABELLED = [re.compile(f"(?:{label}){_VALUE}") for label in _LABELS]
_SEPARATORS = re.compile(r"[\s,;|`*\"'()\[\].]*")
_DECIMAL_COMMAS = re.compile(r"(?<![\d.,])(\d),(\d+)(?![\d.]|,\d)")
_CLAUSE = re.compile(r"^[\W\d_]*(scene|event)s?[ _]?\d*[*\"' ]*[:=][*\"' ]*(.*)$", re.IGNORECASE | re.MULTILINE)
_NO_EVENT = re.compile(r"(?:none|no event|n/a|null)\b", re.IGNORECASE)


class Triple(NamedTuple):
    gamma: float
    rho_early: float
    rho_late: float


class Clauses(NamedTuple):
    early: str
    events: tuple[str, ...]


def _triple(numbers: list[str]) -> Triple:
    values = (float(number.rstrip("%")) / (100 if number.endswith("%") else 1) for number in numbers)
    return Triple(*(min(1.0, max(0.0, value)) for value in values))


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


def read_clauses(reply: str, prompt: str) -> Clauses | None:
    """A reply that there is no event gives the prompt as the scene."""
    text = re.sub(r"(?i)(?<=\S)[ \t,]+(?=\"?events?\d?\"?:)", "\n", re.sub(r"```\w*", "", reply))
    found = [(label.lower(), value.strip(" *\"',[]{}\r")) for label, value in _CLAUSE.findall(text)]
    scenes = [value for label, value in found if label == "scene"]
    events = tuple(value for label, value in found if label == "event")
    if any(map(_NO_EVENT.match, events or [text.strip(" *\"'\n")])):
        return Clauses(prompt, ())
    if len(scenes) != 1 or not events or not all(events):
        return None
    # Small models echo the instructions' examples, or the whole prompt.
    scene_words, prompt_words = (set(re.findall(r"[a-z]{4,}|[^\W\x00-\u024f]", t.lower())) for t in (scenes[0], prompt))
    is_echo = not scene_words & prompt_words or scenes[0].lower().strip(". ") == prompt.lower().strip(". ")
    return None if is_echo else Clauses(scenes[0], events)
