"""Finds the ComfyUI that the host tests use, and says at the end of a run what became of them."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

PACK = Path(__file__).parent.parent
HOW_TO_GET_ONE = (
    "The ComfyUI tests were SKIPPED: no install was found. Set COMFYUI_PATH to one (and COMFYUI_PYTHON, "
    "if its environment is not .venv or venv in that folder), or install one with comfy-cli."
)
closing_lines = []


@dataclass(frozen=True)
class Install:
    root: Path
    python: Path


def find_install():
    chosen = os.environ.get("COMFYUI_PATH")
    for root in [Path(chosen).absolute()] if chosen else [PACK.parent.parent, Path.home() / "comfy" / "ComfyUI"]:
        environments = [root / ".venv", root / "venv", root.parent / ".venv", root.parent / "python_embeded"]
        pythons = [env / name for env in environments for name in ("bin/python", "Scripts/python.exe", "python.exe")]
        python = os.environ.get("COMFYUI_PYTHON") or next(filter(Path.exists, pythons), None)
        if (root / "main.py").exists() and python:
            return Install(root, Path(python))
    if chosen:
        pytest.fail(f"COMFYUI_PATH is {chosen}, but it has no main.py, or no environment (set COMFYUI_PYTHON).")
    return None


@pytest.fixture(scope="session")
def comfy_install():
    if install := find_install():
        return install
    closing_lines.append(HOW_TO_GET_ONE)
    pytest.skip("no ComfyUI")


def pytest_terminal_summary(terminalreporter):
    for line in closing_lines:
        terminalreporter.write_line(line, bold=True)
