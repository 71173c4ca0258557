"""Wan 2.1 and 2.2, and the miniature, which is a small Wan."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .base import Family, Frames, TransformerInputs, marked_frames, pinned_frames

MASK_CHANNELS = 4  # one for each video frame of a latent frame


class Wan(Family):
    text_class = "WanPipeline"
    image_class = "WanImageToVideoPipeline"
    guider_transformer = "WanTransformer3DModel"
    usual_fps = 16

    def transformers(self, pipe: Any) -> list[Any]:
        experts = (getattr(pipe, name, None) for name in ("transformer", "transformer_2"))
        return [expert for expert in dict.fromkeys(experts) if expert is not None]

    def frames(self, transformer: Any, inputs: TransformerInputs) -> Frames:
        latent, channels = inputs["hidden_states"], transformer.config.out_channels
        if latent.shape[1] == channels:
            return pinned_frames(inputs["timestep"], latent.shape[2])
        # A mask follows the noisy channels. It marks the first image, and the last if there is one.
        return Frames(given=marked_frames(latent[0, channels : channels + MASK_CHANNELS, :, 0, 0].any(0)))

    def takes_text_and_image(self, index: Mapping[str, Any]) -> bool:
        return _is_5b(index)

    def dtypes(self, source: str) -> dict[str, torch.dtype]:
        return {"default": torch.bfloat16, "vae": torch.float32, "image_encoder": torch.float32}

    def fps(self, pipe: Any) -> int:
        return 24 if _is_5b(pipe.config) else self.usual_fps


class Miniature(Wan):
    text_class = "MiniaturePipeline"

    def fps(self, pipe: Any) -> int:
        return int(pipe.own_sampling["fps"])

    def defaults(self, pipe: Any) -> dict[str, Any]:
        return dict(pipe.own_sampling)

    def options(self, pipe: Any, sampling: Mapping[str, Any]) -> dict[str, Any]:
        for name in ("width", "height", "frames"):
            if sampling[name] != (own := pipe.own_sampling[name]):
                raise ValueError(f"{name} is {sampling[name]}, but the miniature knows only {own}; leave it unset.")
        return {**super().options(pipe, sampling), "output_type": "latent"}

    def video(self, pipe: Any, output: Any) -> Tensor:
        video: Tensor = pipe.codec.decode(output.frames.cpu())[0]
        return video.transpose(0, 1)


def _is_5b(config: Mapping[str, Any]) -> bool:
    """Only Wan 2.2 TI2V 5B has a timestep for each token."""
    return bool(config.get("expand_timesteps"))
