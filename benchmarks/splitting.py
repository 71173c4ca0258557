"""The splitter's speed, and its accuracy on prompts of your own: `python benchmarks/splitting.py`."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from timeit import repeat

from tpd_core import decompose

DATA = Path(__file__).parent.parent / "tests" / "data"
STYLES = ("", ", cinematic, 35mm", " The camera pans slowly. Soft lighting.")
AWKWARD = {
    "events": "A fox stops, sniffs, then runs. ",
    "commas": "a big, ",
    "connectives": "where when before ",
    "open brackets": "(a ",
    "styles in an event": "in slow motion with ",
    "markers": "a | ",
    "timestamps": "[0s-1s] a ",
    "shots and times": "[Shot 1] At 1s, a 1. (0s) ",
    "sections": "Audio: no a, no b. ",
    "changes": "a turning from as a melts beside a ",
    "quotes": "\"a. ' “b ",
    "spaces": "and" + " " * 4000,
    "one word": "a-",
}


def seconds(work: Callable[[], object]) -> float:
    return sorted(repeat(work, number=1, repeat=5))[2]


def time_files() -> None:
    lines = [
        line for path in sorted(DATA.glob("*.txt")) for line in path.read_text("utf-8").replace("| ", "").splitlines()
    ]
    for count in (1, 10_000, 100_000):
        # The number keeps the prompts distinct, since the command decomposes a repeated one only once.
        prompts = [f"Take {i}, {lines[i % len(lines)]}{STYLES[i // len(lines) % len(STYLES)]}" for i in range(count)]
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "prompts.txt")).write_text("\n".join(prompts), "utf-8")
            command = [str(Path(sys.executable).with_name("tpd")), "decompose", "--json", "--file", str(file)]
            in_library = seconds(lambda: [decompose(prompt) for prompt in prompts])  # noqa: B023
            as_command = seconds(lambda: subprocess.run(command, check=True, capture_output=True))  # noqa: B023
        print(f"{count:>7,} prompts: library {in_library:.2f} s, tpd decompose {as_command:.2f} s")


def plan(prompt: str) -> None:
    with suppress(ValueError):  # a prompt that was cut short may end on a mark
        decompose(prompt, frames=81, fps=16)


def time_long_prompts() -> None:
    for name, unit in AWKWARD.items():
        prompts = [("A bay, then a storm " + unit * length)[:length] for length in (5_000, 20_000)]
        short, long = (1000 * seconds(lambda: plan(prompt)) for prompt in prompts)  # noqa: B023
        print(f"{name}: 5,000 characters {short:.0f} ms, 20,000 characters {long:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stories", type=Path, help='JSON: [{"prompt": ..., "events": [every clause, the first too]}]')
    parser.add_argument("--scenes", type=Path, help="text: one single-scene prompt a line")
    args = parser.parse_args()
    if args.stories:
        stories = json.loads(args.stories.read_text("utf-8"))
        right = sum(len(decompose(story["prompt"]).events) + 1 == len(story["events"]) for story in stories)
        print(f"right number of events: {right} of {len(stories)}")
    if args.scenes:
        scenes = [line for line in args.scenes.read_text("utf-8").splitlines() if line.strip()]
        print(f"split: {sum(bool(decompose(scene).events) for scene in scenes)} of {len(scenes)}")
    if not (args.stories or args.scenes):
        time_long_prompts()
        time_files()


if __name__ == "__main__":
    main()
