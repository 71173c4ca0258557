"""TPDApply and TPDGuider."""

from typing import Any

import comfy.samplers
from comfy_api.latest import io

from ..tpd_core import Settings
from ..tpd_core.checks import require_number
from .adapter.counterfactual import Conditioning, Counterfactual
from .adapter.model import patch_model
from .adapter.traces import TraceHandle
from .reports import current_report, report_fingerprint
from .settings import control_inputs, with_controls
from .sockets import CATEGORY, CounterfactualSocket, trace_output


def _counterfactual_input() -> io.Input:
    return CounterfactualSocket.Input("counterfactual", tooltip="From TPD Counterfactual Conditioning.")


def _patched(model: Any, counterfactual: Counterfactual, settings: Settings) -> tuple[Any, TraceHandle, dict[str, Any]]:
    """The model with TPD, its trace, and what the node shows."""
    plan, report = counterfactual.plan, current_report()
    return patch_model(model, counterfactual, settings, report), TraceHandle(plan, settings), report.ui(settings, plan)


class _ReportingNode(io.ComfyNode):
    @classmethod
    def fingerprint_inputs(cls, **_: object) -> str:
        return report_fingerprint()


class TPDApply(_ReportingNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDApply",
            display_name="TPD Apply",
            category=CATEGORY,
            description="Adds TPD to a model, for KSampler or any guider.",
            has_intermediate_output=True,
            inputs=[io.Model.Input("model", tooltip="The video model."), _counterfactual_input(), *control_inputs()],
            outputs=[
                io.Model.Output("model", tooltip="Sample it with the positive of the same conditioning node."),
                trace_output(),
            ],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        counterfactual: Counterfactual,
        strength: float,
        schedule: str,
        settings: Settings | None = None,
    ) -> io.NodeOutput:
        patched, trace, shown = _patched(model, counterfactual, with_controls(settings, strength, schedule))
        return io.NodeOutput(patched, trace, ui=shown)


class TPDGuider(_ReportingNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDGuider",
            display_name="TPD Guider",
            category=CATEGORY,
            description="CFG Guider with TPD, for SamplerCustomAdvanced.",
            has_intermediate_output=True,
            inputs=[
                io.Model.Input("model", tooltip="The video model."),
                io.Conditioning.Input("positive", tooltip="The positive of TPD Counterfactual Conditioning."),
                io.Conditioning.Input("negative", tooltip="The negative prompt."),
                _counterfactual_input(),
                io.Float.Input(
                    "cfg",
                    default=4.5,
                    min=0.0,
                    max=100.0,
                    step=0.1,
                    round=0.01,
                    tooltip="The scale that you use with this model anyway; 1 for distilled models.",
                ),
                *control_inputs(),
            ],
            outputs=[io.Guider.Output("guider", tooltip="For SamplerCustomAdvanced."), trace_output()],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        positive: Conditioning,
        negative: Conditioning,
        counterfactual: Counterfactual,
        cfg: float,
        strength: float,
        schedule: str,
        settings: Settings | None = None,
    ) -> io.NodeOutput:
        require_number("cfg", cfg)
        patched, trace, shown = _patched(model, counterfactual, with_controls(settings, strength, schedule))
        guider = comfy.samplers.CFGGuider(patched)
        guider.set_conds(positive, negative)
        guider.set_cfg(cfg)
        return io.NodeOutput(guider, trace, ui=shown)
