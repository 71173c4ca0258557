"""TPDDiffusersSampler."""

import gc
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.utils
import folder_paths
import torch
from comfy_api.latest import io
from PIL import Image

from ..tpd_core import Plan, Settings
from .adapter.traces import TraceHandle
from .reports import current_report, report_fingerprint
from .settings import control_inputs, with_controls
from .sockets import CATEGORY, PlanSocket, trace_output

_loaded: dict[tuple[str, bool], Any] = {}


def _pipeline(name: str, from_image: bool) -> Any:
    """At most one stays loaded, and the last is freed before the next takes its memory."""
    from ..tpd_core.pipelines.loading import load_pipeline

    if (name, from_image) not in _loaded:
        _loaded.clear()
        gc.collect()
        folders = (Path(base, name) for base in folder_paths.get_folder_paths("diffusers"))
        source = next((str(folder) for folder in folders if (folder / "model_index.json").is_file()), name)
        _loaded[name, from_image] = load_pipeline(source, comfy.model_management.get_torch_device(), from_image)
    return _loaded[name, from_image]


def _start_image(images: torch.Tensor) -> Image.Image:
    if len(images) != 1:
        raise ValueError(f"image holds {len(images)} pictures; give the one that the clip starts from.")
    return Image.fromarray((images[0].cpu().float().clamp(0, 1) * 255).round().byte().squeeze(-1).numpy())


def _size_input(name: str, what: str, step: int = 1) -> io.Input:
    return io.Int.Input(name, default=0, min=0, max=16384, step=step, tooltip=f"{what}. 0 takes the pipeline's own.")


class TPDDiffusersSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDDiffusersSampler",
            display_name="TPD Diffusers Sampler",
            category=CATEGORY,
            description="Renders a clip with a diffusers pipeline: Mochi, HunyuanVideo, CogVideoX, Wan or LTX.",
            has_intermediate_output=True,
            inputs=[
                PlanSocket.Input("plan", tooltip="From TPD Decompose."),
                io.String.Input(
                    "pipeline",
                    default="zai-org/CogVideoX-2b",
                    tooltip="A Hugging Face name to download, a folder in models/diffusers, a path, or miniature.",
                ),
                io.String.Input(
                    "negative", default="", multiline=True, placeholder="negative prompt", tooltip="It may be empty."
                ),
                io.Int.Input(
                    "seed", default=0, min=0, max=2**64 - 1, control_after_generate=True, tooltip="For the first noise."
                ),
                _size_input("width", "In pixels", 16),
                _size_input("height", "In pixels", 16),
                _size_input("frames", "The clip's length"),
                _size_input("steps", "Denoising steps"),
                io.Float.Input(
                    "cfg", default=0.0, min=0.0, max=100.0, step=0.1, tooltip="1 or more. 0 takes the pipeline's own."
                ),
                *control_inputs(),
                io.Image.Input("image", optional=True, tooltip="The clip's first frame, for an image-to-video model."),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="For Create Video."),
                io.Float.Output("fps", tooltip="The model's own frame rate."),
                trace_output(),
                io.Audio.Output("audio", tooltip="For Create Video. Only LTX-2 makes any."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        return report_fingerprint()

    @classmethod
    def execute(
        cls,
        plan: Plan,
        pipeline: str,
        negative: str,
        seed: int,
        strength: float,
        schedule: str,
        settings: Settings | None = None,
        image: torch.Tensor | None = None,
        **numbers: Any,
    ) -> io.NodeOutput:
        from ..tpd_core.pipelines.generation import generate
        from ..tpd_core.pipelines.sampling import Sampling

        settings = with_controls(settings, strength, schedule)
        sampling = Sampling(negative=negative, seed=seed, **{name: value for name, value in numbers.items() if value})
        start = None if image is None else _start_image(image)
        comfy.model_management.unload_all_models()
        comfy.model_management.soft_empty_cache()
        progress = comfy.utils.ProgressBar(1)

        def on_step(done: int, total: int) -> None:
            comfy.model_management.throw_exception_if_processing_interrupted()
            progress.update_absolute(done, total)

        clip = generate(_pipeline(pipeline, start is not None), plan, settings, sampling, on_step, image=start)
        audio = clip.audio and {"waveform": clip.audio.waveform[None], "sample_rate": clip.audio.sample_rate}
        handle = TraceHandle(plan, settings, clip.trace)
        return io.NodeOutput(
            clip.frames, float(clip.fps), handle, audio, ui=current_report().settle(clip.status, clip.trace.outcome)
        )
