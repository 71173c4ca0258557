"""The Plan: a prompt's clauses and numbers, and where each came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..checks import require_number, require_version
from ..stored import validated

FORMAT_VERSION = 2
MAX_PROMPT_LENGTH = 20_000
MAX_GUIDED_EVENTS = 4


def require_text(name: str, text: object, may_be_empty: bool = False) -> None:
    if not isinstance(text, str):
        raise ValueError(f"{name} is {text!r}; give text.")
    if len(text) > MAX_PROMPT_LENGTH:
        raise ValueError(f"{name} has {len(text):,} characters; shorten it to {MAX_PROMPT_LENGTH:,} or fewer.")
    if not (may_be_empty or text.strip()):
        raise ValueError(f"{name} is empty; describe what the clip shows, as in 'a calm bay where a storm rolls in'.")


@dataclass(frozen=True)
class Event:
    text: str
    gamma: float
    """Where in the clip the event starts, from 0 to 1."""
    rho: float
    """How strongly a video model favours the event, from 0 to 1."""

    def __post_init__(self) -> None:
        require_text("The event's text", self.text)
        require_number("gamma", self.gamma, high=1)
        require_number("rho_late", self.rho, high=1)


@dataclass(frozen=True)
class Sources:
    """Each is rules, marker, timestamps, llm, hand, default, or fallback (after unreadable LLM replies)."""

    clauses: str = "hand"
    gamma: str = "hand"
    rho_early: str = "hand"
    rho_late: str = "hand"

    @property
    def has_fallback(self) -> bool:
        return "fallback" in vars(self).values()


@dataclass(frozen=True)
class LLMRecord:
    endpoint: str
    model: str
    temperature: float | None
    """None if the model rejected temperature 0 and ran at its own."""
    address: str = ""
    """A hash of the endpoint's url."""


@dataclass(frozen=True)
class Plan:
    """A prompt as a scene and its events. `decompose` makes one."""

    prompt: str
    early: str
    """The prompt less all its events. It is empty if a start image is the whole scene."""
    rho_early: float
    """How strongly a video model favours the scene, from 0 to 1."""
    events: tuple[Event, ...] = ()
    sources: Sources = Sources()
    llm: LLMRecord | None = None
    frames: float | None = None
    """The clip's length, if an onset was measured against it."""
    prefixes: tuple[str, ...] = ()
    """The prompt with only its first event, with its first two, and so on: one for each guided event but the last.
    If they are not given, they are worked out from the events' texts."""

    def __post_init__(self) -> None:
        require_text("prompt", self.prompt)
        require_text("early", self.early, may_be_empty=True)
        require_number("rho_early", self.rho_early, high=1)
        if self.frames is not None:
            require_number("frames", self.frames, low=1)
        object.__setattr__(self, "events", tuple(self.events))
        prefixes = tuple(self.prefixes)
        if len(prefixes) != len(self.events[1:MAX_GUIDED_EVENTS]):
            from .splitter.assembly import prefixes_for  # slow to load, and seldom needed

            prefixes = prefixes_for(self.prompt, self.early, [event.text for event in self.events])
        for prefix in prefixes:
            require_text("A prefix", prefix)
        object.__setattr__(self, "prefixes", prefixes)

    @property
    def gamma(self) -> float:
        """The first onset."""
        return min((event.gamma for event in self.events), default=1.0)

    @property
    def rho_late(self) -> float:
        """The weakest event's rho. With no event, nothing is weaker than the scene."""
        return min((event.rho for event in self.events), default=self.rho_early)

    def require_frames(self, frames: float | None, rounding: int) -> None:
        """`frames` is the real clip's length, which a model may have rounded by less than `rounding`."""
        if self.frames and frames and abs(self.frames - frames) >= rounding:
            raise ValueError(
                f"The onsets were measured against {self.frames:g} frames, but this clip has {frames:g}; "
                f"set frames to {frames:g} in TPD Decompose."
            )

    def describe(self) -> str:
        source = self.sources
        if not self.events:
            lines = [f"No event found ({source.clauses}): this prompt samples as plain CFG. Put | before the event."]
        else:
            lines = [
                f"Scene ({source.clauses}): {self.early or '(empty)'}",
                f"  rho {self.rho_early:g} ({source.rho_early})",
            ]
        for number, event in enumerate(self.events, 1):
            lines.append(f"Event {number}: {event.text}")
            lines.append(f"  gamma {event.gamma:.3g} ({source.gamma}), rho {event.rho:g} ({source.rho_late})")
        if len(self.events) > MAX_GUIDED_EVENTS:
            last = MAX_GUIDED_EVENTS
            lines.append(f"Events {last} to {len(self.events)} are pushed as one, from event {last}'s onset.")
        if self.llm:
            note = "" if self.llm.temperature == 0 else ", which rejected temperature 0 and ran at its own"
            lines.append(f"LLM: {self.llm.model} at {self.llm.endpoint}{note}")
        if source.has_fallback:
            lines.append(
                "FALLBACK: the LLM's reply was unusable twice, so the rules or a default gave what is marked fallback."
            )
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        # Not asdict, whose deep copies would take longer than making the plan did.
        events, llm = [vars(event).copy() for event in self.events], self.llm and vars(self.llm).copy()
        return {
            "format_version": FORMAT_VERSION,
            **vars(self),
            "prefixes": list(self.prefixes),
            "events": events,
            "sources": vars(self.sources).copy(),
            "llm": llm,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Plan":
        if stored.get("format_version") != 1:  # which lacks only `frames` and `prefixes`
            require_version("The plan", stored, FORMAT_VERSION)
        return validated(
            cls, {"events": None, **stored}, "The plan"
        )  # a plan that lost its events is not one with none
