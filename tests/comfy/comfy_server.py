"""A real ComfyUI server on loopback, with its files in a folder of its own."""

import json
import os
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

from comfy_install import PACK
from loopback import free_port
from safetensors.numpy import save_file

KEY = "sk-dummy-0123456789abcdef"


def workflow(name="miniature_ksampler", **changes):
    graph = json.loads((PACK / "workflows" / "api" / f"{name}.json").read_text())
    for node_id, inputs in changes.items():
        graph[node_id.removeprefix("n")]["inputs"].update(inputs)
    return graph


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def add_stand_ins(base):
    (base / "custom_nodes").mkdir(parents=True, exist_ok=True)
    (base / "custom_nodes" / "stand_ins.py").symlink_to(Path(__file__).with_name("stand_ins.py"))


def add_model_files(server, template):
    """Files with no weights, under the names that a template asks for. As a LoRA, one loads and changes nothing."""
    for graph in (template, *template.get("definitions", {}).get("subgraphs", ())):
        for file in (file for node in graph["nodes"] for file in node.get("properties", {}).get("models", ())):
            (server.base / "models" / file["directory"]).mkdir(parents=True, exist_ok=True)
            save_file({}, server.base / "models" / file["directory"] / file["name"])


def with_tiny_models(server, graph):
    """An API graph, with the stand-ins for its loaders."""
    for node_id, entry in graph.items():
        if (tiny := f"Tiny{entry['class_type']}") in server.first_info:
            graph[node_id] = node(tiny, file=next(iter(entry["inputs"].values())))
    return graph


def wait_for(condition, seconds=120):
    for _ in range(seconds * 20):
        if found := condition():
            return found
        time.sleep(0.05)
    raise TimeoutError(f"nothing after {seconds} s")


class ComfyServer:
    def __init__(self, install, base, pack_name="my-renamed.tpd pack", **environment):
        self.base, self.log = base, base / "server.log"
        (base / "custom_nodes").mkdir(parents=True, exist_ok=True)
        (base / "custom_nodes" / pack_name).symlink_to(PACK)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._command = [
            install.python,
            install.root / "main.py",
            "--cpu",
            "--listen",
            "127.0.0.1",
            "--port",
            str(port),
        ]
        self._command += ["--base-directory", base, "--database-url", "sqlite:///:memory:", "--disable-api-nodes"]
        self._environment = {**os.environ, "PYTHONPATH": "", "HF_HUB_OFFLINE": "1", **environment}

    def __enter__(self):
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                self._command, cwd=self.base, env=self._environment, stdout=log, stderr=log
            )
        try:
            wait_for(self._is_up)
            self.first_info = self.ask("/object_info")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _is_up(self):
        assert self._process.poll() is None, self.log.read_text()
        try:
            return self.ask("/system_stats")
        except urllib.error.URLError:
            return None

    def ask(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        try:
            with urllib.request.urlopen(self.url + path, data, timeout=60) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            raise ValueError(error.read().decode()) from None

    def queue(self, graph):
        return self.ask("/prompt", {"prompt": graph})["prompt_id"]

    def result(self, prompt_id):
        return wait_for(lambda: self.ask(f"/history/{prompt_id}").get(prompt_id))

    def run(self, graph):
        return self.result(self.queue(graph))

    def saved(self, result, node_id):
        assert result["status"]["status_str"] == "success", message(result, "execution_error")
        (file,) = next(iter(result["outputs"][node_id].values()))
        return self.base / "output" / file["subfolder"] / file["filename"]


def message(result, kind):
    return dict(map(tuple, result["status"]["messages"])).get(kind)
