"""Splits a prompt into its scene and its events, with no LLM: by its structure if it has one, else by its grammar."""

from .assembly import Split
from .beats import find_beats
from .prose import split_prose
from .structure import split_at_beats

__all__ = ["Split", "split"]


def split(prompt: str) -> Split:
    text, beats = find_beats(prompt)
    return (len(beats) > 1 and split_at_beats(text, beats)) or split_prose(text)
