"""Makes a Plan. For each part, a hand-set value comes first, then the prompt's own marks, the LLM, and the default."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from ..checks import require_number
from ..endpoints import NO_LLM
from ..llm import Chat
from .model import Event, LLMRecord, Plan, Sources, require_text
from .queries import ask_clauses, ask_triple
from .replies import Triple
from .splitter import Split, missing_style, split

PAPER_TRIPLE = Triple(gamma=0.5, rho_early=0.7, rho_late=0.3)


@dataclass(frozen=True)
class Request:
    """A prompt and the parts of its plan that are set by hand. None or blank text leaves a part automatic."""

    prompt: str
    early: str | None = None
    event: str | None = None
    gamma: float | None = None
    rho_early: float | None = None
    rho_late: float | None = None

    def __post_init__(self) -> None:
        require_text("prompt", self.prompt)
        for name in ("early", "event"):
            if (text := getattr(self, name)) is not None and str(text).strip():
                require_text(name, text)
        for name in Triple._fields:
            if (value := getattr(self, name)) is not None:
                require_number(name, value, high=1)


def decompose(
    prompt: str,
    *,
    early: str | None = None,
    event: str | None = None,
    gamma: float | None = None,
    rho_early: float | None = None,
    rho_late: float | None = None,
    llm: str | None = None,
    llm_model: str | None = None,
    check_cancel: Callable[[], None] = lambda: None,
) -> Plan:
    """Split `prompt` into its scene and events, and give them numbers.

    `event` may hold several, separated by |, and `gamma` is the first one's onset. `llm` names an endpoint.
    """
    request = Request(prompt, early, event, gamma, rho_early, rho_late)
    with open_chat(llm, llm_model, check_cancel) as chat:
        return make_plan(request, chat)


def open_chat(llm: str | None, model: str | None, check_cancel: Callable[[], None]) -> Chat | nullcontext[None]:
    return nullcontext() if llm in (None, NO_LLM) else Chat(llm, model, check_cancel)


def make_plan(request: Request, chat: Chat | None) -> Plan:
    prompt, early, event = map(_tidy, (request.prompt, request.early, request.event))
    parts = _with_hand_clauses(split(prompt), early, event)
    temperatures = []
    if chat and not parts.events and parts.source != "hand":
        clauses = ask_clauses(chat, parts.prompt)
        temperatures.append(clauses.temperature)
        if clauses.value is None:
            parts = replace(parts, source="fallback")
        else:
            early = ", ".join([clauses.value.early, *missing_style(parts.prompt, clauses.value.early)])
            parts = Split(parts.prompt, early, clauses.value.events, "llm")

    count = len(parts.events)
    given = [request.gamma, request.rho_early, request.rho_late]
    sources = ["hand"] * len(given)
    if parts.onsets and request.gamma is None:
        given[0], sources[0] = parts.onsets[0], "timestamps"
    # With no estimate, the scene and each event get equal shares of the clip.
    estimate, estimate_source = (1 / (count + 1), *PAPER_TRIPLE[1:]), "default"
    if chat and count and None in given:
        triple = ask_triple(chat, parts.prompt, parts.early)
        temperatures.append(triple.temperature)
        estimate, estimate_source = (triple.value, "llm") if triple.value else (PAPER_TRIPLE, "fallback")
    gamma, rho_early, rho_late = [float(estimate[i] if value is None else value) for i, value in enumerate(given)]
    sources = [estimate_source if value is None else sources[i] for i, value in enumerate(given)]

    timed = parts.onsets if sources[0] == "timestamps" else None
    onsets = timed or [gamma + (1 - gamma) * i / count for i in range(count)]
    events = tuple(Event(text, onset, rho_late) for text, onset in zip(parts.events, onsets, strict=True))
    record = None
    if chat and temperatures:
        record = LLMRecord(chat.endpoint.name, chat.model, None if None in temperatures else 0)
    return Plan(parts.prompt, parts.early, rho_early, events, Sources(parts.source, *sources), record)


def _tidy(text: str | None) -> str:
    """Pasted text has no-break spaces and loose accents that look the same as typed ones."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ").strip() if text else ""


def _with_hand_clauses(found: Split, early: str, event: str) -> Split:
    if not early and not event:
        return found
    events = tuple(text for part in event.split("|") if (text := part.strip()))
    if not early:
        early = _less_events(found, events)
    elif not events and early.split() != found.prompt.split():
        events = tuple(text for text in found.events if text not in early)
        events = events or (_words_not_in(found.prompt, early) or found.prompt,)
    return Split(found.prompt, early, events, "hand", found.onsets if len(events) == len(found.events) else None)


def _less_events(found: Split, events: tuple[str, ...]) -> str:
    """The scene, where only the events are set by hand."""
    scene, is_verbatim = found.prompt, True
    for event in events:
        pattern = rf"(?:[,;.] ?)?(?:\b(?:and|then|where|when|until|suddenly) ){{0,2}}{re.escape(event)}"
        scene, count = re.subn(pattern, "", scene, count=1, flags=re.IGNORECASE)
        is_verbatim = is_verbatim and count == 1
    if is_verbatim and (scene := " ".join(scene.split()).replace(" ,", ",").strip(" ,;.")):
        return scene
    if not found.events:
        raise ValueError(
            "event is set, but the scene cannot be told from it; set early too, or use the prompt's own words."
        )
    return found.early


def _words_not_in(prompt: str, early: str) -> str:
    words = prompt.split()
    ours, theirs = ([word.strip(",.") for word in text.lower().split()] for text in (prompt, early))
    matcher = SequenceMatcher(None, ours, theirs)
    added = [word for tag, start, end, *_ in matcher.get_opcodes() if tag != "equal" for word in words[start:end]]
    return " ".join(added).strip(" ,.")
