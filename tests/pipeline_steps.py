"""Calls the tiny pipelines, records their steps, and checks each against tests/reference.py."""

import functools
import inspect
from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

import diffusers
import reference
import torch
from tiny_pipelines import PICTURE

from tpd_core import Settings, counterfactual_prompts, decompose
from tpd_core.pipelines import attach

PLAN = decompose("a calm bay where a storm rolls in")
ALPHA = 100 * 0.4
PAPER = Settings(schedule="paper", bound="literal", alpha0=100)
EVERY_STEP = Settings(schedule="paper")
HUNYUAN_TEMPLATES = {
    "HunyuanVideoPipeline": {"template": "{}", "crop_start": 0},
    "HunyuanVideoImageToVideoPipeline": {
        "template": "<image> <|end_header_id|> <|end_header_id|> {} a a a <|end_header_id|>",
        "crop_start": 3,
        "image_emb_start": 0,
        "image_emb_end": 16,
        "image_emb_len": 16,
    },
}
# LTX-2's other kinds of guidance, which the tests turn on where they mean to.
ONLY_CFG = {"stg_scale": 0, "modality_scale": 1, "guidance_rescale": 0}


def call(pipe, prompt=PLAN.prompt, cfg=4.0, steps=5, **options):
    kind, is_modular = type(pipe).__name__, hasattr(pipe, "blocks")
    accepted = pipe.blocks.input_names if is_modular else inspect.signature(pipe.__call__).parameters
    defaults = {"height": 32, "width": 32, "num_frames": 25 if "Mochi" in kind else 17, "output_type": "latent"}
    defaults |= {"max_sequence_length": 12, "generator": torch.Generator().manual_seed(1), "image": PICTURE}
    if kind in HUNYUAN_TEMPLATES:
        defaults |= {"true_cfg_scale": cfg, "negative_prompt": "", "prompt_template": HUNYUAN_TEMPLATES[kind]}
    elif hasattr(pipe, "guider"):
        if isinstance(pipe.guider, diffusers.ClassifierFreeGuidance):
            pipe.guider.guidance_scale = max(cfg, 1 + 1e-6) if is_modular else cfg  # modular Wan fails without CFG
    else:
        defaults |= {"guidance_scale": cfg, "audio_guidance_scale": cfg, "image_crf": 0}
        defaults |= ONLY_CFG | {f"audio_{name}": value for name, value in ONLY_CFG.items()}
    defaults = {name: value for name, value in defaults.items() if name in accepted}
    result = pipe(prompt=prompt, num_inference_steps=steps, **defaults | options)
    return result.get("latents") if is_modular else result.frames


def use_guider(pipe, guider):
    if isinstance(pipe, diffusers.ModularPipeline):
        pipe.update_components(**{name: guider for name in ("guider", "guider_2") if hasattr(pipe, name)})
    else:
        pipe.guider = guider
    return guider


class Step(NamedTuple):
    """What a scheduler was given and what it returned. `audio` is the same for LTX-2's second scheduler."""

    output: torch.Tensor
    latent: torch.Tensor
    result: tuple
    audio: list


@contextmanager
def recorded_steps(pipe, along=None):
    """With `along`, each step ends on the latents of that earlier run."""
    steps, step = [], type(pipe.scheduler).step

    @functools.wraps(step)
    def record(scheduler, model_output, timestep, sample, *args, **options):
        result = step(scheduler, model_output, timestep, sample, *args, **options)
        is_video = scheduler is pipe.scheduler
        if along:
            result = (along[len(steps)] if is_video else along[len(steps) - 1].audio[0]).result
        (steps if is_video else steps[-1].audio).append(Step(model_output.clone(), sample.clone(), result, []))
        return result

    with patch.object(type(pipe.scheduler), "step", record):
        yield steps


def stock_predictions(pipe, prompt, trajectory, cfg=1, **options):
    """The stock pipeline's steps for one prompt, along another run's latents."""
    with recorded_steps(pipe, trajectory) as steps:
        call(pipe, prompt, cfg, len(trajectory), **options)
    return steps


def as_video(name, tensor):
    if tensor.ndim == 3:
        return tensor.unflatten(1, (5, 4, 4)).movedim(-1, 1)
    return tensor.transpose(1, 2) if "cogvideox" in name else tensor


def flow_levels(name, pipe):
    if "cogvideox" not in name:
        return (1 - pipe.scheduler.sigmas if name == "mochi" else pipe.scheduler.sigmas).tolist()
    signals = pipe.scheduler.alphas_cumprod[pipe.scheduler.timesteps].tolist()
    return [1 / (1 + (signal / (1 - signal)) ** 0.5) for signal in signals] + [0]


def denoised(name, output, latent, level):
    """As CogVideoX's scheduler reads a v-prediction, or as a flow; Mochi's runs the other way."""
    if "cogvideox" in name:
        return ((1 - level) * latent - level * output) / (level**2 + (1 - level) ** 2) ** 0.5
    return latent + level * output * (1 if name == "mochi" else -1)


# Their latents start with a frame that is cut from the clip.
WITH_REFERENCE = ("cogvideox 1.5", "cogvideox 1.5 image", "hunyuan concat image")
# Their models get the first frame without noise. Of these, only Wan shows it to its scheduler.
PINNED = ("wan 5b image", "ltx image", "ltx2 image", "hunyuan image")
# They encode their negative with a black picture, which no call with a prompt can repeat.
BLACK_NEGATIVE = ("hunyuan image", "hunyuan concat image")


def assert_matches_reference(
    name, pipe, trajectory, cfgs, negative="", settings=PAPER, plan=PLAN, tolerance=2e-3, stock=None, **options
):
    """`stock` is the stock pipeline's guided steps, where they are more than u + cfg * (t - u)."""
    texts, levels = (negative, *counterfactual_prompts(plan), plan.prompt), flow_levels(name, pipe)
    branches = [stock_predictions(pipe, text, trajectory, **options) for text in texts]
    picture = _pinned_frame(name, pipe) if name in PINNED else None
    given = [0, -1] if "last_image" in options else [0] if "image" in name else []

    def whole(tensor, first):
        video = as_video(name, tensor.float())
        return video if picture is None else torch.cat([first * picture, video[:, :, -4:]], 2)

    for step, (taken, cfg) in enumerate(zip(trajectory, cfgs, strict=True)):
        u, *chain, t = (whole(branch[step].output, first=0) for branch in branches)
        guided = whole(stock[step].output, first=0) if stock else u + cfg * (t - u)
        if name in BLACK_NEGATIVE and cfg > 1:
            u = (cfg * t - guided) / (cfg - 1)
        frames = range(name in WITH_REFERENCE, t.shape[2])
        if settings.is_from_paper:
            fix = reference.correction(u, t, chain[0], cfg, step / len(trajectory), alpha=ALPHA, frames=frames)
        else:
            clean = denoised(name, guided, whole(taken.latent, first=1), levels[step])
            unit = denoised(name, 1, 0, levels[step])
            fix = sum(
                reference.default_correction(clean, unit * (longer - shorter), cfg, gamma=event.gamma, frames=frames)
                for shorter, longer, event in zip(chain, [*chain[1:], t], plan.events, strict=True)
            )
            fix *= reference.window_share(levels, step, t[0, :, 0].numel()) / unit
        fix[:, :, given] = 0
        assert step or fix.norm() > 0.01 * (t - u).norm()
        assert (whole(taken.output, first=0) - (guided + fix)).norm() < tolerance * ((t - u).norm() + fix.norm())


def _pinned_frame(name, pipe):
    """The picture's latent, which a stock call returns as its first frame."""
    return as_video(name, call(pipe, steps=1))[:, :, :1]


def guided_steps(pipe, settings, **options):
    with recorded_steps(pipe) as steps, attach(pipe, PLAN, settings):
        call(pipe, **options)
    return steps


@contextmanager
def counted(module):
    rows = []

    def count(_module, _inputs, output):
        rows.append(len(output))

    with module.register_forward_hook(count):
        yield rows


def model_passes(pipe, **options):
    with counted(pipe.transformer.proj_out) as rows:
        call(pipe, **options)
    return sum(rows)
