"""Success rates on the miniature: `python benchmarks/miniature.py TABLE... [--clips N] [--seed S]`."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from diffusers import FlowMatchEulerDiscreteScheduler
from scipy.stats import binomtest

from tpd_core import Settings
from tpd_core.miniature.pipeline import load_pipeline
from tpd_core.miniature.trial import run_trial

CFG = Settings(method="cfg")


@dataclass(frozen=True)
class Row:
    settings: Settings = field(default_factory=Settings)
    steps: int = 20
    cfg: float = 4.5
    sigmas: list[float] | None = None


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
        {"CFG": Row(CFG)} | {name: Row(Settings(schedule=name)) for name in ("standard", "fast", "paper")}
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
    "alpha0": lambda: {"CFG": Row(CFG)} | {f"alpha0 {a}": Row(Settings(alpha0=a)) for a in (1.5, 2, 2.5, 5)},
    "alpha0-cfg1": lambda: {
        f"{steps} steps, alpha0 {a}": Row(Settings(alpha0=a), cfg=1, sigmas=shifted(steps, 5))
        for steps in (4, 8)
        for a in (2, 4, 6, 8, 12)
    },
    "alpha0-measured": lambda: {
        f"{method}, strength {s}": Row(Settings(method=method, bound="literal", schedule="paper", strength=s))
        for method in ("tpd", "always_add")
        for s in (0.5, 1, 2)
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--clips", type=int, default=192)
    parser.add_argument("--seed", type=int, default=100_000)
    args = parser.parse_args()
    pipe = load_pipeline()
    own_scheduler = pipe.scheduler
    print("| Run | Success | 95% interval | Event | Clean opening | Scene survives | Passes |\n" + "|---" * 7 + "|")
    for name, row in (item for table in args.tables for item in TABLES[table]().items()):
        pipe.scheduler = ListedSigmas() if row.sigmas else own_scheduler
        pipe.scheduler.listed = row.sigmas
        trial = run_trial(
            pipe, row.settings, args.clips, args.seed, len(row.sigmas) if row.sigmas else row.steps, row.cfg
        )
        low, high = binomtest(sum(v.success for v in trial.verdicts), args.clips).proportion_ci(method="wilson")
        parts = " | ".join(
            f"{trial.rate(quality):.2f}" for quality in ("events_happen", "clean_opening", "scene_survives")
        )
        print(
            f"| {name} | {trial.rate('success'):.2f} | {low:.2f}–{high:.2f} | {parts} | {trial.passes:g} |", flush=True
        )


if __name__ == "__main__":
    main()
