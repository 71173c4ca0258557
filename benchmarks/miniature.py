"""Success rates on the miniature: `python benchmarks/miniature.py TABLE... [--clips N] [--seed S]`."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, permutations
from typing import Any

import numpy as np
from alternatives import Alternative
from diffusers import FlowMatchEulerDiscreteScheduler
from scipy.stats import binomtest

from tpd_core import Plan, Settings, decompose
from tpd_core.miniature.pipeline import load_pipeline
from tpd_core.miniature.trial import PROMPTS, Trial, measure, run_trial
from tpd_core.miniature.vocabulary import EVENTS, QUIET_SCENES
from tpd_core.miniature.world import KEY_FRAMES, ONSETS

CFG = Settings(method="cfg")
ONE_EVENT = [decompose(prompt) for prompt in PROMPTS]
TWO_EVENTS = [decompose(f"{scene} where {a}, then {b}") for a, b in permutations(EVENTS, 2) for scene in QUIET_SCENES]
TIMED = [decompose(prompt, gamma=onset / (KEY_FRAMES - 1)) for onset in ONSETS for prompt in PROMPTS]
AS_ONE = [
    decompose(plan.prompt, event=", then ".join(e.text for e in plan.events), early=plan.early, gamma=plan.gamma)
    for plan in TWO_EVENTS
]


@dataclass(frozen=True)
class Row:
    settings: Settings = field(default_factory=Settings)
    steps: int = 20
    cfg: float = 4.5
    sigmas: list[float] | None = None
    plans: Sequence[Plan] = tuple(ONE_EVENT)
    alternative: Alternative | None = None


class ListedSigmas(FlowMatchEulerDiscreteScheduler):
    """Euler over a given list. The Wan pipeline itself takes only a number of steps."""

    listed: list[float]

    def set_timesteps(self, num_inference_steps: int, device: Any = None) -> None:
        super().set_timesteps(sigmas=self.listed, device=device)


def shifted(steps: int, shift: float) -> list[float]:
    return [shift * t / (1 + (shift - 1) * t) for t in np.linspace(1, 0, steps, endpoint=False)]


def linear_quadratic(steps: int) -> list[float]:
    from diffusers.pipelines.mochi.pipeline_mochi import linear_quadratic_schedule

    return list(linear_quadratic_schedule(steps, 0.025))


LTX_2_DISTILLED = [1, 0.99375, 0.9875, 0.98125, 0.975, 0.909375, 0.725, 0.421875]


def against_cfg(rows: dict[str, dict[str, Any]]) -> dict[str, Row]:
    return {
        f"{name}: {label}": Row(settings, **row)
        for name, row in rows.items()
        for label, settings in (("CFG", CFG), ("TPD", Settings()))
    }


TABLES: dict[str, Callable[[], dict[str, Row]]] = {
    "schedules": lambda: (
        {"CFG": Row(CFG)}
        | {name: Row(Settings(schedule=name)) for name in ("standard", "fast", "paper")}
        | {"standard, no hold": Row(Settings(hold=0))}
    ),
    "timing": lambda: {"Default": Row(plans=TIMED), "No hold": Row(Settings(hold=0), plans=TIMED)},
    "events": lambda: {
        "CFG": Row(CFG, plans=TWO_EVENTS),
        "Prefixes": Row(plans=TWO_EVENTS),
        "As one event": Row(plans=AS_ONE),
        "One left out": Row(plans=TWO_EVENTS, alternative=Alternative(leaves_one_out=True)),
    },
    "alternatives": lambda: (
        {
            "Default": Row(),
            "Window of 0.2": Row(Settings(tpd_until=0.2)),
            "Window of 0.2, each direction used twice": Row(
                Settings(tpd_until=0.2), alternative=Alternative(direction_every=2)
            ),
            "Window of 0.05": Row(Settings(tpd_until=0.05)),
            "fast": Row(Settings(schedule="fast")),
            "fast, last CFG update reused": Row(
                Settings(schedule="fast"), alternative=Alternative(reuses_contrast=True)
            ),
            "cfg 1, 4 steps": Row(steps=4, cfg=1),
        }
        | {
            f"cfg 1, 4 steps, scene as reference, strength {s}": Row(
                Settings(strength=s), 4, 1, alternative=Alternative(scene_as_reference=True)
            )
            for s in (1, 10, 30, 100)
        }
    ),
    "methods": lambda: (
        {"CFG at twice the scale": Row(CFG, cfg=9)}
        | {
            name: Row(Settings(method=name, bound="literal", schedule="paper"))
            for name in ("tpd", "always_add", "no_frame", "no_step", "no_rho")
        }
    ),
    "sigmas": lambda: against_cfg(
        {
            "cfg 1, 4 steps": {"cfg": 1, "sigmas": shifted(4, 5)},
            "cfg 1, 8 steps": {"cfg": 1, "sigmas": shifted(8, 5)},
            "cfg 1, LTX-2's distilled list": {"cfg": 1, "sigmas": LTX_2_DISTILLED},
            "shift 8, 20 steps": {"sigmas": shifted(20, 8)},
            "Mochi's linear-quadratic, 20 steps": {"sigmas": linear_quadratic(20)},
        }
    ),
    "alpha0": lambda: {"CFG": Row(CFG)} | {f"alpha0 {a}": Row(Settings(alpha0=a)) for a in (2, 2.5, 3, 5)},
    "alpha0-cfg1": lambda: {
        f"{steps} steps, alpha0 {a}": Row(Settings(alpha0=a), cfg=1, sigmas=shifted(steps, 5))
        for steps in (4, 8)
        for a in (3, 6, 9, 15)
    },
    "alpha0-measured": lambda: {
        f"{method}, strength {s}": Row(Settings(method=method, bound="literal", schedule="paper", strength=s))
        for method in ("tpd", "always_add")
        for s in (0.5, 1, 2)
    },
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
    own_scheduler = pipe.scheduler
    print("| Run | Success | On time | Events | Clean opening | Scene survives | Passes |\n" + "|---" * 7 + "|")
    for name, row in (item for table in args.tables for item in TABLES[table]().items()):
        pipe.scheduler = ListedSigmas() if row.sigmas else own_scheduler
        pipe.scheduler.listed = row.sigmas
        steps = len(row.sigmas) if row.sigmas else row.steps
        if row.alternative:
            render = partial(row.alternative.render, pipe, row.settings, steps, row.cfg)
            trial = measure(pipe, render, args.clips, args.seed, row.plans)
        else:
            trial = run_trial(pipe, row.settings, args.clips, args.seed, steps, row.cfg, row.plans)
        success, *parts = (
            share(sum(getattr(verdict, quality) for verdict in trial.verdicts), args.clips)
            for quality in ("success", "events_happen", "clean_opening", "scene_survives")
        )
        print("|", " | ".join([name, success, on_time(trial, row.plans), *parts, f"{trial.passes:g}"]), "|", flush=True)


if __name__ == "__main__":
    main()
