"""What the nodes that ask an LLM share."""

from collections import Counter
from logging import getLogger

from comfy_api.latest import io

from ..tpd_core.endpoints import BUILT_IN, NO_LLM, endpoint_names, load_endpoint

_unreadable_runs: Counter[str] = Counter()


def endpoint_choices() -> list[str]:
    try:
        return endpoint_names()
    except (ValueError, OSError) as error:  # a slip in that file must not unload the pack
        getLogger("tpd").error("TPD cannot list your LLM endpoints. %s", error)
        return [BUILT_IN]


def model_input() -> io.Input:
    return io.String.Input(
        "llm_model",
        default="",
        optional=True,
        advanced=True,
        tooltip="The model to ask. Blank takes the endpoint's own, which is gpt-4o for openai.",
    )


def fingerprint(node_id: str, llm: str | None) -> str:
    """Keeps ComfyUI's own cache from holding on to an unreadable reply, or to that of an endpoint's former model."""
    model = load_endpoint(llm).model if llm and llm != NO_LLM else ""
    return f"{model} {_unreadable_runs[node_id]}"


def ask_again_next_time(node_id: str) -> None:
    _unreadable_runs[node_id] += 1
