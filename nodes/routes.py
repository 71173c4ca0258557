"""What the pack adds to ComfyUI's HTTP API."""

from aiohttp import web

from ..tpd_core.version import VERSION
from .timeline import answer_editor


async def _version(_: web.Request) -> web.Response:
    """A study records it with each clip."""
    return web.json_response({"version": VERSION})


def add_routes() -> None:
    from server import PromptServer

    if server := getattr(PromptServer, "instance", None):
        server.routes.post("/tpd/timeline")(answer_editor)
        server.routes.get("/tpd/version")(_version)
