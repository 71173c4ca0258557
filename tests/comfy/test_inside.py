"""Runs the tests of `inside/` in ComfyUI's own interpreter. HOST_PYTEST_ARGS passes options on to them."""

import os
import shlex
import subprocess
from importlib.util import find_spec
from pathlib import Path

from comfy_install import closing_lines

PYTEST_MODULES = ("pytest", "_pytest", "pluggy", "iniconfig", "pygments", "py", "exceptiongroup", "tomli")


def test_nodes_inside_comfyui(comfy_install, tmp_path):
    # pytest is pure Python, so it is lent to that interpreter and nothing is installed there.
    lent = tmp_path / "lent"
    lent.mkdir()
    for spec in filter(None, map(find_spec, PYTEST_MODULES)):
        source = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        (lent / source.name).symlink_to(source)
    inside = Path(__file__).with_name("inside")
    options = ["-q", "-c", os.devnull, f"--rootdir={inside}", f"--confcutdir={inside}", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [comfy_install.python, "-m", "pytest", inside, *options, *shlex.split(os.environ.get("HOST_PYTEST_ARGS", ""))],
        cwd=lent,
        env={
            **os.environ,
            "COMFYUI_PATH": str(comfy_install.root),
            "PYTHONPATH": "",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        },
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-20_000:] + run.stderr[-5_000:]
    closing_lines.append(f"Inside ComfyUI: {run.stdout.splitlines()[-1]}")
