"""HunyuanVideo and HunyuanVideo 1.5."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..wrapping import wrapped
from .base import TEXT, Family, Frames, OnStep, TransformerInputs, marked_frames


class _Hunyuan(Family):
    usual_fps = 24

    def options(self, pipe: Any, sampling: Mapping[str, Any]) -> dict[str, Any]:
        if sampling["cfg"] == 1 and sampling["negative"].strip():
            raise ValueError("negative is set, but HunyuanVideo ignores it at cfg 1; raise cfg or clear it.")
        return super().options(pipe, sampling)


class HunyuanVideo(_Hunyuan):
    text_class = "HunyuanVideoPipeline"
    image_class = "HunyuanVideoImageToVideoPipeline"
    text_inputs: ClassVar = {
        "prompt_embeds": TEXT,
        "pooled_prompt_embeds": "pooled_projections",
        "prompt_attention_mask": "encoder_attention_mask",
    }
    cfg_name = "true_cfg_scale"  # its guidance_scale is an input of the network, and not CFG

    def token_limit(self, pipe: Any, prompt_embeds: Tensor) -> dict[str, int]:
        """An image adds its own tokens to the text's, so there the call's limit has to stand."""
        return {} if pipe.transformer.config.image_condition_type else super().token_limit(pipe, prompt_embeds)

    def frames(self, transformer: Any, inputs: TransformerInputs) -> Frames:
        kinds = {"latent_concat": Frames(references=1), "token_replace": Frames(given=[0], are_pinned=True)}
        return kinds.get(transformer.config.image_condition_type, Frames())

    def dtypes(self, source: str) -> dict[str, torch.dtype]:
        return {"default": torch.float16, "transformer": torch.bfloat16}


class HunyuanVideo15(_Hunyuan):
    """Its cfg is in a guider, and it has no callback."""

    text_class = "HunyuanVideo15Pipeline"
    image_class = "HunyuanVideo15ImageToVideoPipeline"
    guider_transformer = "HunyuanVideo15Transformer3DModel"
    text_inputs: ClassVar = {
        "prompt_embeds": TEXT,
        "prompt_embeds_mask": "encoder_attention_mask",
        "prompt_embeds_2": "encoder_hidden_states_2",
        "prompt_embeds_mask_2": "encoder_attention_mask_2",
    }

    def token_limit(self, pipe: Any, prompt_embeds: Tensor) -> dict[str, int]:
        return {}  # it is fixed

    def frames(self, transformer: Any, inputs: TransformerInputs) -> Frames:
        return Frames(given=marked_frames(inputs["hidden_states"][0, -1, :, 0, 0]))  # the last channel is a mask

    def is_side_pass(self, cache_context: str) -> bool:
        return cache_context != "pred_uncond"

    def defaults(self, pipe: Any) -> dict[str, Any]:
        found = {**super().defaults(pipe), "cfg": _cfg_of(pipe.guider)}
        if "width" in found:
            wide, high = pipe.default_aspect_ratio
            size = pipe.video_processor.calculate_default_height_width(high, wide, pipe.target_size)
            found["height"], found["width"] = map(int, size)
        return found

    def options(self, pipe: Any, sampling: Mapping[str, Any]) -> dict[str, Any]:
        if "width" not in self.defaults(pipe) and (sampling["width"] or sampling["height"]):
            raise ValueError("HunyuanVideo 1.5 takes the clip's shape from the image; leave width and height unset.")
        return super().options(pipe, sampling)

    def call(self, pipe: Any, options: dict[str, Any], on_step: OnStep) -> Any:
        own_guider, cfg, done = pipe.guider, options.pop(self.cfg_name), count(1)

        def report(step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            result = step(*args, **kwargs)
            on_step(next(done), pipe.num_timesteps)
            return result

        if cfg != _cfg_of(own_guider):
            pipe.guider = own_guider.new(guidance_scale=cfg, enabled=True)
        try:
            with wrapped(pipe.scheduler, "step", report):
                return pipe(**options)
        finally:
            pipe.guider = own_guider


def _cfg_of(guider: Any) -> float:
    return float(guider.guidance_scale) if guider.get_state()["enabled"] else 1
