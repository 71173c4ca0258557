"""Tells a TPD node's face, and the API's history, what the samplers did with it.

That node has returned before any sampler starts, and on the next queue ComfyUI may take it, or a sampler, from the
cache. So it returns one dict that is filled in afterwards, from the runs of the samplers that the present graph has.
"""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager
from logging import getLogger
from typing import Any, Literal, NamedTuple

from comfy_execution.graph_utils import is_link
from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context

from ..tpd_core import Plan, Settings

Status = Literal["failed", "idle", "guided", "late", "unused", "off"]
"""Where samplers differ, the first of these stands for the node. web/docs/TPDGuidance.md explains them."""
BY_WEIGHT: tuple[Status, ...] = ("failed", "idle", "guided", "late")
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
        text = settings.describe(plan)
        if not settings.why_idle(plan):
            return {"text": [text], "tpd": [self._shown]}
        getLogger("tpd").info(text)
        return {"text": [text], "tpd": [{"status": "off" if settings.why_off else "idle", "text": text}]}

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
        if self._queue and (server := _server()) and server.client_id is not None:
            message = {
                "node": self.node_id,
                "display_node": self._queue.dynprompt.get_display_node_id(self.node_id),
                "prompt_id": self._queue.prompt_id,
                "output": {"tpd": [dict(self._shown)]},
            }
            server.send_sync("executed", message, server.client_id)

    def _detach_history(self) -> None:
        """Its earlier entries share the dict that is about to change, so they get a copy of their own."""
        server = _server()
        for entry in server.prompt_queue.get_history().values() if server else ():
            output = entry["outputs"].get(self.node_id, {})
            if any(shown is self._shown for shown in output.get("tpd", ())):
                entry["outputs"][self.node_id] = copy.deepcopy(output)

    def _summarise(self) -> None:
        present = {*self._signatures.values(), *self._sampled_in_this_queue}
        runs = [run for sampler, own in self._runs.items() if sampler in present for run in own]
        status = next((status for status in BY_WEIGHT if any(run.status == status for run in runs)), "unused")
        # A later stage that TPD left alone is no news once the first was guided.
        texts = [run.text for run in runs if run.status != "late" or status != "guided"]
        lines = dict.fromkeys([*texts, *(run.plan for run in runs if run.plan)])
        self._shown.update(status=status, text="\n".join(lines) or UNUSED)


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


def _server() -> Any:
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
