"""Trains the model: `python -m benchmarks.proving_ground.train WEIGHTS SECONDS`. It goes on from existing weights."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from tpd_core.miniature.muon import muon_step

from . import world
from .model import Model, load_model

SHIFT = 5
LEARNING_RATE = 2e-3
FIRST_FRAME_RATE = 0.35
BATCHES_DRAWN_AT_ONCE = 8


def batches(size: int, device: str) -> Iterator[tuple[Tensor, Tensor]]:
    while True:
        clips, captions = world.training_batch(BATCHES_DRAWN_AT_ONCE * size, device)
        yield from zip(world.to_latent(clips).split(size), captions.split(size), strict=True)


def flow_loss(model: Model, clean: Tensor, captions: Tensor) -> Tensor:
    count, device = len(clean), clean.device
    level = (torch.arange(count, device=device) + torch.rand(count, device=device)) / count
    sigma = SHIFT * level / (1 + (SHIFT - 1) * level)
    noise = torch.randn_like(clean)
    first = clean[:, :, :1] * (torch.rand(count, 1, 1, 1, 1, device=device) < FIRST_FRAME_RATE)
    with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
        velocity = model(clean.lerp(noise, sigma.view(-1, 1, 1, 1, 1)), sigma, captions, first)
    return functional.mse_loss(velocity, noise - clean)


def train(weights: Path, seconds: float, batch: int, seed: int) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(seed)
    model = load_model(weights, device) if weights.exists() else Model().to(device)
    # Muon for the blocks' matrices, Adam for the rest.
    momenta = {w: torch.zeros_like(w) for name, w in model.blocks.named_parameters() if name.endswith("weight")}
    adam = torch.optim.Adam([w for w in model.parameters() if w not in momenta], betas=(0.9, 0.99), fused=True)
    start = time.monotonic()
    for step, (clean, captions) in enumerate(batches(batch, device)):
        if (done := (time.monotonic() - start) / seconds) >= 1:
            break
        rate = LEARNING_RATE * min((step + 1) / 200, 1, 1.4 * (1 - done))
        loss = flow_loss(model, clean, captions)
        model.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        muon_step(momenta, rate, decay=0.03)
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.4f}", flush=True)
    save_file({name: weight.half().cpu() for name, weight in model.state_dict().items()}, weights)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0, help="choose a new one to go on from earlier weights")
    train(**vars(parser.parse_args()))
