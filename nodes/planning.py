"""Makes a node's plan, with an endpoint, the graph's own text encoder or no LLM."""

from typing import Any

from ..tpd_core import Plan
from ..tpd_core.endpoints import NO_LLM, TEXT_ENCODER
from ..tpd_core.llm import Asker, Message, Reply, Schema
from ..tpd_core.plan.decompose import Request, make_plan
from .llm import ask_again_next_time, open_chat

MOST_TOKENS = 512
CANNOT_WRITE = "llm is the text encoder, but this one cannot write; choose another llm."


class TextEncoder(Asker):
    """Asks as ComfyUI's Generate Text does. It has no name to cache its replies under, and takes no schema."""

    name, model = TEXT_ENCODER, "the graph's own"

    def __init__(self, clip: Any) -> None:
        if clip is None:
            raise ValueError("llm is the text encoder, but clip is not connected; connect it, or choose another llm.")
        # MiniMax H3's is a language model, but comes without its last layers and would write only noise.
        if getattr(clip.cond_stage_model, "clip_name", "") == "qwen3vl_32b":
            raise ValueError(CANNOT_WRITE)
        self._clip = clip

    def _reply(self, messages: list[Message], schema: Schema) -> Reply:
        system, user = (message["content"] for message in messages)
        tokens = self._clip.tokenize(f"{system}\n\nThe user's message:\n{user}", skip_template=False, min_length=1)
        try:
            written = self._clip.generate(tokens, do_sample=False, max_length=MOST_TOKENS)
        except (AttributeError, NotImplementedError):
            raise ValueError(CANNOT_WRITE) from None
        return Reply(self._clip.decode(written), len(written) < MOST_TOKENS)


def plan_for(request: Request, llm: str, model: str, clip: Any, node_id: str) -> Plan:
    if llm == TEXT_ENCODER:
        return make_plan(request, TextEncoder(clip))  # it would write the same again, so a fallback stays cached
    if llm == NO_LLM:
        return make_plan(request, None)
    with open_chat(llm, model, node_id) as chat:
        plan = make_plan(request, chat)
    if plan.sources.has_fallback:
        ask_again_next_time(node_id)
    return plan
