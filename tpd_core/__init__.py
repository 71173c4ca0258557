"""Temporal Prior Decoupling: makes the event in a video prompt happen."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .guidance.schedule import needed_branches
from .guidance.settings import Settings
from .plan.decompose import decompose
from .plan.model import Event, Plan

if TYPE_CHECKING:
    from . import pipelines
    from .guidance.guide import guide
    from .guidance.trace import Trace

__all__ = ["Event", "Plan", "Settings", "Trace", "decompose", "guide", "needed_branches", "pipelines"]


def __getattr__(name: str) -> Any:
    # These need torch, which takes seconds to import; making plans does not.
    if name in ("guide", "Trace"):
        return getattr(import_module(f".guidance.{name.lower()}", __name__), name)
    if name == "pipelines":
        return import_module(".pipelines", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
