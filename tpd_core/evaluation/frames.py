"""The frames of a clip that are scored, and their split into early and late."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from ..checks import require_whole_number
from .metrics import MAX_SAMPLES, Metrics

BLANK_RANGE = 4  # of 255: what a video codec may add to a flat colour


def even_indices(total: int, samples: int) -> tuple[int, ...]:
    """Evenly spaced, with the first and the last. A short clip gives each frame once."""
    require_whole_number("samples", samples, 2, MAX_SAMPLES)
    if total < 2:
        raise ValueError(f"The clip has {total} frame(s), but it takes two to tell early from late. Give a video.")
    return tuple(np.linspace(0, total - 1, min(samples, total)).round().astype(int).tolist())


def as_rgb(image: Image.Image) -> Image.Image:
    """What a player shows: transparent parts are black."""
    if image.mode.startswith("I"):  # 16-bit grey, which convert would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image.convert("RGB")


def to_image(frame: Any) -> Image.Image:
    """`frame` is a tensor or array [H, W] or [H, W, 1 to 4], of bytes or of floats in 0..1."""
    if hasattr(frame, "is_floating_point"):
        frame = (frame.float() if frame.is_floating_point() else frame).numpy(force=True)
    if frame.ndim not in (2, 3) or frame.shape[2:] > (4,) or not frame.size:
        raise ValueError(f"A frame has shape {frame.shape}; give the clip as [frames, height, width, channels].")
    if frame.dtype != np.uint8:
        if not np.isfinite(frame).all():
            raise ValueError("The frames hold NaN or infinity, so the render failed. Check the sampler and the VAE.")
        if frame.min() < -0.5 or frame.max() > 2:
            raise ValueError(f"The pixels run from {frame.min():g} to {frame.max():g}; give them from 0 to 1.")
        frame = (frame.clip(0, 1) * 255).round().astype(np.uint8)
    return as_rgb(Image.fromarray(frame[..., 0] if frame.shape[2:] == (1,) else frame))


@dataclass(frozen=True)
class Frames:
    images: tuple[Image.Image, ...]
    indices: tuple[int, ...]
    total: int
    """The length of the whole clip."""

    @classmethod
    def sample(cls, clip: Any, samples: int = Metrics.samples) -> "Frames":
        """`clip` is a tensor or array [frames, height, width, channels], or a list of PIL images."""
        indices = even_indices(len(clip), samples)
        chosen = (clip[index] for index in indices)
        return cls(tuple(as_rgb(f) if isinstance(f, Image.Image) else to_image(f) for f in chosen), indices, len(clip))

    @property
    def positions(self) -> list[float]:
        return [index / (self.total - 1) for index in self.indices]

    def first_late(self, gamma: float) -> int:
        """How many sampled frames are early: those before gamma, but never none and never all."""
        return min(max(sum(position < gamma for position in self.positions), 1), len(self.indices) - 1)

    @property
    def is_blank(self) -> bool:
        """Whether every frame is the same flat colour, as after a failed render."""
        lows, highs = np.array([image.getextrema() for image in self.images]).T
        return bool((highs.max(1) - lows.min(1)).max() <= BLANK_RANGE)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for image in self.images:
            digest.update(image.tobytes())
        return digest.hexdigest()
