"""Finds the video, and the frames of the clip itself, in what a sampler hands over."""

import math
from collections.abc import Sequence
from typing import Any

import comfy.latent_formats
import torch

from ...tpd_core import Settings
from ...tpd_core.plan.onsets import ClipLength
from .counterfactual import Conds

WAN_ANIMATE = ("animate", "animate2")
# MiniMax H3 has one frame rate, and its latent frames stand for this many video frames, over and over.
H3_FPS, H3_FRAMES = 24, (1, 4, 4, 4, 4)


class Layout:
    """A latent is one [B, C, F, H, W] video, or several streams that the host flattens into [B, 1, N]."""

    def __init__(self, shapes: Sequence[Sequence[int]], noise: torch.Tensor, model: Any) -> None:
        index = max(range(len(shapes)), key=lambda stream: len(shapes[stream]))
        self.shape = tuple(shapes[index])
        self.has_audio = len(shapes) > 1
        self._shapes, self._whole_shape, self._model = shapes, noise.shape, model
        start = sum(math.prod(shape[1:]) for shape in shapes[:index])
        self._span = slice(start, start + math.prod(self.shape[1:]))

    @property
    def _is_video(self) -> bool:
        return sum(len(shape) == 5 for shape in self._shapes) == 1

    @property
    def frame_stride(self) -> int:
        """The most video frames that one latent frame stands for."""
        return int(self._model.latent_format.temporal_downscale_ratio)

    def require_video(self) -> None:
        if not self._is_video:
            raise ValueError(
                f"TPD needs exactly one video latent of shape [batch, channels, frames, height, width], but "
                f"{type(self._model).__name__} samples {' + '.join(str(list(shape)) for shape in self._shapes)}; "
                "remove TPD from this model."
            )

    def require_whole(self, latent: torch.Tensor) -> None:
        if latent.shape != self._whole_shape:
            raise ValueError(
                f"This sampler denoises {list(latent.shape)} out of {list(self._whole_shape)} at a time, so TPD "
                "cannot tell early frames from late ones; use a sampler that denoises the whole clip."
            )

    def video(self, latent: torch.Tensor) -> torch.Tensor:
        """A view, if `latent` is contiguous."""
        return latent.flatten(1)[:, self._span].view(self.shape)

    def reference_frames(self, positive: Conds) -> tuple[int, int]:
        """How many frames stock nodes put before the clip, and how many after it."""
        entry = positive[0]
        leading = max(map(_vace_references, entry.get("vace_frames", [])), default=0)
        if self._model.model_config.unet_config.get("model_type") in WAN_ANIMATE and "concat_latent_image" in entry:
            leading = 1  # there is always one picture of the character
        guides = entry.get("keyframe_idxs")  # LTX lists the place of each of its guides' tokens
        return leading, 0 if guides is None else guides.shape[2] // math.prod(self.shape[3:])

    def clip_length(self, positive: Conds, settings: Settings) -> ClipLength:
        """Of the decoded clip. Its rate is known only where the conditioning or the model has one."""
        if not self._is_video:
            return ClipLength()
        latent_frames = max(1, self.shape[2] - sum(settings.reference_frames(*self.reference_frames(positive))))
        if self._model.model_config.unet_config.get("image_model") == "minimax_h3":
            return ClipLength(sum(H3_FRAMES[n % len(H3_FRAMES)] for n in range(latent_frames)), H3_FPS)
        return ClipLength((latent_frames - 1) * self.frame_stride + 1, positive[0].get("frame_rate") or None)


def _vace_references(control: torch.Tensor) -> int:
    """VACE keeps no count, but pads a reference's second half with the VAE's mean, which no encoded frame equals."""
    padding = control[:1, control.shape[1] // 2 :]
    mean = comfy.latent_formats.Wan21().process_out(torch.zeros_like(padding))
    return int((padding == mean).movedim(2, 0).flatten(1).all(1).cumprod(0).sum())
