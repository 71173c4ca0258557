"""TPDEvaluateCLIP, TPDEvaluateBLIP and TPDEvaluateJudge."""

from dataclasses import replace
from typing import Any

import torch
from comfy_api.latest import io

from ..tpd_core import Plan
from ..tpd_core.evaluation.frames import Frames
from ..tpd_core.evaluation.metrics import MAX_SAMPLES, Metrics
from ..tpd_core.evaluation.scores import Scores
from ..tpd_core.graphs import require_one_clip, sources, upstream
from .display import as_image_batch, preview
from .llm import LLMNode, ask_again_next_time, endpoint_input, model_input, open_chat
from .reports import what_tpd_did
from .scoring_models import on_device
from .sockets import CATEGORY, PlanSocket, ScoresSocket


def _schema(name: str, description: str, inputs: list[io.Input], *outputs: io.Output) -> io.Schema:
    return io.Schema(
        node_id=f"TPDEvaluate{name}",
        display_name=f"TPD Evaluate {name}",
        category=CATEGORY,
        description=description,
        is_output_node=True,
        inputs=[
            io.Image.Input("frames", tooltip="One whole clip, as from VAE Decode."),
            PlanSocket.Input("plan", tooltip="From TPD Decompose. Score every method with the same plan."),
            *inputs,
            io.Int.Input(
                "samples",
                default=Metrics.samples,
                min=2,
                max=MAX_SAMPLES,
                optional=True,
                advanced=True,
                tooltip="How many frames are scored, evenly spaced from the first to the last.",
            ),
            ScoresSocket.Input("scores", optional=True, tooltip="From another evaluation node, for the same clip."),
        ],
        hidden=[io.Hidden.unique_id, io.Hidden.prompt],
        outputs=[ScoresSocket.Output("scores", tooltip="For the next evaluation node, or TPD Save Scores."), *outputs],
    )


def _model_name(name: str, what: str) -> io.Input:
    return io.String.Input(name, default=getattr(Metrics, name), tooltip=f"{what}: a Hugging Face name or a folder.")


def _begin(
    hidden: Any, frames: torch.Tensor, plan: Plan, samples: int = Metrics.samples, scores: Scores | None = None
) -> tuple[Frames, Scores]:
    graph, tpd = hidden.prompt or {}, None
    if hidden.unique_id in graph:  # a loop's copies of the node are not
        source = sources(graph[hidden.unique_id])["frames"]
        require_one_clip(graph, source)
        tpd = what_tpd_did(graph, upstream(graph, source))
    sampled = Frames.sample(frames, samples)
    return sampled, replace(Scores.begin(sampled, plan, scores), tpd=tpd)


def shown(scores: Scores) -> dict[str, Any]:
    """For the node's face and the API's history."""
    return {"text": [scores.describe()], "scores": [scores.to_dict()]}


class TPDEvaluateCLIP(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _schema(
            "CLIP",
            "CLIPScore and CLIP-early, with a plot that shows when the event came.",
            [_model_name("clip_model", "Any CLIP- or SigLIP-style model")],
            io.Image.Output("plot", tooltip="Each frame's similarity to the scene and to each event."),
        )

    @classmethod
    def execute(cls, clip_model: str, **inputs: Any) -> io.NodeOutput:
        from ..tpd_core.evaluation.clip import ClipModel, score_clip
        from ..tpd_core.pictures.similarity import draw_similarity

        frames, scores = _begin(cls.hidden, **inputs)
        scores = scores.add("clip", score_clip(frames, scores.plan, *on_device((ClipModel, clip_model))))
        plot = as_image_batch([draw_similarity(scores, frames)])
        return io.NodeOutput(scores, plot, ui=shown(scores) | preview(cls, plot))


class TPDEvaluateBLIP(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _schema(
            "BLIP",
            "Captions the frames, and scores how near the captions are to the prompt.",
            [_model_name("blip_model", "The captioning model"), _model_name("clip_model", "What compares the texts")],
        )

    @classmethod
    def execute(cls, blip_model: str, clip_model: str, **inputs: Any) -> io.NodeOutput:
        from ..tpd_core.evaluation.blip import BlipModel, score_blip
        from ..tpd_core.evaluation.clip import ClipModel

        frames, scores = _begin(cls.hidden, **inputs)
        models = on_device((BlipModel, blip_model), (ClipModel, clip_model))
        scores = scores.add("blip", score_blip(frames, scores.plan, *models))
        return io.NodeOutput(scores, ui=shown(scores))


class TPDEvaluateJudge(LLMNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        endpoint = endpoint_input("The endpoint of a vision model, which is sent the sampled frames.", Metrics.judge)
        return _schema("Judge", "TCS, TVR and EPS, from a vision model such as GPT-4o.", [endpoint, model_input()])

    @classmethod
    def execute(cls, llm: str, llm_model: str = "", **inputs: Any) -> io.NodeOutput:
        from ..tpd_core.evaluation.judge import score_judge

        frames, scores = _begin(cls.hidden, **inputs)
        with open_chat(llm, llm_model, cls.hidden.unique_id) as chat:
            result = score_judge(frames, scores.plan, chat)
        if None in result.values.values():
            ask_again_next_time(cls.hidden.unique_id)
        scores = scores.add("judge", result)
        return io.NodeOutput(scores, ui=shown(scores))
