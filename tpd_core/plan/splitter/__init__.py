"""Splits a prompt into its scene and its events, with no LLM."""

from .markup import split_marked
from .pieces import Split, missing_style
from .prose import split_prose

__all__ = ["Split", "missing_style", "split"]


def split(prompt: str) -> Split:
    return split_marked(prompt) or split_prose(prompt)
