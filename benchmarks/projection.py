"""The time of one corrected call of `guide`, with tracing on: `python benchmarks/projection.py [--device cuda]`."""

import argparse
from functools import partial

import torch
from measuring import in_turn, medians
from workload import literal_tpd

from tpd_core import Settings, Trace, decompose, guide

LATENTS = {
    "Mochi, 37 frames": (1, 12, 7, 60, 106),
    "Mochi, 163 frames": (1, 12, 28, 60, 106),
    "Wan 480p, 81 frames": (1, 16, 21, 60, 104),
    "Wan 720p, 81 frames": (1, 16, 21, 90, 160),
    "The same, batch of 4": (4, 16, 21, 90, 160),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    for name, shape in LATENTS.items():
        uncond, text, *others = (torch.randn(shape, device=device) for _ in range(6))
        tasks = {
            f"{count} events": partial(
                guide, uncond, text, others[:count], 4.5, 0, decompose("a" + " | b" * count), Settings(), Trace()
            )
            for count in (1, 4)
        }
        if device != "cpu":
            torch.cuda.set_sync_debug_mode("error")
            tasks["4 events"]()
            torch.cuda.set_sync_debug_mode("default")
        times = medians(in_turn({**tasks, "literal": partial(literal_tpd, uncond, text, others[0], 4.5, 0)}, 15))
        shown = ", ".join(f"{variant} {1000 * time:.1f} ms" for variant, time in times.items())
        print(f"{name}, {text.numel() / 1e6:.1f} million values: {shown}")


if __name__ == "__main__":
    main()
