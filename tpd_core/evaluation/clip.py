"""CLIPScore and CLIP-early, with any CLIP- or SigLIP-style model."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from ..plan.model import Plan
from .events import steepest_rise
from .frames import Frames
from .pretrained import Pretrained
from .registry import Result

BATCH = 16
REMEMBERED_TEXTS = 4096
_BREAKS = [re.compile(pattern) for pattern in (r"[.!?;]\s|[。！？；\n]", r"[,:]\s|[，、]", r"\s")]


def _halves(text: str) -> tuple[str, str]:
    """Cut at the strongest break in the middle third."""
    middle = len(text) // 2
    for pattern in _BREAKS:
        if cuts := [found.end() for found in pattern.finditer(text, len(text) // 3, 2 * len(text) // 3)]:
            middle = min(cuts, key=lambda cut: abs(2 * cut - len(text)))
            break
    return text[:middle].strip(), text[middle:].strip()


def _unit_vectors(features: Any) -> Tensor:
    # transformers 4 returns the tensor, and 5 an object that holds it.
    return normalize(getattr(features, "pooler_output", features), dim=-1).cpu()


class ClipModel(Pretrained):
    def __init__(self, name: str) -> None:
        super().__init__("clip_model", name, "AutoModel")
        if not all(hasattr(self.model, f"get_{part}_features") for part in ("image", "text")):
            raise ValueError(f"clip_model is {name!r}, which does not embed both pictures and text as CLIP does.")
        self._tokenizer = self.processor.tokenizer
        config = self.model.config
        self.token_limit = min(self._tokenizer.model_max_length, config.text_config.max_position_embeddings)
        # SigLIP was trained on lower-case text, and reads its last position, so it needs all of its padding.
        self._is_siglip = config.model_type.startswith("siglip")
        self._known: dict[str, Tensor] = {}

    def pieces(self, text: str) -> list[str]:
        """The text in parts that the model can read whole. Cutting off its end would lose the event."""
        if len(text) < 2 or len(self._tokens(text, verbose=False)["input_ids"]) <= self.token_limit:
            return [text]
        return [piece for half in _halves(text) if half for piece in self.pieces(half)]

    def _tokens(self, text: str | list[str], **options: Any) -> Any:
        if self._is_siglip:
            text = text.lower() if isinstance(text, str) else [part.lower() for part in text]
        return self._tokenizer(text, **options)

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors. A text in several pieces gets the mean of theirs."""
        if len(self._known) > REMEMBERED_TEXTS:
            self._known.clear()
        pieces = {text: self.pieces(text) for text in texts}
        new = list(dict.fromkeys(piece for parts in pieces.values() for piece in parts if piece not in self._known))
        padding = {"padding": "max_length", "max_length": self.token_limit} if self._is_siglip else {"padding": True}
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            tokens = self.on_device(self._tokens(batch, return_tensors="pt", **padding))
            self._known.update(zip(batch, _unit_vectors(self.model.get_text_features(**tokens)), strict=True))
        return normalize(torch.stack([torch.stack([self._known[p] for p in pieces[text]]).mean(0) for text in texts]))

    @torch.inference_mode()
    def embed_images(self, images: Sequence[Image.Image]) -> Tensor:
        batches = (
            self.processor.image_processor(images=list(images[start : start + BATCH]), return_tensors="pt")
            for start in range(0, len(images), BATCH)
        )
        return torch.cat([_unit_vectors(self.model.get_image_features(**self.on_device(b))) for b in batches])

    def text_record(self, **texts: str) -> dict[str, Any]:
        return {
            "token_limit": self.token_limit,
            "text_pieces": {name: len(self.pieces(t)) for name, t in texts.items()},
        }


def score_clip(frames: Frames, plan: Plan, clip: ClipModel) -> Result:
    texts = [plan.prompt, plan.early, *(event.text for event in plan.events)]
    prompt, scene, *events = clip.embed_texts(texts) @ clip.embed_images(frames.images).T
    values = {"clip_score": prompt.mean().item()}
    if plan.events and plan.early:
        values["clip_early"] = scene[frames.first_late(plan.gamma) :].mean().item()
    similarity = {"prompt": prompt.tolist(), "scene": scene.tolist(), "events": [row.tolist() for row in events]}
    record = clip.text_record(prompt=plan.prompt, scene=plan.early)
    rises = [steepest_rise((row - scene).tolist(), frames.positions) for row in events]
    return Result(values, {"model": clip.name, **record, "similarity": similarity, "events": rises})
