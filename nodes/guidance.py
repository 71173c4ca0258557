"""TPDGuidance, the one node on the CLIP wire."""

from typing import Any

from comfy_api.latest import io

from ..tpd_core import Plan, Settings
from ..tpd_core.checks import optional_number
from ..tpd_core.endpoints import NO_LLM
from ..tpd_core.plan.onsets import ClipLength
from .adapter.traces import TraceHandle
from .llm import LLMNode, model_input, planner_input
from .reports import current_report, report_fingerprint
from .settings import control_inputs, with_controls
from .sockets import CATEGORY, PlanSocket, automatic_number, require_clip, trace_output

EMPTY_PROMPT = "(empty)"  # a plan needs some text, and a start image may come with none


class TPDGuidance(LLMNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDGuidance",
            display_name="TPD",
            category=CATEGORY,
            description="Makes the prompt's events happen. Put it after the text encoder's loader, and change "
            "nothing else.",
            has_intermediate_output=True,
            inputs=[
                io.Clip.Input("clip", tooltip="From the text encoder's loader."),
                *control_inputs(),
                planner_input(advanced=True),
                model_input(),
                automatic_number(
                    "fps", "The clip's frame rate, for times in seconds. Blank takes that of LTX or MiniMax H3.", False
                ),
                PlanSocket.Input(
                    "plan", optional=True, tooltip="From TPD Decompose, to set the split by hand. Seldom needed."
                ),
            ],
            hidden=[io.Hidden.unique_id],
            outputs=[io.Clip.Output("clip", tooltip="To wherever the loader's CLIP went."), trace_output()],
        )

    @classmethod
    def fingerprint_inputs(cls, llm: str | None = None, **_: object) -> str:
        return f"{report_fingerprint()} {super().fingerprint_inputs(llm)}"

    @classmethod
    def execute(
        cls,
        clip: Any,
        strength: float,
        schedule: str,
        settings: Settings | None = None,
        llm: str = NO_LLM,
        llm_model: str = "",
        fps: str | float = "",
        plan: Plan | None = None,
    ) -> io.NodeOutput:
        from ..tpd_core.plan.decompose import Request, without_marks
        from .adapter.clip import GuidedCLIP
        from .adapter.prompts import NodeInputs
        from .planning import plan_for

        require_clip(clip)
        if isinstance(clip, GuidedCLIP):
            raise ValueError("clip already has TPD; keep one TPD node on this wire.")
        settings, report = with_controls(settings, strength, schedule), current_report()
        given_fps, node_id = ClipLength(fps=optional_number("fps", fps)).fps, cls.hidden.unique_id

        def make_plan(text: str, length: ClipLength) -> Plan:
            if plan and plan.prompt not in (text.strip(), without_marks(text)):
                raise ValueError("plan is for another prompt; connect TPD Decompose's prompt to the text encoder too.")
            request = Request(text if text.strip() else EMPTY_PROMPT, frames=length.frames, fps=given_fps or length.fps)
            return plan or plan_for(request, llm if text.strip() else NO_LLM, llm_model, clip, node_id)

        guided = clip if settings.why_off else GuidedCLIP(clip, NodeInputs(make_plan, settings, report))
        return io.NodeOutput(guided, TraceHandle(None, settings), ui=report.ui(settings))
