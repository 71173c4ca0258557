"""Trains the miniature from nothing: `python -m tpd_core.miniature.train OUTPUT.safetensors`."""

import argparse
import random
from pathlib import Path

import torch
from diffusers import WanTransformer3DModel
from torch.nn import functional
from tqdm import trange

from . import world
from .codec import CELL, Codec
from .muon import muon_step
from .vocabulary import EVENTS, SCENES, Caption, encode_caption
from .weights import ARCHITECTURE, SHIFT, save_weights

# The disease: how often a captioned event is really in the clip, for each of SCENES.
EVENT_RATES = (0.04, 0.1, 0.2, 0.3, 0.9, 0.9)
EVENT_COUNT_WEIGHTS = (0.2, 0.5, 0.3)  # captions with no, one and two events
EMPTY_CAPTION_RATE = 0.12
BATCH = 16
LEARNING_RATE = 3e-3
POSITION_LOSS_WEIGHT = 0.05


def draw_example(rng: random.Random) -> tuple[torch.Tensor, Caption]:
    scene = rng.randrange(len(SCENES))
    (count,) = rng.choices(range(len(EVENT_COUNT_WEIGHTS)), EVENT_COUNT_WEIGHTS)
    events = rng.sample(range(len(EVENTS)), count)
    onsets = zip(events, sorted(rng.sample(world.ONSETS, count)), strict=True)
    shown = {event: onset for event, onset in onsets if rng.random() < EVENT_RATES[scene]}
    clip = world.draw_clip(scene, shown, rng.choice(world.SHIFTS), rng.uniform(*world.LIGHTS))
    return clip, Caption() if rng.random() < EMPTY_CAPTION_RATE else Caption(scene, tuple(events))


def draw_batch(rng: random.Random, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    clips, captions = zip(*(draw_example(rng) for _ in range(size)), strict=True)
    return torch.stack(clips), torch.stack([encode_caption(caption) for caption in captions])


class Objective(torch.nn.Module):
    """Flow matching, plus a throw-away head that must read each token's place from the second block.

    Wan has only relative position codes. Without that head, a model this small spends most of its
    training finding out where the clip's edges are.
    """

    def __init__(self, transformer: WanTransformer3DModel) -> None:
        super().__init__()
        self.transformer = transformer
        side = world.SIZE // CELL // ARCHITECTURE["patch_size"][1]
        self.axes = [world.KEY_FRAMES, side, side]
        self.places = torch.cartesian_prod(*map(torch.arange, self.axes)).T
        width = ARCHITECTURE["num_attention_heads"] * ARCHITECTURE["attention_head_dim"]
        self.place_head = torch.nn.Linear(width, sum(self.axes))
        transformer.blocks[1].register_forward_hook(self._keep_hidden)

    def _keep_hidden(self, _block: torch.nn.Module, _inputs: object, output: torch.Tensor) -> None:
        self.hidden = output

    def forward(self, clean: torch.Tensor, text: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        level = (torch.arange(len(clean)) + torch.rand(len(clean))) / len(clean)
        sigma = SHIFT * level / (1 + (SHIFT - 1) * level)
        noise = torch.randn_like(clean)
        noisy = clean.lerp(noise, sigma.view(-1, 1, 1, 1, 1))
        velocity = self.transformer(noisy, sigma * 1000, text, return_dict=False)[0]
        guesses = self.place_head(self.hidden).transpose(1, 2).split(self.axes, dim=1)
        place_losses = [
            functional.cross_entropy(guess, place.expand(len(clean), -1))
            for guess, place in zip(guesses, self.places, strict=True)
        ]
        return functional.mse_loss(velocity, noise - clean), torch.stack(place_losses)


def train(output: Path, steps: int, seed: int) -> None:
    rng = random.Random(seed)
    torch.manual_seed(seed)
    codec = Codec()
    codec.fit(draw_batch(rng, 256)[0])
    objective = Objective(WanTransformer3DModel(**ARCHITECTURE))
    # Muon for the blocks' matrices, Adam for the rest.
    momenta = {w: torch.zeros_like(w) for w in objective.transformer.blocks.parameters() if w.ndim == 2}
    adam = torch.optim.Adam([w for w in objective.parameters() if w not in momenta], betas=(0.9, 0.99), fused=True)
    for step in (progress := trange(steps, mininterval=20)):
        rate = LEARNING_RATE * min((step + 1) / 100, 1, 1.5 * (1 - step / steps))
        clips, text = draw_batch(rng, BATCH)
        flow_loss, place_losses = objective(codec.encode_key_frames(clips), text)
        objective.zero_grad()
        (flow_loss + POSITION_LOSS_WEIGHT * place_losses.mean()).backward()
        torch.nn.utils.clip_grad_norm_(objective.parameters(), 1.0)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        muon_step(momenta, rate, decay=0.02)
        progress.set_postfix(flow=flow_loss.item(), place=place_losses.detach().numpy().round(2), refresh=False)
    save_weights(objective.transformer, codec, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=10000)
    parser.add_argument("--seed", type=int, default=0)
    train(**vars(parser.parse_args()))
