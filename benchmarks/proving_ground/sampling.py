"""Samples the model through `GuidanceRun`, in the ways in which people run large models."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from tpd_core import GuidanceRun, Plan, Settings

from . import world
from .model import Model


@dataclass(frozen=True)
class Regime:
    cfg: float = 4.5
    steps: int = 20
    shift: float | None = 5
    """None is a linear-quadratic schedule, like Mochi's."""
    wider: int = 2
    """The latent is this many times wider than the model's. A mean of k by k cells has exactly 1/k of the noise."""
    baked_cfg: float = 1
    """What a distilled model has built in."""
    image: bool = False
    ancestral: bool = False

    def sigmas(self) -> list[float]:
        done = [step / self.steps for step in range(self.steps + 1)]
        if self.shift is None:
            return [max(0, 1 - 0.05 * share - 3.8 * max(0, share - 0.5) ** 2) for share in done]
        return [self.shift * (1 - share) / (1 + (self.shift - 1) * (1 - share)) for share in done]


REGIMES = {
    "text": Regime(),
    "image": Regime(cfg=3.5, image=True),
    "distilled": Regime(cfg=1, baked_cfg=3.5, steps=8, image=True),
    "ancestral": Regime(ancestral=True),
    "large": Regime(wider=6, shift=12),  # as many values in a frame as Wan has at 480p
    "linear-quadratic": Regime(steps=32, shift=None),
}


@torch.no_grad()
def sample(model: Model, regime: Regime, plan: Plan, settings: Settings, captions: Tensor, seed: int) -> Tensor:
    """A clip for each of `captions` [B, 3]. The plan gives only the number of events and their onsets."""
    torch.manual_seed(seed)
    device, count, wider = model.last.weight.device, len(captions), regime.wider
    still = world.draw(captions[:, 0], torch.full((count, 2), world.NONE), torch.full((count, 6), world.NEVER))
    first = (world.to_latent(still[:, :, :1]) * regime.image).to(device)
    shape = (count, 3, world.FRAMES, wider * world.SIZE, wider * world.SIZE)
    latent, captions, sigmas = torch.randn(shape).to(device), captions.to(device), regime.sigmas()
    run = GuidanceRun(plan, settings, sigmas, ancestral=regime.ancestral)

    def velocity(words: int, sigma: float) -> Tensor:
        """For the first `words` of each caption."""
        scale = 1 - sigma + sigma / wider
        narrow, level = _narrowed(latent) / scale, sigma / wider / scale
        shortened = captions.where(torch.arange(3, device=device) < words, world.NONE)
        clean = narrow - level * model(narrow, torch.full((count,), level, device=device), shortened, first)
        result: Tensor = (latent - functional.interpolate(clean, latent.shape[2:])) / sigma
        return result

    for step, (sigma, following) in enumerate(pairwise(sigmas)):
        if not run.corrects(step):
            latent = _narrowed(latent)  # plain CFG is linear, so the result is the same and comes sooner
        needs = run.needs(step)
        lengths = [3, *range(1, 1 + needs.counterfactual * min(len(plan.events), settings.most_events))]
        predictions = [velocity(words, sigma) for words in lengths]
        uncond = velocity(0, sigma) if needs.negative or regime.baked_cfg != 1 else None
        if uncond is not None and regime.baked_cfg != 1:
            predictions = [uncond.lerp(prediction, regime.baked_cfg) for prediction in predictions]
        guided = run.guide(step, latent, uncond, predictions[0], predictions[1:], regime.cfg)
        down = following**2 / sigma if regime.ancestral else following
        latent = latent + (down - sigma) * guided
        if regime.ancestral and following:
            kept = (1 - following) / (1 - down)
            noise = functional.interpolate(torch.randn(shape), latent.shape[2:], mode="area").to(device)
            latent = kept * latent + (following**2 - (kept * down) ** 2) ** 0.5 * noise
    return world.to_pixels(_narrowed(latent)).cpu()


def _narrowed(latent: Tensor) -> Tensor:
    wider = latent.shape[-1] // world.SIZE
    return functional.avg_pool3d(latent, (1, wider, wider))
