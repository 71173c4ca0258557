"""The paper's six metrics. The libraries for pictures and models load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import scorers  # noqa: F401  (they register)
from .metrics import Metrics
from .scores import Scores

if TYPE_CHECKING:
    from .evaluator import Evaluator
    from .frames import Frames
    from .reading import read_frames

__all__ = ["Evaluator", "Frames", "Metrics", "Scores", "read_frames"]
_MODULES = {"Evaluator": ".evaluator", "Frames": ".frames", "read_frames": ".reading"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
