"""TPD in stock diffusers pipelines. torch and diffusers load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .attachment import attach
    from .guider import TPDGuidance

__all__ = ["TPDGuidance", "attach"]
_MODULES = {"attach": ".attachment", "TPDGuidance": ".guider"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
