"""Reads and suspends the cfg of a guider, which may keep one number, one for each step, or one for each stream."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

SCALES = ("cfg", "video_cfg", "audio_cfg")


def has_cfg(guider: Any, step: int | None = None) -> bool:
    """Whether the guider's scale is other than 1: at this step, or at any."""
    scales = list(guider.cfg) if isinstance(guider.cfg, list | tuple) else [guider.cfg]
    chosen = scales if step is None else [scales[min(step, len(scales) - 1)]]
    return any(not math.isclose(scale, 1.0) for scale in chosen)


@contextmanager
def cfg_suspended(guider: Any) -> Iterator[None]:
    saved = {name: getattr(guider, name) for name in SCALES if hasattr(guider, name)}
    for name, scale in saved.items():
        setattr(guider, name, [1.0] * len(scale) if isinstance(scale, list | tuple) else 1.0)
    try:
        yield
    finally:
        for name, scale in saved.items():
            setattr(guider, name, scale)
