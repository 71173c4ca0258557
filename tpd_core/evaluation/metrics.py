"""Which metrics to take, and with which models."""

from dataclasses import dataclass

from ..checks import require_choice, require_whole_number
from ..endpoints import BUILT_IN

_EVENT_VALUES = ("events_shown", "events_in_order", "onset_error")
# The values that each evaluator gives, in the order in which they are shown.
VALUES = {
    "clip": ("clip_score", "clip_early"),
    "blip": ("blip",),
    "judge": ("tcs", "tvr", "eps", *_EVENT_VALUES),
    "miniature": ("success", "event_happens", "clean_opening", "scene_survives", *_EVENT_VALUES),
}
TITLES = {
    "clip_score": "CLIPScore",
    "clip_early": "CLIP-early",
    "blip": "BLIP",
    "tcs": "TCS",
    "tvr": "TVR",
    "eps": "EPS",
    "events_shown": "Events shown",
    "events_in_order": "Events in order",
    "onset_error": "Onset error",
    "success": "Success",
    "event_happens": "Event happens",
    "clean_opening": "Clean opening",
    "scene_survives": "Scene survives",
}
LOWER_IS_BETTER = ("clip_early", "tvr", "onset_error")
MAX_SAMPLES = 64


@dataclass(frozen=True, kw_only=True)
class Metrics:
    metrics: tuple[str, ...] = ("clip", "blip")
    clip_model: str = "openai/clip-vit-base-patch32"
    blip_model: str = "Salesforce/blip-image-captioning-base"
    judge: str = BUILT_IN
    """An endpoint's name."""
    judge_model: str = ""
    samples: int = 8
    """How many frames of a clip are scored."""

    def __post_init__(self) -> None:
        for name in self.metrics:
            require_choice("A metric", name, tuple(VALUES))
        require_whole_number("samples", self.samples, 2, MAX_SAMPLES)
