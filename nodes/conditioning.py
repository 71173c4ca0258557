"""TPDCounterfactualConditioning."""

from functools import cache
from typing import Any

from comfy_api.latest import io

from ..tpd_core import Plan, counterfactual_prompts
from .adapter.counterfactual import Conditioning, Counterfactual
from .sockets import CATEGORY, CounterfactualSocket, PlanSocket, require_clip


class TPDCounterfactualConditioning(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDCounterfactualConditioning",
            display_name="TPD Counterfactual Conditioning",
            category=CATEGORY,
            description="Encodes the prompt, its counterfactuals and the negative. Replaces both CLIP Text Encodes.",
            inputs=[
                io.Clip.Input("clip", tooltip="The video model's text encoder."),
                PlanSocket.Input("plan", tooltip="From TPD Decompose."),
                io.String.Input(
                    "negative",
                    default="",
                    multiline=True,
                    dynamic_prompts=True,
                    placeholder="negative prompt",
                    tooltip="Your usual negative prompt. It may be empty.",
                ),
            ],
            outputs=[
                io.Conditioning.Output("positive", tooltip="The whole prompt. It may pass through other nodes."),
                CounterfactualSocket.Output("counterfactual", tooltip="Straight to TPD Apply or TPD Guider."),
                io.Conditioning.Output("negative", tooltip="The negative prompt. It may pass through other nodes."),
            ],
        )

    @classmethod
    def execute(cls, clip: Any, plan: Plan, negative: str = "") -> io.NodeOutput:
        require_clip(clip)

        @cache
        def encode(text: str) -> Conditioning:
            encoded: Conditioning = clip.encode_from_tokens_scheduled(clip.tokenize(text))
            return encoded

        for prefix in counterfactual_prompts(plan) if plan.events else ():
            encode(prefix)  # now, while the text encoder is loaded
        return io.NodeOutput(encode(plan.prompt), Counterfactual(plan, encode), encode(negative))
