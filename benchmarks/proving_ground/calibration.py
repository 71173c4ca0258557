"""`tpd calibrate`'s advice on the proving ground: `python -m benchmarks.proving_ground.calibration`.

The default is made too strong or too weak by a factor. The advice comes from the keyless scores alone.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import torch

from tpd_core import decompose
from tpd_core.study.model import Job, Prompt
from tpd_core.study.options import Choices, Run
from tpd_core.study.reading import read_study
from tpd_core.study.report import write_report
from tpd_core.study.results import Results
from tpd_core.study.runner import run_study
from tpd_core.version import VERSION
from tpd_core.video import encode_mp4

from . import world
from .model import Model, load_model
from .sampling import REGIMES, Regime, sample

EVENTS = ("a red ball appears", "a yellow bird appears", *world.EVENTS[2:4], *(f"the {e}" for e in world.EVENTS[4:]))
# Every event twice, and every hard scene three times.
CAPTIONS = [(world.HARD_SCENES[number % 4], number % 6, world.NONE) for number in range(12)]
FPS = 8


@dataclass
class Renderer:
    model: Model
    regime: Regime
    factor: float

    def check(self, jobs: Sequence[Job]) -> set[str | None]:
        return {VERSION}

    def render(self, jobs: Sequence[Job], results: Results, on_end: Callable[[Job], None]) -> None:
        for job in jobs:
            assert job.method.pipeline
            settings = replace(job.method.pipeline.settings, strength=self.factor * job.method.strength)
            number = int(job.prompt.id)
            caption = torch.tensor([CAPTIONS[number]])
            clip = sample(self.model, self.regime, job.prompt.plan, settings, caption, job.seed + number)[0]
            data = encode_mp4(clip.clamp(0, 1).movedim(0, -1), FPS)
            results.add_clip(job, data, ".mp4", seconds=0, machine="the proving ground", pack_version=VERSION)
            on_end(job)


def advised_strength(renderer: Renderer, seed: int) -> float | None:
    texts = (f"a {world.SCENES[scene]} with a magenta tower | {EVENTS[event]}" for scene, event, _ in CAPTIONS)
    prompts = tuple(Prompt(str(number), "", decompose(text)) for number, text in enumerate(texts))
    source = read_study("calibration", Choices(changes={"pipeline": "proving ground", "seeds": [seed]}))
    with tempfile.TemporaryDirectory() as folder:
        run_study(source._replace(study=replace(source.study, prompts=prompts)), Run(output=Path(folder)), renderer)
        strength: float | None = write_report(Path(folder)).summary["advice"]["strength"]
    return strength


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regimes", nargs="+", choices=REGIMES, default=["text", "distilled"])
    parser.add_argument("--factors", nargs="+", type=float, default=[0.25, 4])
    parser.add_argument("--seeds", nargs="+", type=int, default=[700_000, 700_100])
    args, model = parser.parse_args(), load_model()
    for regime, factor in product(args.regimes, args.factors):
        advice = [advised_strength(Renderer(model, REGIMES[regime], factor), seed) for seed in args.seeds]
        print(f"{regime}, default times {factor:g}: advice {advice}", flush=True)


if __name__ == "__main__":
    main()
