"""Measures a method on the miniature's quiet scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

import torch

from ..guidance.settings import Settings
from ..pipelines import attach
from ..plan.decompose import decompose
from ..plan.model import Plan
from .pipeline import MiniaturePipeline
from .rule import Verdict, judge
from .vocabulary import EVENTS, QUIET_SCENES

# Ordered so that any few in a row differ in both scene and event.
PROMPTS = tuple(
    f"{QUIET_SCENES[i % len(QUIET_SCENES)]} where {EVENTS[i % len(EVENTS)]}"
    for i in range(len(QUIET_SCENES) * len(EVENTS))
)
BATCH = 16


@dataclass(frozen=True)
class Trial:
    verdicts: list[Verdict]
    passes: float
    """Model passes for each clip, as counted at the transformer's first layer."""
    first_clips: list[torch.Tensor]
    """The first clip of each prompt."""

    def rate(self, quality: str) -> float:
        return mean(float(getattr(verdict, quality)) for verdict in self.verdicts)


def run_trial(
    pipe: MiniaturePipeline,
    settings: Settings,
    clips: int,
    seed: int,
    steps: int = 20,
    cfg: float = 4.5,
    plans: Sequence[Plan] = (),
) -> Trial:
    """Clip i has plan i modulo their number, and the seed `seed + i`. The plans default to those of PROMPTS."""
    plans = plans or [decompose(prompt) for prompt in PROMPTS]
    verdicts: dict[int, Verdict] = {}
    first_clips, batch_sizes = [], []
    with pipe.transformer.patch_embedding.register_forward_pre_hook(
        lambda _, inputs: batch_sizes.append(len(inputs[0]))
    ):
        for first, plan in enumerate(plans[:clips]):
            indices = range(first, clips, len(plans))
            for start in range(0, len(indices), BATCH):
                batch = indices[start : start + BATCH]
                with attach(pipe, plan, settings):
                    videos = pipe.render(plan.prompt, [seed + i for i in batch], steps, cfg)
                verdicts |= {i: judge(video, plan.prompt) for i, video in zip(batch, videos, strict=True)}
                if start == 0:
                    first_clips.append(videos[0].clone())
    return Trial([verdicts[i] for i in range(clips)], sum(batch_sizes) / clips, first_clips)
