"""The BLIP metric: captions of the frames, set against the prompt by CLIP's text tower."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from PIL import Image

from ..plan.model import Plan
from .clip import BATCH, ClipModel
from .frames import Frames
from .pretrained import Pretrained
from .scores import Result

MAX_CAPTION_TOKENS = 30


def _fused_attention(layer: Any, hidden_states: torch.Tensor, *_: object, **__: object) -> tuple[torch.Tensor, None]:
    """transformers works out BLIP's whole attention matrix, which takes a fifth of a caption's time."""
    query, key, value = layer.qkv(hidden_states).unflatten(-1, (3, layer.num_heads, -1)).permute(2, 0, 3, 1, 4)
    attended = torch.nn.functional.scaled_dot_product_attention(query, key, value)
    return layer.projection(attended.transpose(1, 2).flatten(2)), None


class BlipModel(Pretrained):
    def __init__(self, name: str) -> None:
        super().__init__("blip_model", name, "AutoModelForImageTextToText")
        for layer in self.model.modules():
            if type(layer).__name__ == "BlipAttention":
                layer.forward = partial(_fused_attention, layer)

    @torch.inference_mode()
    def caption(self, images: Sequence[Image.Image]) -> list[str]:
        captions: list[str] = []
        for start in range(0, len(images), BATCH):
            inputs = self.on_device(self.processor(images=list(images[start : start + BATCH]), return_tensors="pt"))
            tokens = self.model.generate(**inputs, max_new_tokens=MAX_CAPTION_TOKENS, do_sample=False, num_beams=1)
            captions += self.processor.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return [caption.strip() for caption in captions]


def score_blip(frames: Frames, plan: Plan, blip: BlipModel, clip: ClipModel) -> Result:
    captions = blip.caption(frames.images)
    embedded = clip.embed_texts([plan.prompt, *captions])
    similarity = embedded[1:] @ embedded[0]
    details = {"model": blip.name, "text_model": clip.name, **clip.text_record(prompt=plan.prompt)}
    return Result(
        {"blip": similarity.mean().item()}, {**details, "captions": captions, "similarity": similarity.tolist()}
    )
