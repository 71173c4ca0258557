"""TPD in stock diffusers pipelines."""

from typing import TYPE_CHECKING, Any

from .attachment import attach

if TYPE_CHECKING:
    from .guider import TPDGuidance

__all__ = ["TPDGuidance", "attach"]


def __getattr__(name: str) -> Any:
    if name == "TPDGuidance":  # its base class loads diffusers
        from .guider import TPDGuidance

        return TPDGuidance
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
