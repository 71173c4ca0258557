"""Tells a TPD node's face, and the API's history, what the samplers did with it.

That node has returned before any sampler starts, and on the next queue ComfyUI may take it, or a sampler, from the
cache. So it returns one dict that is filled in afterwards, from the runs of the samplers that the present graph has.
"""

import copy
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from logging import getLogger
from typing import Any, NamedTuple

from comfy_execution.graph_utils import is_link
from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context

from ..tpd_core import Plan, Settings
from ..tpd_core.graphs import GUIDES
from ..tpd_core.guidance.status import Status, weightiest

UNUSED = "TPD did nothing, because it reached no sampler. It needs one of ComfyUI's own, such as KSampler."
REMEMBERED_SAMPLERS = 1024


class _Run(NamedTuple):
    status: Status
    text: str
    plan: str


class Report:
    def __init__(self, node_id: str | None) -> None:
        self.node_id = node_id
        self._shown = {"status": "unused", "text": UNUSED}
        self._runs: dict[int | None, list[_Run]] = {}  # by the signature of the sampler's node, the oldest first
        self._settled: dict[str, str] | None = None
        self._queue: Any = None
        self._signatures: dict[str, int] = {}
        self._sampled_in_this_queue: set[int | None] = set()

    def begin_queue(self) -> None:
        if self._queue is get_progress_state():
            return
        self._queue, self._sampled_in_this_queue = get_progress_state(), set()
        self._signatures = _signatures(self._queue.dynprompt.get_original_prompt())
        self._detach_history()
        self._summarise()

    def ui(self, settings: Settings, plan: Plan | None = None) -> dict[str, Any]:
        """What the node returns. Where it is already plain that TPD will not act, no sampler has anything to add."""
        text, self._settled = settings.describe(plan), None
        if settings.why_idle(plan):
            getLogger("tpd").info(text)
            return self.settle("off" if settings.why_off else "idle", text)
        return {"text": [text], "tpd": [self._shown]}

    def settle(self, status: Status, text: str) -> dict[str, Any]:
        """The `ui` of a node that knows its outcome."""
        self._settled = {"status": status, "text": text}
        return {"text": [text], "tpd": [self._settled]}

    def for_nodes(self, node_ids: Collection[str]) -> dict[str, str]:
        """What it did in the samplers among these nodes."""
        return self._settled or self._summary({self._signatures.get(node_id) for node_id in node_ids} - {None})

    def add(self, status: Status, text: str, plan: Plan | None = None) -> None:
        """Call from the sampler's node. It replaces what that sampler did on an earlier queue."""
        getLogger("tpd").info(text)
        context, graph = get_executing_context(), get_progress_state().dynprompt
        sampler = self._signatures.get(graph.get_real_node_id(context.node_id)) if context else None
        earlier = self._runs.pop(sampler, [])
        kept = earlier if sampler in self._sampled_in_this_queue else []
        self._runs[sampler] = [*kept, _Run(status, text, plan.describe() if plan else "")]
        self._sampled_in_this_queue.add(sampler)
        if len(self._runs) > REMEMBERED_SAMPLERS:
            del self._runs[next(iter(self._runs))]
        self._summarise()
        self._send()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """An error in a sampler is blamed on the sampler's node, so ours shows it too."""
        try:
            yield
        except BaseException as error:
            self.add("failed", str(error) if isinstance(error, ValueError) else "The sampler did not finish.")
            raise

    def _send(self) -> None:
        if self._queue and (server := running_server()) and server.client_id is not None:
            message = {
                "node": self.node_id,
                "display_node": self._queue.dynprompt.get_display_node_id(self.node_id),
                "prompt_id": self._queue.prompt_id,
                "output": {"tpd": [dict(self._shown)]},
            }
            server.send_sync("executed", message, server.client_id)

    def _detach_history(self) -> None:
        """Its earlier entries share the dict that is about to change, so they get a copy of their own."""
        server = running_server()
        for entry in server.prompt_queue.get_history().values() if server else ():
            output = entry["outputs"].get(self.node_id, {})
            if any(shown is self._shown for shown in output.get("tpd", ())):
                entry["outputs"][self.node_id] = copy.deepcopy(output)

    def _summarise(self) -> None:
        self._shown.update(self._summary({*self._signatures.values(), *self._sampled_in_this_queue}))

    def _summary(self, samplers: Collection[int | None]) -> dict[str, str]:
        runs = [run for sampler, own in self._runs.items() if sampler in samplers for run in own]
        status = (weightiest(run._asdict() for run in runs) or {"status": "unused"})["status"]
        # A later stage that TPD left alone is no news once the first was guided.
        texts = [run.text for run in runs if run.status != "late" or status != "guided"]
        lines = dict.fromkeys([*texts, *(run.plan for run in runs if run.plan)])
        return {"status": status, "text": "\n".join(lines) or UNUSED}


_reports: dict[str, Report] = {}


def report_fingerprint() -> str:
    """For `fingerprint_inputs`, which runs on every queue, also for a cached node.

    It is the node's id, or ComfyUI would give a renumbered node another's cached outputs, and with them its report.
    """
    return str(current_report().node_id)


def current_report() -> Report:
    """That of the node which is running."""
    context = get_executing_context()
    if not context:
        return Report(None)
    report = _reports.setdefault(context.node_id, Report(context.node_id))
    report.begin_queue()
    return report


def what_tpd_did(graph: dict[str, Any], node_ids: Collection[str]) -> dict[str, str] | None:
    """In the clip that these nodes made. None if none of them reports."""
    guides = (node_id for node_id in node_ids if graph[node_id]["class_type"] in GUIDES and node_id in _reports)
    return weightiest(_reports[node_id].for_nodes(node_ids) for node_id in guides)


def running_server() -> Any:
    if not get_executing_context():
        return None
    from server import PromptServer

    return getattr(PromptServer, "instance", None)


def _signatures(graph: dict[str, Any]) -> dict[str, int]:
    """For each node, a number that changes with its inputs or with those of any node before it."""
    known: dict[str, int] = {}

    def signature(node_id: str) -> int:
        if node_id not in known:
            known[node_id] = 0  # ends a circle of links among nodes that never run
            node = graph.get(node_id, {})
            inputs = {name: [signature(v[0]), v[1]] if is_link(v) else v for name, v in node.get("inputs", {}).items()}
            known[node_id] = hash(json.dumps([node.get("class_type"), inputs], sort_keys=True, default=str))
        return known[node_id]

    return {node_id: signature(node_id) for node_id in graph}
