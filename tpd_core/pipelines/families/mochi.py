"""Mochi 1."""

from .base import TEXT_AND_MASK, Family


class Mochi(Family):
    text_class = "MochiPipeline"
    text_inputs = TEXT_AND_MASK
    batches_cfg = True
    usual_fps = 30
