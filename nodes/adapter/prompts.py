"""A prompt that was encoded through the TPD node, and what a sampler does with it.

Only a sampler shows which prompt is the positive, and how long the clip is. So the plan and the counterfactuals wait
until then, and a negative costs neither an LLM's answer nor an extra encoding.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...tpd_core import Plan, Settings
from ...tpd_core.plan.onsets import ClipLength
from ..reports import Report
from .counterfactual import Conditioning, Counterfactual, holds_text, swap_text
from .model import has_tpd
from .sampling import Sampling
from .traces import TraceHandle


@dataclass(frozen=True)
class NodeInputs:
    """What one TPD node was given."""

    make_plan: Callable[[str, ClipLength], Plan]
    settings: Settings
    report: Report


@dataclass(frozen=True, eq=False)
class EncodedPrompt:
    inputs: NodeInputs
    typed: str
    encoded: str
    """What its conditioning holds: the typed text, less any marks."""
    encode: Callable[[str], Conditioning]
    _plans: dict[ClipLength, Plan] = field(default_factory=dict)

    def plan(self, clip: ClipLength) -> Plan:
        if clip not in self._plans:
            self._plans[clip] = self.inputs.make_plan(self.typed, clip)
        return self._plans[clip]


def sample(sampling: Sampling, in_positive: Sequence[EncodedPrompt], elsewhere: Sequence[EncodedPrompt]) -> Any:
    """Guide the positive's prompt. Any other is sampled as it was typed, even if it has what looks like marks."""
    for prompt in elsewhere:
        _set_text(sampling, prompt, prompt.typed, in_positive=False)
    if not in_positive:
        return sampling.stock()
    with in_positive[0].inputs.report.watching():
        if has_tpd(sampling.guider.model_patcher):
            raise ValueError("This sampler gets TPD twice; remove either the TPD node or TPD Apply or TPD Guider.")
        prompt, plan = _choose(sampling, in_positive)
    settings, report = prompt.inputs.settings, prompt.inputs.report
    with report.watching():
        for other in in_positive:
            is_guided = other.typed == prompt.typed and not settings.why_idle(plan)
            _set_text(sampling, other, plan.prompt if is_guided else other.typed, in_positive=True)
        return sampling.guided(Counterfactual(plan, prompt.encode), TraceHandle(None, settings), report)


def _choose(sampling: Sampling, prompts: Sequence[EncodedPrompt]) -> tuple[EncodedPrompt, Plan]:
    """The one with events, of those that Conditioning (Combine) has put together."""
    positive = sampling.guider.conds["positive"]
    planned = [(p, p.plan(sampling.layout.clip_length(positive, p.inputs.settings))) for p in prompts]
    with_events = [(prompt, plan) for prompt, plan in planned if not prompt.inputs.settings.why_idle(plan)]
    if len({plan for _, plan in with_events}) > 1:
        raise ValueError(
            "The sampler's positive combines two prompts with events, and TPD can follow one; write them as one "
            "prompt, or encode the other with the CLIP from before the TPD node."
        )
    return (with_events or planned)[0]


def _set_text(sampling: Sampling, prompt: EncodedPrompt, text: str, in_positive: bool) -> None:
    if text == prompt.encoded:
        return
    conds, old = sampling.guider.conds, prompt.encode(prompt.encoded)
    for name in conds:
        if (in_positive or name != "positive") and holds_text(conds[name], old):
            conds[name] = swap_text(conds[name], old, prompt.encode(text))
