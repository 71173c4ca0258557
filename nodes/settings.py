"""TPDSettings, and the everyday controls that go on top of it."""

from dataclasses import replace
from typing import Any

from comfy_api.latest import io

from ..tpd_core import Settings
from ..tpd_core.checks import optional_number
from ..tpd_core.guidance.settings import BOUNDS, METHODS, SCHEDULES
from ..tpd_core.plan.onsets import read_share
from .sockets import CATEGORY, SettingsSocket, automatic_number

DEFAULTS = Settings()
SHARES = ("tpd_until", "cfg_until", "hold")


def control_inputs() -> list[io.Input]:
    return [
        io.Float.Input(
            "strength",
            default=DEFAULTS.strength,
            min=0.0,
            max=100.0,
            step=0.05,
            tooltip="How hard the event is pushed. Raise it if the event is missing; lower it if the scene suffers. "
            "0 is stock sampling, with no extra pass.",
        ),
        io.Combo.Input(
            "schedule",
            list(SCHEDULES),
            default=DEFAULTS.schedule,
            tooltip="standard adds a pass on up to a fifth of the steps (at most 1.1 times CFG's, for one event). "
            "fast adds it on up to a tenth, and drops the negative pass after the first quarter (0.68 times). "
            "paper sets no limit; with the literal bound of TPD Settings, it is the paper's method (1.5 times).",
        ),
        SettingsSocket.Input("settings", optional=True, tooltip="From TPD Settings. Not needed for everyday use."),
    ]


def with_controls(settings: Settings | None, strength: float, schedule: str) -> Settings:
    return replace(settings or DEFAULTS, strength=strength, schedule=schedule)


class TPDSettings(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDSettings",
            display_name="TPD Settings",
            category=CATEGORY,
            description="The paper's methods and constants, for experiments.",
            inputs=[
                io.Combo.Input(
                    "method",
                    list(METHODS),
                    default=DEFAULTS.method,
                    tooltip="tpd is the method. cfg is plain sampling, always_add pushes without the projection, "
                    "and each no_ option leaves one factor out.",
                ),
                io.Combo.Input(
                    "bound",
                    list(BOUNDS),
                    default=DEFAULTS.bound,
                    tooltip="relative is the default rule: it measures the event against the clip's opening. literal "
                    "is the paper's rule, which every method other than tpd also uses.",
                ),
                io.Float.Input(
                    "beta",
                    default=DEFAULTS.beta,
                    min=0.0,
                    max=1000.0,
                    step=0.5,
                    tooltip="Only for the paper's rule: how sharply the push sets in around gamma. At 0 all frames "
                    "get half of it.",
                ),
                io.Float.Input(
                    "q",
                    default=DEFAULTS.q,
                    min=0.0,
                    max=100.0,
                    step=0.1,
                    tooltip="Only for the paper's rule: how quickly the push fades over the steps. At 0 it does "
                    "not fade.",
                ),
                automatic_number("alpha0", "Only for the paper's rule: the base push. Blank measures it.", False),
                automatic_number(
                    "tpd_until", "The share of steps that may get a third pass. Blank takes the schedule's."
                ),
                automatic_number("cfg_until", "The share of steps with the negative pass. Blank takes the schedule's."),
                automatic_number(
                    "skip_frames",
                    "Latent frames that are references, not part of the clip: 2 is the first two, and -2 the last "
                    "two. Blank finds those of VACE, Wan Animate and LTX.",
                ),
                automatic_number(
                    "hold",
                    "Only for the default rule: how firmly an event is kept out of the frames before its onset, 0 to "
                    "1. Blank is 1.",
                    False,
                ),
            ],
            outputs=[SettingsSocket.Output("settings", tooltip="For TPD, TPD Apply or TPD Guider.")],
        )

    @classmethod
    def execute(cls, method: str, bound: str, beta: float, q: float, **automatic: str | float) -> io.NodeOutput:
        numbers: dict[str, Any] = {
            name: (read_share if name in SHARES else optional_number)(name, value) for name, value in automatic.items()
        }
        return io.NodeOutput(Settings(method=method, bound=bound, beta=beta, q=q, **numbers))
