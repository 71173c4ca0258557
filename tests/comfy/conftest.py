"""Fixtures: one ComfyUI server for the whole run, beside other packs, and a scripted LLM behind its endpoints."""

import json
import subprocess

import pytest
from comfy_install import PACK, closing_lines
from comfy_server import KEY, ComfyServer, add_model_files, add_stand_ins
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
    add_stand_ins(base)
    environment = {"TPD_HOME": str(home), "OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": chat.url}
    with ComfyServer(comfy_install, base, **environment) as started:
        started.home = home
        yield started


@pytest.fixture(scope="session")
def extras(comfy_install):
    if subprocess.run([comfy_install.python, "-c", "import openai, diffusers"], capture_output=True).returncode:
        install = f"{comfy_install.python} -m pip install -r requirements.txt"
        closing_lines.append(f"The LLM and diffusers nodes' tests were SKIPPED. To run them: {install}")
        pytest.skip("ComfyUI's environment lacks the pack's requirements")


@pytest.fixture(scope="module")
def model_files(server):
    for template in (PACK / "workflows").glob("*.json"):
        add_model_files(server, json.loads(template.read_text()))
    Image.new("RGB", (48, 48), "teal").save(server.base / "input" / "example.png")
