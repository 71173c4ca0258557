"""The jobs that wait for a server."""

import threading
from collections import Counter, deque
from collections.abc import Iterable, Sequence

from .model import Job

MAX_LOSSES = 3


class Backlog:
    """Each job is held by one server at a time. Threads may share it.

    A job that fails goes to the servers that have not tried it, so one broken GPU cannot fail the whole batch.
    """

    def __init__(self, jobs: Sequence[Job], servers: Iterable[str]) -> None:
        self._lock = threading.Lock()
        self._waiting = {server: deque(jobs) for server in servers}
        self._free = {job.key for job in jobs}
        self._held: set[str] = set()
        self._failed: set[tuple[str, str]] = set()
        self._losses: Counter[str] = Counter()

    def _next(self, server: str) -> Job | None:
        waiting = self._waiting[server]
        while waiting and (waiting[0].key not in self._free or (waiting[0].key, server) in self._failed):
            waiting.popleft()
        return waiting[0] if waiting else None

    def _hold(self, job: Job | None) -> Job | None:
        if job is None or job.key not in self._free:
            return None
        self._free.remove(job.key)
        self._held.add(job.key)
        return job

    def take(self, server: str) -> Job | None:
        with self._lock:
            return self._hold(self._next(server))

    def claim(self, job: Job) -> bool:
        with self._lock:
            return self._hold(job) is not None

    def finish(self, job: Job) -> None:
        with self._lock:
            self._held.remove(job.key)

    def release(self, job: Job, failed_on: str | None = None) -> None:
        with self._lock:
            self._held.remove(job.key)
            self._free.add(job.key)
            if failed_on:
                self._failed.add((job.key, failed_on))
            for waiting in self._waiting.values():
                waiting.appendleft(job)

    def lose(self, job: Job) -> bool:
        """Whether the job gets another try. One that keeps getting lost may be what brings the servers down."""
        self._losses[job.key] += 1
        again = self._losses[job.key] < MAX_LOSSES
        (self.release if again else self.finish)(job)
        return again

    def has_work_for(self, server: str) -> bool:
        """A job that another server holds may yet come back."""
        with self._lock:
            return bool(self._held or self._next(server))
