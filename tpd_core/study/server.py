"""One ComfyUI server, over its HTTP API."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import requests

from ..graphs import Graph, title
from ..guidance.status import weightiest
from .model import Job
from .workflow import FILE_NAME, SAVERS, job_graph, only_node

TIMEOUT = (10, 120)  # a server that loads a large model is slow to answer
CLIP_TYPES = (".mp4", ".webm", ".mkv", ".mov", ".webp", ".gif")
FILE_PLACE = ("filename", "subfolder", "type")


class ServerDown(OSError):
    pass


class JobFailed(Exception):
    """The server refused the job, or a node raised an error."""


class JobLost(Exception):
    """Through no fault of its own, the job left no clip."""


class Clip(NamedTuple):
    data: bytes
    suffix: str
    seconds: float
    tpd: dict[str, str] | None
    """What the graph's TPD nodes reported, if it has any."""


class Server:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
            raise ValueError("--server takes an address such as http://127.0.0.1:8188.")
        self._url = parts._replace(fragment="").geturl().rstrip("/")
        self.name = parts.netloc.rpartition("@")[2] + parts.path.rstrip("/")  # without a password
        self.machine = ""
        self.pack_version: str | None = None
        self._session = requests.Session()
        # Clusters set a proxy for the way out, which cannot reach this machine's own ports.
        self._session.trust_env = parts.hostname not in ("localhost", "127.0.0.1", "::1")

    def _request(self, path: str, body: object = None, accept: Iterable[int] = (), **more: Any) -> requests.Response:
        method = "GET" if body is None and "files" not in more else "POST"
        try:
            response = self._session.request(method, self._url + path, json=body, timeout=TIMEOUT, **more)
        except requests.RequestException:
            raise ServerDown(f"{self.name} does not answer") from None
        if response.status_code not in (200, *accept):
            raise ServerDown(f"{self.name} answers {path} with status {response.status_code}")
        return response

    def _ask(self, path: str) -> Any:
        return self._json(self._request(path))

    def _json(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except requests.JSONDecodeError:
            raise ServerDown(f"{self.name} does not answer as ComfyUI does") from None

    def connect(self) -> None:
        stats = self._ask("/system_stats")
        try:
            device = stats["devices"][0]["name"].split(" : ")[0].split(" ", 1)[-1]  # "cuda:0 NVIDIA H100 : native"
            self.machine = f"{device}, ComfyUI {stats['system']['comfyui_version']}"
            answer = self._request("/tpd/version", accept=[404])
            self.pack_version = str(self._json(answer)["version"]) if answer.ok else None
        except (LookupError, TypeError):
            raise ServerDown(f"{self.name} does not answer as ComfyUI does") from None

    def input_types(self, class_type: str) -> dict[str, object] | None:
        """None if the server has no such node."""
        if not (info := self._ask(f"/object_info/{quote(class_type, safe='')}").get(class_type)):
            return None
        return {
            name: spec[0] for part in ("required", "optional") for name, spec in info["input"].get(part, {}).items()
        }

    def graph_for(self, job: Job, job_id: str) -> Graph:
        """It sends the job's start image, if it has one. The server keeps one copy of equal files."""
        name = ""
        if image := job.prompt.image:
            path = Path(image.path)
            files = {"image": (image.sha256 + path.suffix.lower(), path.read_bytes())}
            stored = self._json(self._request("/upload/image", files=files, data={"subfolder": "tpd-study"}))
            name = f"{stored['subfolder']}/{stored['name']}"
        return job_graph(job.method.graph, job.prompt.plan, job.seed, job_id, name)

    def objections(self, graph: Graph) -> list[str]:
        """What the server's own validation finds. It has no dry run, so one input is spoiled and nothing is queued."""
        saver = only_node(graph, *SAVERS)
        spoiled = {**graph, saver: {**graph[saver], "inputs": {**graph[saver]["inputs"], FILE_NAME: []}}}
        return self._post(spoiled, (saver, FILE_NAME))

    def submit(self, graph: Graph, job_id: str) -> None:
        if objections := self._post(graph, prompt_id=job_id):
            raise JobFailed(" ".join(objections))

    def _post(self, graph: Graph, spoiled: tuple[str, str] | None = None, **more: str) -> list[str]:
        """The server's objections, which may come with status 200."""
        response = self._request("/prompt", {"prompt": graph, **more}, accept=[400, 500])
        if response.status_code == 500:
            return ["The server could not read the workflow; its log says why."]
        answer = self._json(response)
        if not answer.get("node_errors"):
            return [f"{error['message']} {error['details']}".strip()] if (error := answer.get("error")) else []
        return [
            f"{title(graph[node_id])}: {error['message']} ({error['details']})."
            for node_id, found in answer["node_errors"].items()
            for error in found["errors"]
            if (node_id, error["extra_info"].get("input_name")) != spoiled
        ]

    def queue(self) -> set[str]:
        queue = self._ask("/queue")
        return {item[1] for item in (*queue["queue_running"], *queue["queue_pending"])}

    def history(self, job_id: str) -> Any:
        return self._ask(f"/history/{quote(job_id, safe='')}").get(job_id)

    def has_finished(self, job_id: str) -> bool:
        return bool((entry := self.history(job_id)) and entry["status"]["completed"])

    def fetch(self, job_id: str) -> Clip:
        """The clip of a job that has left the queue."""
        if not (entry := self.history(job_id)):
            raise JobLost("it vanished from the queue")
        events = dict(map(tuple, entry["status"]["messages"]))
        if error := events.get("execution_error"):
            raise JobFailed(f"{error['node_type']}: {error['exception_message'].strip()}")
        if "execution_success" not in events:
            raise JobLost("it was interrupted")
        saved = entry["outputs"].get(only_node(entry["prompt"][2], *SAVERS), {})
        files = saved.get("images") or saved.get("gifs", [])  # VHS lists any video as a gif
        if len(files) != 1 or (suffix := PurePosixPath(files[0]["filename"]).suffix) not in CLIP_TYPES:
            raise JobFailed(f"The workflow saved {len(files)} files, where a study takes one video.")
        response = self._request("/view", None, [404], params={name: files[0][name] for name in FILE_PLACE})
        if response.status_code == 404:
            raise JobLost("its file is gone")
        milliseconds = events["execution_success"]["timestamp"] - events["execution_start"]["timestamp"]
        reports = [report for output in entry["outputs"].values() for report in output.get("tpd", ())]
        return Clip(response.content, suffix, milliseconds / 1000, weightiest(reports))

    def cancel(self, job_ids: Iterable[str]) -> None:
        # Last first, so that none starts as the one before it ends.
        if last_first := list(job_ids)[::-1]:
            self._request("/api/jobs/cancel", {"job_ids": last_first})
