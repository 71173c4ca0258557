"""Renders one clip with a loaded pipeline."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from PIL import Image

from ..guidance.settings import Settings
from ..guidance.status import Status
from ..guidance.trace import Trace
from ..plan.model import Plan
from ..version import VERSION
from .attachment import attach
from .families import Audio, OnStep, family_of, stock_class
from .images import fitted
from .sampling import Sampling

RECORD_VERSION = 1
FRAME_ROUNDING = 8  # the most frames that any family has in one latent frame


@dataclass(frozen=True)
class Clip:
    frames: torch.Tensor
    """[frames, height, width, 3] in 0..1."""
    fps: float
    record: dict[str, Any]
    """How it was made."""
    trace: Trace
    status: Status
    """guided, off as the settings asked, or idle though they asked for TPD."""
    audio: Audio | None = None


def generate(
    pipe: Any,
    plan: Plan,
    settings: Settings,
    sampling: Sampling,
    on_step: OnStep = lambda *_: None,
    *,
    image: Image.Image | None = None,
) -> Clip:
    """Render `plan.prompt` under `settings`, at the size and seed of `sampling`, with a pipeline from `load_pipeline`.

    `on_step(done, total)` is called after each step, and may raise to cancel. `image` is the clip's first frame, for a
    pipeline that was loaded with `from_image`. It is cropped to the clip's shape.
    """
    family, class_name = family_of(pipe), stock_class(pipe).__name__
    if (image is not None) != (class_name == family.image_class):
        problem = "needs an image to start from" if image is None else "takes no image"
        raise ValueError(f"A {class_name} {problem}; load the pipeline with from_image={image is not None}.")
    chosen = asdict(sampling)
    chosen |= {name: value for name, value in family.defaults(pipe).items() if chosen[name] is None}
    options = family.options(pipe, chosen)
    if not settings.why_idle(plan):
        plan.require_frames(chosen["frames"], FRAME_ROUNDING)
    if image is not None:
        options["image"] = fitted(image, chosen["width"], chosen["height"])
    options |= {"prompt": plan.prompt, "generator": family.generator(pipe).manual_seed(sampling.seed)}
    try:
        with attach(pipe, plan, settings) as attachment:
            output = family.call(pipe, options, on_step)
    except BaseException:
        pipe.maybe_free_model_hooks()  # or a cancelled run would leave its transformer on the GPU
        raise
    frames = family.video(pipe, output).float().cpu().movedim(1, -1)
    if not frames.sum().isfinite():
        raise ValueError("The clip holds NaN or infinity, so the render failed. Check the model's precision and VAE.")
    status: Status = "off" if settings.why_off else "guided" if attachment.trace.guided else "idle"
    used = dict(zip(("frames", "height", "width"), frames.shape, strict=False), steps=pipe.num_timesteps)
    record = {
        "format_version": RECORD_VERSION,
        "pack_version": VERSION,
        "status": status,
        "plan": plan.to_dict(),
        "settings": asdict(settings),
        "alpha0": attachment.alpha0,
        "outcome": attachment.outcome,
        "sampling": {**chosen, **used},
    }
    return Clip(frames, chosen["fps"], record, attachment.trace, status, family.audio(pipe, output))
