"""TPDTimeline, and the route through which its editor reads a prompt's marks."""

import asyncio
from typing import TYPE_CHECKING, Any

from comfy_api.latest import io

from .sockets import CATEGORY

if TYPE_CHECKING:
    from ..tpd_core.plan.timeline import Timeline

LEAST_FRAMES, MOST_FRAMES = 2, 100_000
LEAST_FPS, MOST_FPS = 0.01, 1000


class TPDTimeline(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDTimeline",
            display_name="TPD Timeline",
            category=CATEGORY,
            description="Writes a prompt from a scene and events that you drag along a ruler. Connect it to the text "
            "of a node that gets its CLIP from TPD.",
            inputs=[
                io.String.Input(
                    "prompt",
                    multiline=True,
                    dynamic_prompts=False,
                    placeholder="Paste a prompt here, or type in the blocks below",
                    tooltip="The timeline as text. Editing either one changes the other.",
                ),
                io.Int.Input(
                    "frames",
                    default=81,
                    min=LEAST_FRAMES,
                    max=MOST_FRAMES,
                    tooltip="The clip's length. It only scales the ruler and sets where events snap.",
                ),
                io.Float.Input(
                    "fps",
                    default=16,
                    min=LEAST_FPS,
                    max=MOST_FPS,
                    step=0.01,
                    tooltip="The clip's frame rate. It only sets the ruler's seconds.",
                ),
            ],
            outputs=[io.String.Output("prompt", tooltip="For any text input, such as that of CLIP Text Encode.")],
        )

    @classmethod
    def execute(cls, prompt: str, frames: int, fps: float) -> io.NodeOutput:
        try:
            whole, scene, events = _read(prompt, frames, fps)
        except ValueError:
            # The ruler may be shorter than the clip, so the node that knows the clip judges the marks.
            return io.NodeOutput(prompt)
        if events or scene == prompt.strip():
            return io.NodeOutput(prompt)
        separator = " " if whole.endswith(tuple(".,;:!?。，；！？")) else ", "
        return io.NodeOutput(separator.join(filter(None, (whole, scene))))


async def answer_editor(request: Any) -> Any:
    from aiohttp import web  # type: ignore[import-not-found, unused-ignore]  # it comes with ComfyUI

    try:
        body = await request.json()
    except (ValueError, LookupError, RecursionError):
        body = None
    try:
        # In a thread, so that a long prompt does not hold up the server.
        timeline = await asyncio.to_thread(_read, *_checked(body))
    except ValueError as error:
        return web.json_response({"error": str(error)}, status=400)
    return web.json_response(timeline._asdict())


def _checked(body: object) -> tuple[str, float, float]:
    if not isinstance(body, dict):
        raise ValueError("The body must be a JSON object with prompt, frames and fps.")
    if not isinstance(body.get("prompt"), str):
        raise ValueError("prompt must be a string.")
    for name, least, most in (("frames", LEAST_FRAMES, MOST_FRAMES), ("fps", LEAST_FPS, MOST_FPS)):
        if type(body.get(name)) not in (int, float) or not least <= body[name] <= most:
            raise ValueError(f"{name} must be a number from {least} to {most}.")
    return body["prompt"], body["frames"], body["fps"]


def _read(prompt: str, frames: float, fps: float) -> "Timeline":
    from ..tpd_core.plan.onsets import ClipLength
    from ..tpd_core.plan.timeline import read_timeline

    return read_timeline(prompt, ClipLength(frames, fps))
