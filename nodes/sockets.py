"""The pack's socket types, and the inputs that several nodes share."""

from comfy_api.latest import io

CATEGORY = "TPD"
PlanSocket = io.Custom("TPD_PLAN")
CounterfactualSocket = io.Custom("TPD_COUNTERFACTUAL")
SettingsSocket = io.Custom("TPD_SETTINGS")
TraceSocket = io.Custom("TPD_TRACE")
ScoresSocket = io.Custom("TPD_SCORES")


def trace_output() -> io.Output:
    return TraceSocket.Output("trace", tooltip="For TPD Trace, which shows what TPD did.")


def require_clip(clip: object) -> None:
    if clip is None:
        raise ValueError("clip is empty, because that checkpoint has no text encoder; connect a CLIP loader.")


def automatic_number(name: str, tooltip: str, advanced: bool = True) -> io.Input:
    """A number that may be left blank. Number widgets cannot be, so it is text; a number can still be linked in."""
    widget = io.String.Input(name, default="", optional=True, tooltip=tooltip)
    return io.MultiType.Input(widget, [io.Float, io.Int], advanced=advanced)
