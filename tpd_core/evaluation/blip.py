"""The BLIP metric: captions of the frames, set against the prompt by CLIP's text tower."""

from collections.abc import Sequence

import torch
from PIL import Image

from ..plan.model import Plan
from .clip import BATCH, ClipModel
from .frames import Frames
from .pretrained import Pretrained
from .registry import Result

MAX_CAPTION_TOKENS = 30


class BlipModel(Pretrained):
    def __init__(self, name: str) -> None:
        super().__init__("blip_model", name, "AutoModelForImageTextToText")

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
