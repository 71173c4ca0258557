"""`tpd generate`."""

import argparse
import json
import os
import sys
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path

from ..guidance.settings import BOUNDS, METHODS, SCHEDULES, Settings
from ..pipelines.sampling import Sampling
from ..plan.decompose import Request, decompose
from .options import AddCommand, Outcome, add_plan_options, add_sampling_options, options_for, seed_number


def add_to(command: AddCommand) -> None:
    clip = command("generate", "render one clip through a diffusers pipeline", _generate)
    clip.add_argument("prompt")
    clip.add_argument("--pipeline", required=True, metavar="NAME", help="a Hugging Face name, a folder, or miniature")
    clip.add_argument("--image", type=Path, metavar="F", help="a picture for the clip to start from")
    clip.add_argument("--output", type=Path, help="a new .mp4 file (default: tpd-1.mp4, tpd-2.mp4, ...)")
    clip.add_argument("--seed", type=seed_number, default=0)
    add_sampling_options(clip)
    guidance = clip.add_argument_group("TPD")
    guidance.add_argument("--strength", type=float, default=1.0, help="0 is off (default: 1)")
    for name, choices in (("schedule", SCHEDULES), ("method", METHODS), ("bound", BOUNDS)):
        guidance.add_argument(
            f"--{name}", choices=choices, default=getattr(Settings, name), help="default: %(default)s"
        )
    guidance.add_argument("--alpha0", type=float, help="for the paper's rule (default: measured)")
    guidance.add_argument("--hold", type=float, help="keeps an event out of earlier frames, 0 to 1 (default: 1)")
    add_plan_options(clip)


def _generate(args: argparse.Namespace) -> Outcome:
    settings = Settings(**options_for(Settings, args))
    free_names = (
        path for n in count(1) if not (path := Path(f"tpd-{n}.mp4")).exists() and not path.with_suffix(".json").exists()
    )
    output = args.output or next(free_names)
    record_path = output.with_suffix(".json")
    if (
        output.suffix.lower() != ".mp4"
        or not os.access(output.parent, os.W_OK)
        or output.exists()
        or record_path.exists()
    ):
        raise ValueError(
            f"--output is {output}; name a new .mp4 file, with no .json twin, in a folder that you can write to."
        )
    from ..pipelines.images import read_image

    image = read_image(args.image) if args.image else None
    plan = decompose(**options_for(Request, args), llm=args.llm, llm_model=args.llm_model)
    print(plan.describe(), file=sys.stderr)
    from ..pipelines.generation import generate
    from ..pipelines.loading import load_pipeline
    from ..video import save_mp4

    sampling = Sampling(**options_for(Sampling, args))
    with redirect_stdout(sys.stderr):  # libraries print notices
        pipe = load_pipeline(args.pipeline, from_image=image is not None)
        clip = generate(pipe, plan, settings, sampling, image=image)
    print(clip.record["outcome"], file=sys.stderr)
    save_mp4(clip.frames, clip.fps, output, clip.audio)
    record = {"file": str(output), "pipeline": args.pipeline, "image": args.image and str(args.image), **clip.record}
    record_path.write_text(json.dumps(record, indent=2), encoding="utf-8")
    return Outcome(record, str(output))
