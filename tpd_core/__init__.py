"""Temporal Prior Decoupling: makes the event in a video prompt happen."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .guidance.schedule import needed_branches
from .guidance.settings import Settings, counterfactual_prompts
from .miniature import scorer as _  # noqa: F401  (it registers)
from .plan.model import Event, Plan

if TYPE_CHECKING:
    from . import pipelines
    from .guidance.guide import guide
    from .guidance.run import GuidanceRun
    from .guidance.trace import Trace
    from .plan.decompose import decompose

__all__ = [
    "Event",
    "GuidanceRun",
    "Plan",
    "Settings",
    "Trace",
    "counterfactual_prompts",
    "decompose",
    "guide",
    "needed_branches",
    "pipelines",
]


# These take long to import: torch seconds, and the splitter's patterns tens of milliseconds.
_HOMES = {
    "GuidanceRun": ".guidance.run",
    "guide": ".guidance.guide",
    "Trace": ".guidance.trace",
    "decompose": ".plan.decompose",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name == "pipelines":
        return import_module(".pipelines", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
