"""Success rates on the miniature: `python benchmarks/miniature.py TABLE... [--clips N] [--seed S]`."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, permutations
from typing import Any

import numpy as np
import torch
from diffusers import FlowMatchEulerDiscreteScheduler
from scipy.stats import binomtest

from tpd_core import Plan, Settings, decompose
from tpd_core.miniature.pipeline import load_pipeline
from tpd_core.miniature.trial import PROMPTS, Trial, run_trial
from tpd_core.miniature.vocabulary import EVENTS, QUIET_SCENES
from tpd_core.miniature.weights import SHIFT
from tpd_core.miniature.world import KEY_FRAMES, ONSETS

CFG = Settings(method="cfg")
ONE_EVENT = [decompose(prompt) for prompt in PROMPTS]
TWO_EVENTS = [decompose(f"{scene} where {a}, then {b}") for a, b in permutations(EVENTS, 2) for scene in QUIET_SCENES]
TIMED = [decompose(prompt, gamma=onset / (KEY_FRAMES - 1)) for onset in ONSETS for prompt in PROMPTS]


@dataclass(frozen=True)
class Row:
    settings: Settings = field(default_factory=Settings)
    steps: int = 20
    cfg: float = 4.5
    sigmas: list[float] | None = None
    plans: Sequence[Plan] = tuple(ONE_EVENT)
    ancestral: bool = False


class ListedSigmas(FlowMatchEulerDiscreteScheduler):
    """Euler over a given list. The Wan pipeline itself takes only a number of steps."""

    listed: list[float]

    def set_timesteps(self, num_inference_steps: int, device: Any = None) -> None:
        super().set_timesteps(sigmas=self.listed, device=device)


class EulerAncestral(ListedSigmas):
    """As ComfyUI's sampler of that name: each step goes too far down, and fresh noise brings it back."""

    def step(self, model_output: torch.Tensor, timestep: Any, sample: torch.Tensor, **_: Any) -> tuple[torch.Tensor]:
        index = self.index_for_timestep(timestep)
        sigma, following = self.sigmas[index : index + 2].tolist()
        down = following**2 / sigma
        kept = (1 - following) / (1 - down)
        fresh = (following**2 - (kept * down) ** 2) ** 0.5 * torch.randn_like(sample)
        return (kept * (sample + (down - sigma) * model_output) + fresh,)


def shifted(steps: int, shift: float) -> list[float]:
    return [shift * t / (1 + (shift - 1) * t) for t in np.linspace(1, 0, steps, endpoint=False)]


LTX_2_DISTILLED = [1, 0.99375, 0.9875, 0.98125, 0.975, 0.909375, 0.725, 0.421875]


def against_cfg(rows: dict[str, dict[str, Any]]) -> dict[str, Row]:
    return {
        f"{name}: {label}": Row(settings, **row)
        for name, row in rows.items()
        for label, settings in (("CFG", CFG), ("TPD", Settings()))
    }


def by_the_paper(method: str = "tpd") -> Row:
    return Row(Settings(method=method, bound="literal", schedule="paper"))


TABLES: dict[str, dict[str, Row]] = {
    "strengths": {f"{strength:g}": Row(Settings(strength=strength)) for strength in (0.25, 0.5, 1, 2, 4)},
    "schedules": {"CFG": Row(CFG), "standard": Row(), "fast": Row(Settings(schedule="fast")), "paper": by_the_paper()},
    "timing": {"Default": Row(plans=TIMED), "No hold": Row(Settings(hold=0), plans=TIMED)},
    "events": against_cfg({"Two events": {"plans": TWO_EVENTS}}),
    "methods": {"CFG at twice the scale": Row(CFG, cfg=9)}
    | {method: by_the_paper(method) for method in ("always_add", "no_frame", "no_step", "no_rho")},
    "samplers": against_cfg(
        {
            "euler_ancestral": {"ancestral": True},
            "cfg 1, 4 steps": {"cfg": 1, "sigmas": shifted(4, 5)},
            "cfg 1, LTX-2's distilled list": {"cfg": 1, "sigmas": LTX_2_DISTILLED},
        }
    ),
}


def share(count: int, total: int) -> str:
    if not total:
        return "none"
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count / total:.3f} ({low:.2f}–{high:.2f})"


def on_time(trial: Trial, plans: Sequence[Plan]) -> str:
    """Of the successful clips, those in which every event starts within one key frame of its request."""
    misses = [
        max(
            abs((onset or 0) - event.gamma * (KEY_FRAMES - 1))
            for onset, event in zip(verdict.onsets, plan.events, strict=False)
        )
        for verdict, plan in zip(trial.verdicts, cycle(plans))
        if verdict.success
    ]
    return share(sum(miss < 1.001 for miss in misses), len(misses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--clips", type=int, default=192)
    parser.add_argument("--seed", type=int, default=100_000)
    args = parser.parse_args()
    pipe = load_pipeline()
    print("| Run | Success | On time | Events | Clean opening | Intact | Passes |\n" + "|---" * 7 + "|")
    for name, row in (item for table in args.tables for item in TABLES[table].items()):
        sigmas = row.sigmas or shifted(row.steps, SHIFT)
        pipe.scheduler = EulerAncestral() if row.ancestral else ListedSigmas()
        pipe.scheduler.listed = sigmas
        torch.manual_seed(args.seed)
        trial = run_trial(pipe, row.settings, args.clips, args.seed, len(sigmas), row.cfg, row.plans)
        success, *parts = (
            share(sum(getattr(verdict, quality) for verdict in trial.verdicts), args.clips)
            for quality in ("success", "events_happen", "clean_opening", "scene_survives")
        )
        print("|", " | ".join([name, success, on_time(trial, row.plans), *parts, f"{trial.passes:g}"]), "|", flush=True)


if __name__ == "__main__":
    main()
