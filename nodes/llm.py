"""What the nodes that ask an LLM share."""

from collections import Counter
from logging import getLogger

import comfy.model_management
from comfy_api.latest import io

from ..tpd_core.endpoints import BUILT_IN, NO_LLM, TEXT_ENCODER, endpoint_names, load_endpoint
from ..tpd_core.llm import Chat
from .reports import running_server

_unreadable_runs: Counter[str] = Counter()


class LLMNode(io.ComfyNode):
    """A node with an `llm` input. Its schema must ask for `unique_id`."""

    @classmethod
    def validate_inputs(cls, llm: str | None = None) -> bool | str:
        """The host's own check would say only that the name is not in the list, even if the file has a slip."""
        try:
            _identity(llm)
        except (ValueError, OSError) as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, llm: str | None = None, **_: object) -> str:
        """Keeps ComfyUI's cache from holding on to an unreadable reply, or to that of a former model or url."""
        return f"{_identity(llm)} {_unreadable_runs[cls.hidden.unique_id]}"


def _identity(llm: str | None) -> str:
    if llm is None or llm in (NO_LLM, TEXT_ENCODER):
        return ""
    endpoint = load_endpoint(llm)
    return f"{endpoint.model} {endpoint.address}"


def open_chat(llm: str, model: str, node_id: str) -> Chat:
    """It ends on Cancel, and says on the node when it has to wait."""
    server = running_server()

    def check_cancel() -> None:
        # The host's own check clears its flag, so only one of the judge's threads would see it.
        if comfy.model_management.processing_interrupted():
            raise comfy.model_management.InterruptProcessingException

    def on_wait(text: str) -> None:
        getLogger("tpd").warning(text)
        if server:
            server.send_progress_text(text, node_id, server.client_id)

    return Chat(llm, model, check_cancel, on_wait)


def ask_again_next_time(node_id: str) -> None:
    _unreadable_runs[node_id] += 1


def endpoint_input(tooltip: str, default: str = NO_LLM, advanced: bool = False) -> io.Input:
    """It is optional if its default is no LLM."""
    try:
        names, problem = endpoint_names(), {}
    except (ValueError, OSError) as error:  # a slip in that file must not unload the pack
        getLogger("tpd").error("TPD cannot list your LLM endpoints. %s", error)
        names, problem = [BUILT_IN], {"endpoints_error": str(error)}  # for the editor to show
    return io.Combo.Input(
        "llm",
        [NO_LLM, *names, TEXT_ENCODER] if default == NO_LLM else names,
        default=default,
        optional=default == NO_LLM,
        advanced=advanced,
        tooltip=f"{tooltip} Add your own in ~/.tpd/endpoints.ini.",
        extra_dict=problem,
    )


def planner_input(advanced: bool = False) -> io.Input:
    tooltip = (
        "Who splits a prompt that has no marks, and estimates its numbers: an endpoint, or the graph's own text "
        "encoder if it can write, as LTX-2's can. none leaves it to the rules."
    )
    return endpoint_input(tooltip, advanced=advanced)


def model_input() -> io.Input:
    return io.String.Input(
        "llm_model",
        default="",
        optional=True,
        advanced=True,
        tooltip="The model to ask. Blank takes the endpoint's own, which is gpt-4o for openai.",
    )
