"""Signs, with no key, that the events came and that the picture held. Both compare a clip with its own opening."""

import math
from statistics import fmean

import numpy as np
from PIL import Image

from ..plan.model import Plan
from .clip import ClipModel
from .frames import Frames
from .registry import Result

# Each sign counts for nothing at the first value, and fully at the second.
LOG_ODDS_RISE = (0, math.log(100))
BURNT_SHARE = (0.02, 0.1)
ROUGHNESS_RATIO = (1.25, 2)
BURN_MARGIN = 4  # of 255
LEAST_ROUGHNESS = 2  # of 255, so that a video codec's noise on a flat picture is no sign
LONGEST_SIDE = 256


def score_signs(frames: Frames, plan: Plan, clip: ClipModel) -> Result:
    burnt, roughness = zip(*map(_burn_and_roughness, frames.images), strict=True)
    burn, harshness = max(burnt) - burnt[0], max(roughness) / roughness[0]
    kept = 1 - max(_ramp(burn, BURNT_SHARE), _ramp(harshness, ROUGHNESS_RATIO))
    details = {"model": clip.name, "burn": burn, "harshness": harshness}
    if not plan.events:
        return Result({"picture_kept": kept}, details)
    rises = _log_odds_rises(frames, plan, clip)
    came = fmean(_ramp(rise, LOG_ODDS_RISE) for rise in rises)
    return Result({"clean_event": came * kept, "event_came": came, "picture_kept": kept}, details | {"rises": rises})


def _log_odds_rises(frames: Frames, plan: Plan, clip: ClipModel) -> list[float]:
    """For each event, how much more the model prefers it to the scene after its onset than in the first frame."""
    images = [frames.images[0], *frames.images[frames.first_late(plan.gamma) :]]
    texts = clip.embed_texts([plan.early, *(event.text for event in plan.events)])
    log_odds = clip.model.logit_scale.exp().item() * (texts[1:] - texts[0]) @ clip.embed_images(images).T
    late_counts = (len(frames.images) - frames.first_late(event.gamma) for event in plan.events)
    return [(row[-count:].mean() - row[0]).item() for row, count in zip(log_odds, late_counts, strict=True)]


def _burn_and_roughness(image: Image.Image) -> tuple[float, float]:
    """The share of values at black or white, and how far a pixel typically lies from its four neighbours."""
    small = image.copy()
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
    pixels = np.asarray(small, np.float32)
    burnt = np.mean((pixels < BURN_MARGIN) | (pixels > 255 - BURN_MARGIN))
    edged = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), "edge")
    neighbours = (edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:]) / 4
    return float(burnt), max(float(np.sqrt(np.mean((pixels - neighbours) ** 2))), LEAST_ROUGHNESS)


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))
