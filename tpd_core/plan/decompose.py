"""Makes a Plan. For each part, a hand-set value comes first, then the prompt's own marks, the LLM, and the default."""

import unicodedata
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from ..endpoints import NO_LLM
from ..llm import Asker, Chat
from .model import MAX_GUIDED_EVENTS, Event, LLMRecord, Plan, Sources, require_text
from .onsets import ClipLength, Listed, Time, read_onsets, read_rhos, read_share, spread
from .queries import ask_clauses, ask_triples
from .replies import Triple
from .splitter import Split, split
from .splitter.assembly import split_at_quotes

DEFAULT_RHO_EARLY, DEFAULT_RHO_LATE = 0.7, 0.3  # the paper's, for an unreadable reply


@dataclass(frozen=True)
class Request:
    """A prompt and the parts of its plan that are set by hand. None or blank text leaves a part automatic."""

    prompt: str
    early: str | None = None
    event: str | None = None
    gamma: str | float | None = None
    rho_early: str | float | None = None
    rho_late: Listed = None
    onsets: Listed = None
    frames: float | None = None
    fps: float | None = None

    def __post_init__(self) -> None:
        require_text("prompt", self.prompt)
        for name in ("early", "event"):
            if (text := getattr(self, name)) is not None and str(text).strip():
                require_text(name, text)
        for name in ("gamma", "rho_early"):
            object.__setattr__(self, name, read_share(name, getattr(self, name)))
        read_rhos(self.rho_late)
        ClipLength(self.frames, self.fps)
        if read_onsets(self.onsets) and self.gamma is not None:
            raise ValueError("gamma and onsets both say when the first event starts; leave one of them blank.")


def decompose(
    prompt: str,
    *,
    early: str | None = None,
    event: str | None = None,
    gamma: str | float | None = None,
    rho_early: str | float | None = None,
    rho_late: Listed = None,
    onsets: Listed = None,
    frames: float | None = None,
    fps: float | None = None,
    llm: str | None = None,
    llm_model: str | None = None,
    check_cancel: Callable[[], None] = lambda: None,
) -> Plan:
    """Split `prompt` into its scene and events, and give them numbers.

    Every keyword is automatic when it is None. `early` is the prompt without its events, and `event` holds those,
    separated by |. `gamma` is where the first one starts, from 0 to 1, or `onsets` gives each one's start; those in
    seconds or frames need the clip's `frames` and `fps`. `rho_early` and `rho_late` say how strongly a model favours
    the scene and the events, from 0 to 1. `llm` names an endpoint to ask, and `llm_model` its model. `check_cancel` is
    called while waiting for it, and may raise.
    """
    request = Request(prompt, early, event, gamma, rho_early, rho_late, onsets, frames, fps)
    with open_chat(llm, llm_model, check_cancel) as chat:
        return make_plan(request, chat)


def without_marks(text: str) -> str | None:
    """The text that is encoded for a prompt which the rules split. None if they do not, or would refuse it."""
    try:
        require_text("prompt", text)
        parts = split(_tidy(text))
    except ValueError:
        return None
    return parts.prompt if parts.events else None


def open_chat(llm: str | None, model: str | None, check_cancel: Callable[[], None]) -> Chat | nullcontext[None]:
    return nullcontext() if llm in (None, NO_LLM) else Chat(llm, model, check_cancel)


def make_plan(request: Request, chat: Asker | None) -> Plan:
    parts, temperatures = find_clauses(request, chat)
    count = len(parts.events)
    times, onset_source = _given_times(request, parts)
    clip = ClipLength(request.frames, request.fps)
    onsets = [None if time is None else clip.share(time, parts.seconds) for time in times]
    uses_frames = any(time.unit == "frame" or (time.unit == "s" and clip.seconds) for time in times if time)
    rhos = _given_rhos(request, count)
    estimates, source = list[Triple](), "default"
    if chat and count and (not onset_source or request.rho_early is None or None in rhos):
        answer = ask_triples(chat, parts.prompt, parts.early, parts.events[:MAX_GUIDED_EVENTS])
        temperatures.append(answer.temperature)
        estimates, source = (answer.value, "llm") if answer.value else ([], "fallback")
    if not onset_source:
        onsets[: len(estimates)] = [estimate.gamma for estimate in estimates]
    automatic_rhos = [estimate.rho_late for estimate in estimates] or [DEFAULT_RHO_LATE]
    automatic_rhos += automatic_rhos[-1:] * count
    events = tuple(
        Event(text, onset, automatic if rho is None else rho)
        for text, onset, rho, automatic in zip(parts.events, spread(onsets), rhos, automatic_rhos, strict=False)
    )
    rho_early = estimates[0].rho_early if estimates else DEFAULT_RHO_EARLY
    sources = Sources(
        parts.source,
        onset_source or source,
        source if request.rho_early is None else "hand",
        "hand" if read_rhos(request.rho_late) else source,
    )
    record = None
    if chat and temperatures:
        record = LLMRecord(chat.name, chat.model, None if None in temperatures else 0, chat.address)
    rho_early = float(rho_early if request.rho_early is None else request.rho_early)
    return Plan(
        parts.prompt,
        parts.early,
        rho_early,
        events,
        sources,
        record,
        clip.frames if uses_frames else None,
        parts.prefixes,
    )


def find_clauses(request: Request, chat: Asker | None) -> tuple[Split, list[float | None]]:
    """With the LLM's temperature, if it was asked."""
    parts = _with_hand_clauses(split(_tidy(request.prompt)), _tidy(request.early), _tidy(request.event))
    if not chat or parts.source != "rules":  # the user has said where it splits
        return parts, []
    answer = ask_clauses(chat, parts.prompt)
    return answer.value or replace(parts, source="fallback"), [answer.temperature]


def _given_times(request: Request, parts: Split) -> tuple[list[Time | None], str | None]:
    """Each event's onset where the user or the prompt gives it, and which of them did."""
    count = len(parts.events)
    if request.gamma is not None:
        return [Time(float(request.gamma), "share"), *[None] * count][:count], "hand"
    by_hand, blank = read_onsets(request.onsets), (None,) * count
    if by_hand:
        _require_one_each("onsets", len(by_hand), count)
    times = [own or marked for own, marked in zip(by_hand or blank, parts.onsets or blank, strict=True)]
    return times, "hand" if by_hand else "timestamps" if any(parts.onsets) else None


def _given_rhos(request: Request, count: int) -> tuple[float | None, ...]:
    rhos = read_rhos(request.rho_late) or (None,)
    if len(rhos) == 1:
        return rhos * count
    _require_one_each("rho_late", len(rhos), count)
    return rhos


def _require_one_each(name: str, given: int, events: int) -> None:
    if given != events:
        raise ValueError(
            f"{name} has {given} value{'s' * (given != 1)}, but the prompt splits into {events} "
            f"event{'s' * (events != 1)}; give one for each, or put | before an event that was missed."
        )


def _tidy(text: str | None) -> str:
    """Pasted text has no-break spaces and loose accents that look the same as typed ones."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ").strip() if text else ""


def _with_hand_clauses(found: Split, early: str, event: str) -> Split:
    if not early and not event:
        return found
    events = tuple(text for part in event.split("|") if (text := part.strip()))
    if not early:
        quoted = split_at_quotes(found.prompt, events, "hand")
        if not (quoted or found.events):
            raise ValueError(
                "event is not in the prompt's own words, so the scene cannot be told from it; set early too."
            )
        early = (quoted or found).early
    elif not events and early.split() != found.prompt.split():
        events = tuple(text for text in found.events if text not in early)
        events = events or (_words_not_in(found.prompt, early) or found.prompt,)
    onsets = found.onsets if len(events) == len(found.events) else ()
    return Split(found.prompt, early, events, "hand", onsets=onsets, seconds=found.seconds)


def _words_not_in(prompt: str, early: str) -> str:
    words = prompt.split()
    ours, theirs = ([word.strip(",.") for word in text.lower().split()] for text in (prompt, early))
    matcher = SequenceMatcher(None, ours, theirs)
    added = [word for tag, start, end, *_ in matcher.get_opcodes() if tag != "equal" for word in words[start:end]]
    return " ".join(added).strip(" ,.")
