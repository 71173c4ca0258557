"""Renders one clip with a loaded pipeline."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import torch

from ..checks import require_number
from ..guidance.settings import Settings
from ..guidance.trace import Trace
from ..plan.model import Plan
from .attachment import attach
from .families import family_of

RECORD_VERSION = 1
FRAME_ROUNDING = 8  # the most frames that any family has in one latent frame


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """None leaves a value to the pipeline."""

    negative: str = ""
    seed: int = 0
    width: int | None = None
    height: int | None = None
    frames: int | None = None
    steps: int | None = None
    cfg: float | None = None

    def __post_init__(self) -> None:
        for name in ("width", "height", "frames", "steps", "cfg"):
            if (value := getattr(self, name)) is not None:
                require_number(name, value, low=1)


@dataclass(frozen=True)
class Clip:
    frames: torch.Tensor
    """[frames, height, width, 3] in 0..1."""
    fps: int
    record: dict[str, Any]
    """How it was made."""
    trace: Trace


def generate(
    pipe: Any, plan: Plan, settings: Settings, sampling: Sampling, on_step: Callable[[int, int], None] = lambda *_: None
) -> Clip:
    """`on_step(done, total)` is called after each step, and may raise to cancel."""
    parameters = inspect.signature(pipe.__call__).parameters
    # HunyuanVideo's guidance_scale is an input of the network, and not CFG.
    cfg_name = "true_cfg_scale" if "true_cfg_scale" in parameters else "guidance_scale"
    cfg = sampling.cfg or parameters[cfg_name].default
    if cfg_name == "true_cfg_scale" and cfg == 1 and sampling.negative.strip():
        raise ValueError("negative is set, but HunyuanVideo ignores it at cfg 1; raise cfg or clear it.")
    if not settings.why_idle(plan):
        plan.require_frames(sampling.frames or parameters["num_frames"].default, FRAME_ROUNDING)
    sizes = {"width": sampling.width, "height": sampling.height, "num_frames": sampling.frames}
    options = {name: value for name, value in {**sizes, "num_inference_steps": sampling.steps}.items() if value}

    def step_ended(_pipe: Any, index: int, *_: Any) -> dict[str, Any]:
        on_step(index + 1, pipe.num_timesteps)
        return {}

    try:
        with attach(pipe, plan, settings) as attachment:
            video = pipe(
                prompt=plan.prompt,
                negative_prompt=sampling.negative,
                generator=torch.Generator().manual_seed(sampling.seed),
                output_type="pt",
                callback_on_step_end=step_ended,
                **{cfg_name: cfg},
                **options,
            ).frames[0]
    except BaseException:
        pipe.maybe_free_model_hooks()  # or a cancelled run would leave its transformer on the GPU
        raise
    frames = video.float().cpu().movedim(1, -1)
    fps = family_of(pipe).fps
    used = dict(zip(("frames", "height", "width"), frames.shape, strict=False), steps=pipe.num_timesteps, cfg=cfg)
    record = {
        "format_version": RECORD_VERSION,
        "plan": plan.to_dict(),
        "settings": asdict(settings),
        "alpha0": attachment.alpha0,
        "outcome": attachment.outcome,
        "sampling": {**asdict(sampling), **used, "fps": fps},
    }
    return Clip(frames, fps, record, attachment.trace)
