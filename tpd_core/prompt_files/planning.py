"""Decomposes a file's prompts, several LLM calls at a time."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

from tqdm import tqdm

from ..checks import errors_at
from ..llm import Chat
from ..plan.decompose import Request, find_clauses, make_plan, open_chat
from ..plan.model import Plan
from .reading import Entry


def decompose_entries(entries: list[Entry], llm: str | None, llm_model: str | None, jobs: int) -> list[Plan]:
    places = {entry.item: entry.place for entry in reversed(entries) if isinstance(entry.item, Request)}
    requests = list(reversed(places))
    stopped = threading.Event()

    def check_cancel() -> None:
        if stopped.is_set():
            raise CancelledError

    def plan_for(request: Request, chat: Chat | None) -> Plan:
        with errors_at(places[request]):
            return make_plan(request, chat)

    def is_marked(request: Request) -> bool:
        with errors_at(places[request]):
            return find_clauses(request, None)[0].source != "rules"

    with open_chat(llm, llm_model, check_cancel) as chat:
        # The rules go first, so that a mistake in the file is found before any call is paid for.
        # In a prompt with no marks, onsets may be meant for events that only the LLM will find.
        ruled = (request for request in requests if not chat or is_marked(request))
        plans = [
            plan_for(request, None)
            for request in tqdm(ruled, total=len(requests), unit="prompt", disable=True if chat else None)
        ]
        if chat:
            pool = ThreadPoolExecutor(jobs)
            try:
                asked = pool.map(lambda request: plan_for(request, chat), requests)
                plans = list(tqdm(asked, total=len(requests), unit="prompt"))
            finally:
                stopped.set()
                pool.shutdown(cancel_futures=True)
    by_request = dict(zip(requests, plans, strict=True))
    return [entry.item if isinstance(entry.item, Plan) else by_request[entry.item] for entry in entries]
