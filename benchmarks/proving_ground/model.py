"""A flow transformer of 4.7 million parameters, which draws the world from text or from a first frame."""

import math
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from .world import FRAMES, NONE, SIZE

WEIGHTS = Path(__file__).with_name("weights.safetensors")
WIDTH, HEADS, LAYERS = 256, 4, 5
PATCH = 8
SIDE = SIZE // PATCH
WORDS = NONE + 1  # for each of a caption's three slots


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(6, WIDTH))
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.down.weight)

    def forward(self, tokens: Tensor, modulation: Tensor) -> Tensor:
        halves = (modulation + self.table)[:, :, None].chunk(2, 1)
        for layer, half in zip((self._attend, self._feed_forward), halves, strict=True):
            scale, shift, gate = half.unbind(1)
            tokens = tokens + (1 + gate) * layer(functional.layer_norm(tokens, (WIDTH,)) * (1 + scale) + shift)
        return tokens

    def _attend(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(tokens).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        query, key = (functional.rms_norm(side, side.shape[-1:]).to(value.dtype) for side in (query, key))
        mixed = functional.scaled_dot_product_attention(query, key, value, scale=0.2)
        result: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return result

    def _feed_forward(self, tokens: Tensor) -> Tensor:
        result: Tensor = self.down(functional.gelu(self.up(tokens)))
        return result


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(2 * 3 * PATCH**2, WIDTH)
        axes = ((FRAMES, 1, 1), (SIDE, 1), (SIDE,))
        self.places = nn.ParameterList(nn.Parameter(0.5 * torch.randn(*axis, WIDTH)) for axis in axes)
        self.words = nn.Embedding(3 * WORDS, WIDTH)
        self.condition = nn.Sequential(nn.Linear(WIDTH + 65, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU())
        self.modulate, self.last = nn.Linear(WIDTH, 7 * WIDTH), nn.Linear(WIDTH, 3 * PATCH**2)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        nn.init.zeros_(self.modulate.weight)
        nn.init.zeros_(self.last.weight)

    def forward(self, latent: Tensor, sigma: Tensor, captions: Tensor, first: Tensor) -> Tensor:
        """The velocity. `sigma` is [B] and `captions` [B, 3]. `first` is the first frame, or zeros for none."""
        level = sigma.view(-1, 1, 1, 1, 1)
        variance = level**2 + (1 - level) ** 2
        modulation = self._modulation(sigma, captions, first)
        pixels = torch.cat([latent / variance.sqrt(), first.expand_as(latent)], 1)
        patches = pixels.view(-1, 6, FRAMES, SIDE, PATCH, SIDE, PATCH).permute(0, 2, 3, 5, 1, 4, 6).flatten(4)
        tokens = (self.embed(patches) + sum(self.places)).flatten(1, 3) + modulation[:, 6:]
        for block in self.blocks:
            tokens = block(tokens, modulation[:, :6])
        patches = self.last(tokens).float().view(-1, FRAMES, SIDE, SIDE, 3, PATCH, PATCH)
        output = patches.permute(0, 4, 1, 2, 5, 3, 6).reshape(latent.shape)
        velocity: Tensor = (2 * level - 1) / variance * latent + output / variance.sqrt()
        return velocity

    def _modulation(self, sigma: Tensor, captions: Tensor, first: Tensor) -> Tensor:
        frequencies = torch.linspace(-3, math.log(4), 32, device=sigma.device).exp()
        angles = torch.logit(sigma.clamp(0.002, 0.999))[:, None] * frequencies
        words = self.words(captions + WORDS * torch.arange(3, device=sigma.device)).sum(1)
        has_first = first.flatten(1).any(1, keepdim=True).float()
        condition = self.condition(torch.cat([words, angles.sin(), angles.cos(), has_first], 1))
        modulation: Tensor = self.modulate(condition).unflatten(1, (7, WIDTH)).float()
        return modulation


def load_model(path: Path = WEIGHTS, device: str = "cpu") -> Model:
    model = Model()
    model.load_state_dict({name: weight.float() for name, weight in load_file(path).items()})
    return model.to(device).eval()
