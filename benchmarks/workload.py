"""The model sizes, the prompt and the literal TPD that both hosts are timed on."""

import zlib
from typing import NamedTuple

import torch
from torch import Tensor

PROMPT, SCENE = "a calm bay where a storm rolls in", "a calm bay"
BOUNDS = {"paper": "literal", "standard": "relative", "fast": "relative"}  # for each schedule that is timed
SHIFT = 5.0


class Wan(NamedTuple):
    """A Wan transformer with random weights, and its clip."""

    dim: int
    heads: int
    ffn_dim: int
    layers: int
    text_dim: int
    tokens: int
    width: int
    height: int
    frames: int

    def embed(self, text: str) -> Tensor:
        seeded = torch.Generator().manual_seed(zlib.crc32(text.encode()))
        return torch.randn(1, self.tokens, self.text_dim, generator=seeded)


MODELS = {
    "tiny": Wan(128, 2, 512, 4, 64, 8, 64, 64, 29),
    "small": Wan(384, 6, 1536, 6, 256, 32, 192, 128, 17),
    "medium": Wan(384, 6, 1536, 6, 256, 32, 288, 192, 21),
    "1.3B": Wan(1536, 12, 8960, 30, 4096, 512, 832, 480, 33),
}


def literal_tpd(uncond: Tensor, text: Tensor, scene: Tensor, cfg: float, progress: float) -> Tensor:
    """The paper's formula as it reads, one frame at a time."""
    update, direction = cfg * (text - uncond).float(), (text - scene).float()
    frames = text.shape[2]
    for item in range(len(text)):
        for frame in range(frames):
            delta, a = update[item, :, frame], direction[item, :, frame]
            bound = (1 - progress) * torch.sigmoid(torch.tensor(10 * (frame / frames - 0.5))) * a.norm()
            if (shortfall := bound - (a * delta).sum()) > 0:
                delta += shortfall / (a.norm() ** 2 + 1e-8) * a
    return (uncond + update).to(text.dtype)
