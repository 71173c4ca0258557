"""Which metrics to take, and with which models."""

from dataclasses import dataclass

from ..checks import require_choice, require_whole_number
from ..endpoints import BUILT_IN
from .registry import SCORERS

MAX_SAMPLES = 64


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """What an `Evaluator` scores with. A model is a Hugging Face name or a folder."""

    metrics: tuple[str, ...] = ("clip", "blip")
    """The scorers' names."""
    clip_model: str = "openai/clip-vit-base-patch32"
    blip_model: str = "Salesforce/blip-image-captioning-base"
    judge: str = BUILT_IN
    """An endpoint's name."""
    judge_model: str = ""
    """Blank takes the endpoint's own."""
    samples: int = 8
    """How many frames of a clip are scored."""

    def __post_init__(self) -> None:
        for name in self.metrics:
            require_choice("A metric", name, tuple(SCORERS))
        require_whole_number("samples", self.samples, 2, MAX_SAMPLES)
