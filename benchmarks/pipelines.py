"""The default rule against plain CFG in each diffusers route, on the tests' tiny models.

A model this small makes TPD's own arithmetic look far larger than it is beside real weights.
"""

import argparse
import json
import sys
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import diffusers
from measuring import Task, in_turn, medians, ratio, test_helper
from workload import PROMPT

from tpd_core import decompose
from tpd_core.pipelines import TPDGuidance, attach

SIDES = {"small": 32, "large": 128}
CFG = 4.5
MOST_PASSES = 1.12  # times those of CFG

tiny, helpers = test_helper("tiny_pipelines"), test_helper("pipeline_steps")
ROUTES = [*tiny.VARIANTS, *(f"guider: {name}" for name in tiny.MODULAR_BLOCKS)]


def tasks_for(route: str, side: int, steps: int) -> tuple[dict[str, Task], Any]:
    name, plan = route.removeprefix("guider: "), decompose(PROMPT)
    pipe = tiny.build(name) if name == route else tiny.modular(name)
    size = {"height": side, "width": side}
    if name == "hunyuan 1.5 image":  # it takes no size
        pipe.target_size, size = side, {}
    elif "cogvideox" in name:
        pipe.transformer.register_to_config(sample_height=side // 8, sample_width=side // 8)
    sample = partial(helpers.call, pipe, PROMPT, CFG, steps, **size)

    def attached() -> None:
        with attach(pipe, plan):
            sample()

    def guided_by(guider: Any) -> None:
        helpers.use_guider(pipe, guider)
        sample()

    if name == route:
        return {"cfg": sample, "tpd": attached}, pipe
    guiders = {"cfg": diffusers.ClassifierFreeGuidance(CFG), "tpd": TPDGuidance(pipe, plan, guidance_scale=CFG)}
    return {variant: partial(guided_by, guider) for variant, guider in guiders.items()}, pipe


def passes(task: Task, pipe: Any) -> int:
    """As counted at each transformer's last layer."""
    rows = []
    experts = [model for name in ("transformer", "transformer_2") if (model := getattr(pipe, name, None))]
    hooks = [model.proj_out.register_forward_hook(lambda _, __, output: rows.append(len(output))) for model in experts]
    task()
    for hook in hooks:
        hook.remove()
    return sum(rows)


def measure(route: str, side: int, steps: int, rounds: int) -> dict[str, float]:
    tasks, pipe = tasks_for(route, side, steps)
    pass_ratio = passes(tasks["tpd"], pipe) / passes(tasks["cfg"], pipe)
    times = in_turn(tasks, rounds)
    return {"cfg_seconds": medians(times)["cfg"], "time": ratio(times, "tpd", "cfg"), "passes": pass_ratio}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--route", choices=ROUTES, action="append", help="default: all")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true", help="the figures by route and size")
    args = parser.parse_args()
    with redirect_stdout(sys.stderr):
        found = {
            f"{route}, {size}": measure(route, side, args.steps, args.rounds)
            for route in args.route or ROUTES
            for size, side in SIDES.items()
        }
    lines = (
        f"{name}: CFG {row['cfg_seconds']:.3g} s; time {row['time']:.2f}, passes {row['passes']:.3f}"
        for name, row in found.items()
    )
    print(json.dumps(found, indent=2) if args.json else "\n".join(lines))
    if costly := [name for name, row in found.items() if row["passes"] > MOST_PASSES]:
        sys.exit(f"More than {MOST_PASSES} times the passes of CFG: {'; '.join(costly)}")


if __name__ == "__main__":
    main()
