"""The TPD node pack for ComfyUI."""

from typing import Any

WEB_DIRECTORY = "./web"


async def comfy_entrypoint() -> Any:
    # Imported here because tools such as pytest import this file where there is no ComfyUI.
    from .nodes.extension import TPDExtension

    return TPDExtension()
