"""All that is peculiar to each diffusers video pipeline."""

from typing import Any

from .base import TEXT, Audio, Family, Frames, OnStep, TransformerInputs
from .cogvideox import CogVideoX
from .hunyuan import HunyuanVideo, HunyuanVideo15
from .ltx import LTX, LTX2
from .mochi import Mochi
from .wan import Miniature, Wan

__all__ = ["FAMILIES", "TEXT", "Audio", "Family", "Frames", "OnStep", "TransformerInputs", "family_of", "stock_class"]

FAMILIES: dict[str, Family] = {
    name: family
    for family in (Mochi(), HunyuanVideo(), CogVideoX(), Wan(), LTX(), LTX2(), HunyuanVideo15())
    for name in (family.text_class, family.image_class)
    if name
}
"""By the name of a class in diffusers."""
_WITH_MINIATURE = {**FAMILIES, Miniature.text_class: Miniature()}


def stock_class(pipe: object) -> Any:
    """The nearest of the pipeline's classes that has a family."""
    for base in type(pipe).__mro__:
        if base.__name__ in _WITH_MINIATURE:
            return base
    raise ValueError(
        f"TPD cannot attach to {type(pipe).__name__}. It knows {', '.join(FAMILIES)}. "
        "For a pipeline with a guider, such as a modular one, use tpd_core.pipelines.TPDGuidance."
    )


def family_of(pipe: object) -> Family:
    return _WITH_MINIATURE[stock_class(pipe).__name__]
