"""TPDTrace and TPDCompare."""

from typing import Any

import torch
from comfy_api.latest import io

from ..tpd_core import Plan
from .adapter.traces import TraceHandle, find
from .display import as_image_batch, preview
from .sockets import CATEGORY, PlanSocket, TraceSocket

CLIP_INPUTS = [f"clip_{number}" for number in range(1, 7)]


class TPDTrace(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDTrace",
            display_name="TPD Trace",
            category=CATEGORY,
            description="Shows how hard TPD pushed each frame at each step, or why it did nothing.",
            is_output_node=True,
            inputs=[
                TraceSocket.Input(
                    "trace", optional=True, tooltip="From TPD, TPD Apply, TPD Guider or TPD Diffusers Sampler."
                ),
                io.Latent.Input(
                    "latent",
                    optional=True,
                    tooltip="Straight from the sampler that uses that node. TPD Diffusers Sampler needs none.",
                ),
            ],
            outputs=[io.Image.Output("picture", tooltip="The heat map; one for each clip of a batch.")],
        )

    @classmethod
    def execute(cls, trace: TraceHandle | None = None, latent: dict[str, Any] | None = None) -> io.NodeOutput:
        from ..tpd_core.pictures.trace import describe_trace, draw_trace

        found, plan = find(trace, latent)
        pictures = as_image_batch(draw_trace(found, plan))
        return io.NodeOutput(pictures, ui={**preview(cls, pictures), "text": [describe_trace(found)]})


class TPDCompare(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDCompare",
            display_name="TPD Compare",
            category=CATEGORY,
            description="Puts labelled clips side by side, and shows them as film strips with the events marked.",
            is_output_node=True,
            inputs=[
                *(
                    io.Image.Input(name, optional=place >= 2, tooltip="A clip's frames. Sizes and lengths may differ.")
                    for place, name in enumerate(CLIP_INPUTS)
                ),
                io.String.Input(
                    "labels", default="CFG\nTPD", multiline=True, tooltip="One line for each connected clip, in order."
                ),
                PlanSocket.Input("plan", optional=True, tooltip="From TPD Decompose, to mark where each event is due."),
            ],
            outputs=[
                io.Image.Output("side_by_side", tooltip="For Create Video. It is as long as the longest clip."),
                io.Image.Output("strip", tooltip="One picture, with a row for each clip."),
            ],
        )

    @classmethod
    def execute(cls, labels: str, plan: Plan | None = None, **inputs: torch.Tensor | None) -> io.NodeOutput:
        from ..tpd_core.pictures.compare import film_strip, side_by_side

        clips = [clip for name in CLIP_INPUTS if (clip := inputs.get(name)) is not None]
        lines = labels.strip().splitlines()
        strip = as_image_batch([film_strip(clips, lines, plan)])
        return io.NodeOutput(torch.from_numpy(side_by_side(clips, lines)) / 255, strip, ui=preview(cls, strip))
