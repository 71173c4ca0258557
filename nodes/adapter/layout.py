"""Finds the video, and the frames of the clip itself, in what a sampler hands over."""

import math
from collections.abc import Sequence
from typing import Any

import comfy.latent_formats
import torch

from .counterfactual import Conds

WAN_ANIMATE = ("animate", "animate2")


class Layout:
    """A latent is one [B, C, F, H, W] video, or several streams that the host flattens into [B, 1, N]."""

    def __init__(self, shapes: Sequence[Sequence[int]], noise: torch.Tensor, model_name: str) -> None:
        videos = [index for index, shape in enumerate(shapes) if len(shape) == 5]
        if len(videos) != 1:
            raise ValueError(
                f"TPD needs exactly one video latent of shape [batch, channels, frames, height, width], but "
                f"{model_name} samples {' + '.join(str(list(shape)) for shape in shapes)}. Remove TPD from this model."
            )
        self.shape = tuple(shapes[videos[0]])
        self.has_audio = len(shapes) > 1
        self._whole_shape = noise.shape
        self._model_name = model_name
        start = sum(math.prod(shape[1:]) for shape in shapes[: videos[0]])
        self._span = slice(start, start + math.prod(self.shape[1:]))

    def require_whole(self, latent: torch.Tensor) -> None:
        if latent.shape != self._whole_shape:
            raise ValueError(
                f"This sampler gives {self._model_name} {list(latent.shape)} out of {list(self._whole_shape)} at "
                "a time, so TPD cannot tell early frames from late ones. Use a sampler that denoises the whole clip."
            )

    def video(self, latent: torch.Tensor) -> torch.Tensor:
        """A view, if `latent` is contiguous."""
        return latent.flatten(1)[:, self._span].view(self.shape)

    def reference_frames(self, positive: Conds, model: Any) -> tuple[int, int]:
        """How many frames stock nodes put before the clip, and how many after it."""
        entry = positive[0]
        leading = max(map(_vace_references, entry.get("vace_frames", [])), default=0)
        if model.model_config.unet_config.get("model_type") in WAN_ANIMATE and "concat_latent_image" in entry:
            leading = 1  # there is always one picture of the character
        guides = entry.get("keyframe_idxs")  # LTX lists the place of each of its guides' tokens
        return leading, 0 if guides is None else guides.shape[2] // math.prod(self.shape[3:])


def _vace_references(control: torch.Tensor) -> int:
    """VACE keeps no count, but pads a reference's second half with the VAE's mean, which no encoded frame equals."""
    padding = control[:1, control.shape[1] // 2 :]
    mean = comfy.latent_formats.Wan21().process_out(torch.zeros_like(padding))
    return int((padding == mean).movedim(2, 0).flatten(1).all(1).cumprod(0).sum())
