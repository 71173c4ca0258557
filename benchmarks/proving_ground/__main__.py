"""Good and intact clips on the proving ground: `python -m benchmarks.proving_ground`."""

import argparse
from itertools import product
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from tpd_core import Settings

from . import world
from .model import WEIGHTS, load_model
from .sampling import REGIMES
from .trial import MIDDLE, run_trial

METHODS = {
    "plain": Settings(method="cfg"),
    "default": Settings(),
    "fast": Settings(schedule="fast"),
    "paper": Settings(bound="literal", schedule="paper"),
    **{f"strength-{strength}": Settings(strength=strength) for strength in (0.5, 2, 4)},
}
SCENES = {"hard": world.HARD_SCENES, "easy": world.EASY_SCENES}
SHOWN_CLIPS = slice(6, 18)  # every event on the second scene and on the third


def onset_frames(text: str) -> list[int]:
    frames = [int(frame) for frame in text.split(",")]
    if len(frames) > 2 or not set(frames) <= set(world.ONSETS):
        raise argparse.ArgumentTypeError(f"{text!r} is not one frame or two from 2 to 7, such as 3,6")
    return frames


def save_picture(columns: list[Tensor], path: Path) -> None:
    """Every other frame of each clip in a row, and a column for each run."""
    strips = [clips[SHOWN_CLIPS, :, ::2].clamp(0, 1).permute(0, 3, 2, 4, 1).flatten(2, 3) for clips in columns]
    board = torch.cat([functional.pad(strip, (0, 0, 4, 4, 0, 1), value=1).flatten(0, 1) for strip in strips], 1)
    picture = Image.fromarray((255 * board).byte().numpy())
    picture.resize((2 * picture.width, 2 * picture.height), Image.Resampling.NEAREST).save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regimes", nargs="+", choices=REGIMES, default=list(REGIMES))
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["plain", "default"])
    parser.add_argument("--onsets", nargs="+", type=onset_frames, default=[[MIDDLE]], help="3,6 asks for two events")
    parser.add_argument("--clips", type=int, default=192)
    parser.add_argument("--seed", type=int, default=100_000)
    parser.add_argument("--weights", type=Path, default=WEIGHTS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--picture", type=Path, help="save some clips of each row side by side")
    args = parser.parse_args()
    model, columns = load_model(args.weights, args.device), []
    print("| Regime | Scenes | Onsets | Method | Good | Happens | Intact | On time |\n" + "|---" * 8 + "|")
    for regime, scenes, onsets, method in product(args.regimes, args.scenes, args.onsets, args.methods):
        trial = run_trial(model, REGIMES[regime], METHODS[method], SCENES[scenes], onsets, args.clips, args.seed)
        shares = (trial.good, trial.happens, trial.intact, trial.on_time[trial.happens])
        figures = " | ".join(f"{share.float().mean():.3f}" for share in shares)
        print(f"| {regime} | {scenes} | {onsets} | {method} | {figures} |", flush=True)
        columns.append(trial.clips)
    if args.picture:
        save_picture(columns, args.picture)


if __name__ == "__main__":
    main()
