"""Sampling against plain CFG and a literal TPD, in diffusers and in the ComfyUI that the tests use."""

import argparse
import json
import os
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module

from measuring import Rounds, in_turn, medians, peak_bytes, ratio, test_helper
from workload import MODELS


def measure(args: argparse.Namespace, host: str) -> dict[str, Rounds]:
    with redirect_stdout(sys.stderr):
        make = getattr(import_module(f"on_{host}"), "cache_variants" if args.easycache else "variants")
        routes, model = make(MODELS[args.model], args.steps, args.cfg, args.device)
        if args.only:
            routes = {route: {name: tasks[name] for name in ("cfg", args.only)} for route, tasks in routes.items()}
        if args.memory:
            return {
                route: [{name: peak_bytes(task, model) for name, task in tasks.items()}]
                for route, tasks in routes.items()
            }
        return {route: in_turn(tasks, args.rounds) for route, tasks in routes.items()}


def measure_in_comfyui() -> dict[str, Rounds]:
    if not (install := test_helper("comfy_install").find_install()):
        print("No ComfyUI was found, so its nodes are left out. Set COMFYUI_PATH to one.", file=sys.stderr)
        return {}
    environment = {**os.environ, "COMFYUI_PATH": str(install.root), "PYTHONPATH": ""}
    output = subprocess.check_output([install.python, __file__, *sys.argv[1:], "--inside"], env=environment)
    return dict(json.loads(output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="small")
    parser.add_argument("--device", default="cpu", help="any other runs in bfloat16")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--cfg", type=float, default=4.5)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=("standard", "fast", "paper"), help="this schedule alone, against CFG")
    parser.add_argument("--memory", action="store_true", help="peak bytes in place of seconds")
    parser.add_argument("--easycache", action="store_true", help="with and without it, in ComfyUI")
    parser.add_argument("--json", action="store_true", help="the medians by host and variant")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        return print(json.dumps(measure(args, "comfyui")))
    found = measure_in_comfyui() | ({} if args.easycache else measure(args, "diffusers"))
    if args.json:
        return print(json.dumps({host: medians(rounds) for host, rounds in found.items()}, indent=2))
    for host, rounds in found.items():
        ratios = [f"{name} {ratio(rounds, name, 'cfg'):.3f}" for name in rounds[0] if name != "cfg"]
        ratios += [f"literal / fast {ratio(rounds, 'literal', 'fast'):.2f}"] if "literal" in rounds[0] else []
        print(f"{host}: CFG {medians(rounds)['cfg']:.3g}; {', '.join(ratios)}")


if __name__ == "__main__":
    main()
