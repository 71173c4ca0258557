"""CogVideoX and CogVideoX 1.5."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .base import Family, Frames, TransformerInputs


class CogVideoX(Family):
    text_class = "CogVideoXPipeline"
    image_class = "CogVideoXImageToVideoPipeline"
    batches_cfg = True
    usual_fps = 8

    def as_video(self, tensor: Tensor, inputs: TransformerInputs) -> Tensor:
        return tensor.transpose(1, 2)

    def frames(self, transformer: Any, inputs: TransformerInputs) -> Frames:
        has_image = transformer.config.in_channels > transformer.config.out_channels
        return Frames(_padding_frames() if _is_1_5(transformer) else 0, given=[0] if has_image else [])

    def dtypes(self, source: str) -> dict[str, torch.dtype]:
        from diffusers import CogVideoXTransformer3DModel

        # Only the 2B model has no rotary embeddings, and only it was trained in float16.
        config = CogVideoXTransformer3DModel.load_config(source, subfolder="transformer")
        return {"default": torch.bfloat16 if config.get("use_rotary_positional_embeddings") else torch.float16}

    def fps(self, pipe: Any) -> int:
        return 16 if _is_1_5(pipe.transformer) else self.usual_fps

    def defaults(self, pipe: Any) -> dict[str, Any]:
        config, cell = pipe.transformer.config, pipe.vae_scale_factor_spatial
        if _is_1_5(pipe.transformer):  # as on its model card; the sample size in its config is an upper limit
            return {**super().defaults(pipe), "width": 1360, "height": 768, "frames": 81}
        size = {"width": config.sample_width * cell, "height": config.sample_height * cell}
        return {**super().defaults(pipe), **size, "frames": config.sample_frames}

    def options(self, pipe: Any, sampling: Mapping[str, Any]) -> dict[str, Any]:
        return {**super().options(pipe, sampling), "max_sequence_length": pipe.transformer.config.max_text_seq_length}


def _is_1_5(transformer: Any) -> bool:
    return transformer.config.patch_size_t is not None


def _padding_frames() -> int:
    """1.5 pads its latent to an even length with a first frame, which it cuts off before decoding.

    A padded latent looks like any other, and the count is only a local variable of the pipeline's running call.
    """
    caller = inspect.currentframe()
    while caller and "additional_frames" not in caller.f_code.co_varnames:
        caller = caller.f_back
    return int(caller.f_locals["additional_frames"]) if caller else 0
