"""Fixtures: one ComfyUI server for the whole run, beside other packs, and a scripted LLM behind its endpoints."""

import json
import subprocess
from pathlib import Path

import pytest
from comfy_install import PACK, closing_lines
from comfy_server import KEY, ComfyServer
from llm_server import LLMServer
from PIL import Image

NEIGHBOUR = """
import os, sys
sys.path.insert(0, os.path.dirname(__file__))
NODE_CLASS_MAPPINGS = {}
"""
PROBE = """
import sys
class LoadedModules:
    INPUT_TYPES = classmethod(lambda cls: {"required": {"names": (sorted(sys.modules),)}})
    RETURN_TYPES, FUNCTION = (), "unused"
NODE_CLASS_MAPPINGS = {"LoadedModules": LoadedModules}
"""


@pytest.fixture(scope="session")
def chat():
    with LLMServer() as server:
        yield server


@pytest.fixture(scope="session")
def server(comfy_install, chat, tmp_path_factory):
    base, home = tmp_path_factory.mktemp("comfy"), tmp_path_factory.mktemp("home")
    (home / "endpoints.ini").write_text(f"[local]\nurl = {chat.url}\nmodel = tiny\nkey = {KEY}\n")
    neighbour = base / "custom_nodes" / "a-neighbour"
    for package in ("nodes", "utils", "src", "tpd_core"):
        (neighbour / package).mkdir(parents=True)
        (neighbour / package / "__init__.py").write_text("raise ImportError('this is another pack')")
    (neighbour / "__init__.py").write_text(NEIGHBOUR)
    (base / "custom_nodes" / "probe.py").write_text(PROBE)
    (base / "custom_nodes" / "stand_ins.py").symlink_to(Path(__file__).with_name("stand_ins.py"))
    environment = {"TPD_HOME": str(home), "OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": chat.url}
    with ComfyServer(comfy_install, base, **environment) as started:
        started.home = home
        started.first_info = started.ask("/object_info")
        yield started


@pytest.fixture(scope="session")
def extras(comfy_install):
    if subprocess.run([comfy_install.python, "-c", "import openai, diffusers"], capture_output=True).returncode:
        install = f"{comfy_install.python} -m pip install -r requirements.txt"
        closing_lines.append(f"The LLM and diffusers nodes' tests were SKIPPED. To run them: {install}")
        pytest.skip("ComfyUI's environment lacks the pack's requirements")


@pytest.fixture(scope="session")
def model_files(server):
    """Empty files under the names that the templates ask for."""
    for template in (PACK / "workflows").glob("*.json"):
        for node in json.loads(template.read_text())["nodes"]:
            for file in node["properties"].get("models", []):
                (server.base / "models" / file["directory"]).mkdir(parents=True, exist_ok=True)
                (server.base / "models" / file["directory"] / file["name"]).touch()
    Image.new("RGB", (48, 48), "teal").save(server.base / "input" / "example.png")
