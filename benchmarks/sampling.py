"""Sampling time against plain CFG: `python benchmarks/sampling.py [--server URL] [--size PIXELS] [--frames N]`.

The model is the miniature. At a larger size than it was trained for, its passes dominate, as a real model's do.
"""

import argparse
import json
import time
import urllib.request
from collections.abc import Callable
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

from tpd_core import Settings, decompose
from tpd_core.miniature.pipeline import load_pipeline
from tpd_core.pipelines import attach

WORKFLOWS = Path(__file__).parent.parent / "workflows" / "api"
# Strength 0 adds no hook, so it is the host's own sampling.
VARIANTS = {"cfg": Settings(strength=0)} | {name: Settings(schedule=name) for name in ("standard", "fast", "paper")}
Timer = Callable[[Settings], float]


def diffusers_timer(size: int, frames: int) -> Timer:
    pipe, plan = load_pipeline(), decompose("a quiet desert where a red ball rolls in")

    def run(settings: Settings) -> float:
        start = time.perf_counter()
        with attach(pipe, plan, settings):
            pipe(plan.prompt, "", size, size, frames, num_inference_steps=20, guidance_scale=4.5, output_type="latent")
        return time.perf_counter() - start

    return run


def comfyui_timer(server: str, workflow: str, size: int, frames: int) -> Timer:
    def ask(path: str, body: object = None) -> Any:
        with urllib.request.urlopen(server + path, json.dumps(body).encode() if body else None) as response:
            return json.load(response)

    graph = json.loads((WORKFLOWS / f"{workflow}.json").read_text())
    graph["4"]["inputs"].update(width=size, height=size, length=frames)
    graph["10"] = {"class_type": "PreviewAny", "inputs": {"source": ["6", 0]}}  # no decoding, no file
    seeds = count(time.time_ns())  # a repeated graph would come from ComfyUI's cache

    def run(settings: Settings) -> float:
        graph["5"]["inputs"].update(strength=settings.strength, schedule=settings.schedule)
        node_id, name = ("11", "noise_seed") if "11" in graph else ("6", "seed")
        graph[node_id]["inputs"][name] = next(seeds)
        prompt_id = ask("/prompt", {"prompt": graph})["prompt_id"]
        while not (history := ask(f"/history/{prompt_id}")):
            time.sleep(0.5)
        events = dict(history[prompt_id]["status"]["messages"])
        return float(events["execution_success"]["timestamp"] - events["execution_start"]["timestamp"]) / 1000

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", help="a running ComfyUI that has the pack")
    parser.add_argument("--size", type=int, default=160)
    parser.add_argument("--frames", type=int, default=45)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    timers = {"diffusers": diffusers_timer(args.size, args.frames)}
    if args.server:
        for host, workflow in (("TPDApply", "miniature_ksampler"), ("TPDGuider", "miniature_guider")):
            timers[host] = comfyui_timer(args.server, workflow, args.size, args.frames)
    for host, timer in timers.items():
        timer(VARIANTS["standard"])  # warm up
        rounds = [{name: timer(settings) for name, settings in VARIANTS.items()} for _ in range(args.rounds)]
        ratios = (f"{name} {median(r[name] / r['cfg'] for r in rounds):.2f}" for name in list(VARIANTS)[1:])
        print(f"{host}: CFG {median(r['cfg'] for r in rounds):.2f} s; {', '.join(ratios)}", flush=True)


if __name__ == "__main__":
    main()
