"""How long the command takes to start, and what the pack adds to ComfyUI's start: `python benchmarks/startup.py`."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from measuring import TESTS, in_turn, medians, test_helper

# ComfyUI's own nodes load first, as they do at its start. Registering the pack builds every node's schema.
LOAD = """
import asyncio, sys, time
from comfy.cli_args import args
args.cpu, args.base_directory = True, sys.argv[2]
import nodes
asyncio.run(nodes.init_builtin_extra_nodes())
start = time.perf_counter()
assert asyncio.run(nodes.load_custom_node(sys.argv[1]))
print(time.perf_counter() - start)
"""


def main() -> None:
    tpd = str(Path(sys.executable).with_name("tpd"))
    commands = {"tpd --help": ["--help"], "tpd decompose": ["decompose", "a calm bay where a storm rolls in"]}
    tasks = {name: partial(subprocess.check_output, [tpd, *arguments]) for name, arguments in commands.items()}
    for name, time in medians(in_turn(tasks, 9)).items():
        print(f"{name}: {time:.2f} s")
    if install := test_helper("comfy_install").find_install():
        with tempfile.TemporaryDirectory() as base:
            command = [install.python, "-c", LOAD, TESTS.parent, base]
            outputs = [subprocess.check_output(command, cwd=install.root, stderr=subprocess.DEVNULL) for _ in range(5)]
        print(f"Loading the pack: {1000 * median(float(output.split()[-1]) for output in outputs):.0f} ms")


if __name__ == "__main__":
    main()
