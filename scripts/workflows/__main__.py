"""Rewrites workflows/ from the nodes of a ComfyUI that it starts: python -m scripts.workflows"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

from . import all_workflows
from .forms import api_form, template_form
from .thumbnail import draw_thumbnail

PACK = Path(__file__).parents[2]
FOLDER = PACK / "workflows"


def main() -> None:
    # The tests already know how to find and start a ComfyUI.
    sys.path += [str(PACK / "tests"), str(PACK / "tests" / "comfy")]
    if not (install := import_module("comfy_install").find_install()):
        sys.exit("No ComfyUI was found. Set COMFYUI_PATH to one.")
    start = import_module("comfy_server").ComfyServer
    with tempfile.TemporaryDirectory() as base, start(install, Path(base), TPD_HOME=base) as server:
        info = server.ask("/object_info")
    for former in (*FOLDER.glob("**/*.json"), *FOLDER.glob("*.jpg")):
        former.unlink()
    for graph in all_workflows():
        (FOLDER / "api" / f"{graph.name}.json").write_text(api_form(graph, info), encoding="utf-8")
        (FOLDER / f"{graph.name}.json").write_text(template_form(graph, info), encoding="utf-8")
        draw_thumbnail(graph).save(FOLDER / f"{graph.name}.jpg", quality=80, optimize=True)
        print(graph.name)


if __name__ == "__main__":
    main()
