"""TPDPromptSuite."""

from comfy_api.latest import io, ui

from ..tpd_core.study.suite import suite_ids, suite_prompt
from .sockets import CATEGORY, PlanSocket


class TPDPromptSuite(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDPromptSuite",
            display_name="TPD Prompt Suite",
            category=CATEGORY,
            description="One of 400 bundled prompts, as a plan. They are model-written, and not the paper's.",
            has_intermediate_output=True,
            inputs=[io.Combo.Input("entry", suite_ids(), tooltip="The category, and a number from 01 to 50.")],
            outputs=[
                PlanSocket.Output("plan", tooltip="With the suite's own clauses and numbers. No LLM is asked."),
                io.String.Output("prompt", tooltip="The whole prompt."),
                io.String.Output("category", tooltip="One of the paper's eight, such as ENTRY."),
            ],
        )

    @classmethod
    def execute(cls, entry: str) -> io.NodeOutput:
        prompt = suite_prompt(entry)
        category, plan = prompt.category, prompt.plan
        return io.NodeOutput(plan, plan.prompt, category, ui=ui.PreviewText(f"{plan.prompt}\n{plan.describe()}"))
