"""TPDDecompose."""

import json
from typing import Any

from comfy_api.latest import io

from ..tpd_core import Plan
from ..tpd_core.checks import optional_number
from ..tpd_core.endpoints import NO_LLM
from .display import as_image_batch, preview
from .llm import LLMNode, model_input, planner_input
from .sockets import CATEGORY, PlanSocket, automatic_number


class TPDDecompose(LLMNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDDecompose",
            display_name="TPD Decompose",
            category=CATEGORY,
            description="Splits a prompt into its opening scene and the events that follow.",
            has_intermediate_output=True,
            inputs=[
                io.String.Input(
                    "prompt",
                    multiline=True,
                    dynamic_prompts=True,
                    placeholder="a calm bay where a storm rolls in, cinematic",
                    tooltip="The whole prompt. To choose the split yourself, in any language, put | before each event.",
                ),
                planner_input(),
                model_input(),
                io.String.Input(
                    "early",
                    default="",
                    optional=True,
                    advanced=True,
                    tooltip="The prompt without its events, style words included. Blank is automatic.",
                ),
                io.String.Input(
                    "event",
                    default="",
                    optional=True,
                    advanced=True,
                    tooltip="What happens later; separate several with |. Blank is automatic.",
                ),
                automatic_number("gamma", "Where in the clip the first event starts, 0 to 1. Blank is automatic."),
                automatic_number("rho_early", "How strongly the model favours the scene, 0 to 1. Blank is automatic."),
                automatic_number(
                    "rho_late",
                    "How strongly the model favours the events, 0 to 1: one number, or one for each. TPD pushes in "
                    "proportion to rho_early - rho_late. Blank is automatic.",
                ),
                io.String.Input(
                    "onsets",
                    default="",
                    optional=True,
                    tooltip="When each event starts, in order: 0.4, 40%, 2s, frame 24 or auto. Blank is automatic.",
                ),
                automatic_number("frames", "The clip's length in frames, for onsets in seconds or frames.", False),
                automatic_number("fps", "The clip's frame rate, for onsets in seconds.", False),
                io.Clip.Input("clip", optional=True, tooltip="Only if llm is the text encoder."),
                io.String.Input(
                    "plan_json",
                    default="",
                    optional=True,
                    advanced=True,
                    tooltip="A whole plan, from this node or from tpd decompose --json. It replaces every other input.",
                ),
            ],
            hidden=[io.Hidden.unique_id],
            outputs=[
                PlanSocket.Output("plan", tooltip="For TPD Counterfactual Conditioning, or for TPD."),
                io.String.Output("prompt", tooltip="The prompt as it is encoded, without our marks."),
                io.String.Output("early", tooltip="The scene alone."),
                io.String.Output("event", tooltip="The events, one to a line. Empty if there are none."),
                io.Float.Output("gamma", tooltip="Where the first event starts; 1 if there is none."),
                io.Float.Output("rho_early", tooltip="How strongly the model favours the scene."),
                io.Float.Output("rho_late", tooltip="The same for the weakest event; rho_early if there is none."),
                io.Image.Output("timeline", tooltip="The picture on this node."),
                io.String.Output("plan_json", tooltip="The whole plan as text, to keep or to edit."),
            ],
        )

    @classmethod
    def execute(
        cls,
        prompt: str,
        llm: str = NO_LLM,
        llm_model: str = "",
        early: str = "",
        event: str = "",
        gamma: str | float = "",
        rho_early: str | float = "",
        rho_late: str | float = "",
        onsets: str = "",
        frames: str | float = "",
        fps: str | float = "",
        clip: Any = None,
        plan_json: str = "",
    ) -> io.NodeOutput:
        from ..tpd_core.pictures.timeline import draw_timeline
        from ..tpd_core.plan.decompose import Request
        from ..tpd_core.plan.onsets import ClipLength
        from .planning import plan_for

        length = ClipLength(optional_number("frames", frames), optional_number("fps", fps))
        if plan_json.strip():
            plan = _read_plan(plan_json)
        else:
            request = Request(prompt, early, event, gamma, rho_early, rho_late, onsets, length.frames, length.fps)
            plan = plan_for(request, llm, llm_model, clip, cls.hidden.unique_id)
        events = "\n".join(event.text for event in plan.events)
        timeline = as_image_batch([draw_timeline(plan, length)])
        return io.NodeOutput(
            plan,
            plan.prompt,
            plan.early,
            events,
            plan.gamma,
            plan.rho_early,
            plan.rho_late,
            timeline,
            json.dumps(plan.to_dict(), ensure_ascii=False),
            ui={**preview(cls, timeline), "text": [plan.describe()]},
        )


def _read_plan(text: str) -> Plan:
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict):
        raise ValueError("plan_json is not one JSON object; paste a plan as tpd decompose --json prints it.")
    return Plan.from_dict(stored)
