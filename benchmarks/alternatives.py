"""Ideas that were weighed against the default and are not in the product, each as a sampling loop on the miniature."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tpd_core import Plan, Settings, Trace, counterfactual_prompts
from tpd_core.guidance.corrector import Corrector
from tpd_core.guidance.projection import event_directions
from tpd_core.guidance.schedule import Timeline
from tpd_core.miniature.pipeline import CLIP_SIZE, MiniaturePipeline
from tpd_core.miniature.vocabulary import encode_prompts


@dataclass(frozen=True)
class Alternative:
    direction_every: int = 1
    """Steps that share one counterfactual pass."""
    reuses_contrast: bool = False
    """Past the negative's window, keep adding the last CFG update."""
    scene_as_reference: bool = False
    """At cfg 1, size the push by the direction itself, and skip the empty prompt."""
    leaves_one_out: bool = False
    """Each event's direction is the prompt, less the prompt without that event."""

    @torch.no_grad()
    def render(
        self, pipe: MiniaturePipeline, settings: Settings, steps: int, cfg: float, plan: Plan, seeds: list[int]
    ) -> Tensor:
        pipe.scheduler.set_timesteps(steps)
        levels = pipe.scheduler.sigmas.tolist()
        timeline = Timeline(levels)
        corrector = Corrector(plan, settings, Trace(), timeline.window_gain(settings.windows[0]))
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        latent = pipe.prepare_latents(
            len(seeds), pipe.transformer.config.in_channels, **CLIP_SIZE, generator=generators
        )

        def predict(prompt: str, step: int) -> Tensor:
            timestep = pipe.scheduler.timesteps[step].expand(len(seeds))
            prediction: Tensor = pipe.transformer(latent, timestep, encode_prompts([prompt] * len(seeds)))[0]
            return prediction

        contrast, directions = torch.zeros_like(latent), list[Tensor]()
        for step in range(steps):
            needs, text = timeline.branches(step, plan, settings), predict(plan.prompt, step)
            if needs.counterfactual and step % self.direction_every == 0:
                if self.leaves_one_out:
                    directions = [text - predict(_without(plan, n), step) for n in range(len(plan.events))]
                else:
                    directions = event_directions((predict(p, step) for p in counterfactual_prompts(plan)), text)
            if self.scene_as_reference:
                contrast = directions[0]
            elif needs.counterfactual or (needs.negative and cfg != 1):
                contrast = text - predict("", step)
            elif not self.reuses_contrast:
                contrast = torch.zeros_like(text)
            velocity = text + (cfg - 1) * contrast
            if needs.counterfactual:
                velocity += corrector(contrast, directions, cfg, timeline.progress(step))
            latent = latent + (levels[step + 1] - levels[step]) * velocity
        return pipe.codec.decode(latent).movedim(1, -1)


def _without(plan: Plan, index: int) -> str:
    return " then ".join([plan.early, *(event.text for n, event in enumerate(plan.events) if n != index)])
