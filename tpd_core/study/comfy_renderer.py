"""Renders on ComfyUI servers: keeps each one's queue primed, and collects its clips."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

from .backlog import Backlog
from .model import Job
from .options import Run
from .preflight import check_servers
from .progress import say
from .records import Failure, Queued
from .results import Results
from .server import JobFailed, JobLost, Server, ServerDown

DEPTH = 2  # one runs and one waits; more would only leave the other servers idle at the end
POLL_SECONDS = 0.2


class ComfyRenderer:
    def __init__(self, run: Run, places: Mapping[str, str]) -> None:
        self._run, self._places = run, places
        self._servers: list[Server] = []

    def check(self, jobs: Sequence[Job]) -> set[str | None]:
        """A server that is down is left out, so that the same command finishes a study after one has died."""
        problems = []
        for server in {server.name: server for server in map(Server, self._run.servers)}.values():
            try:
                server.connect()
                self._servers.append(server)
            except ServerDown as error:
                problems.append(str(error))
        if not self._servers:
            raise ValueError(f"{'; '.join(problems)}. Start ComfyUI, or give its address with --server.")
        for problem in problems:
            say(f"{problem}, so the other servers do its share.")
        check_servers(self._servers, jobs, self._places)
        return {server.pack_version for server in self._servers}

    def render(self, jobs: Sequence[Job], results: Results, on_end: Callable[[Job], None]) -> None:
        """If this is interrupted, it cancels its own jobs."""
        backlog, stop = Backlog(jobs, [server.name for server in self._servers]), threading.Event()
        earlier = {job_id: job for job in jobs for job_id in results.queued.get(job.key, ())}
        feeders = [Feeder(server, backlog, results, on_end) for server in self._servers]
        for feeder in feeders:  # all of them, before any takes a job that another server has
            with suppress(ServerDown):
                feeder.adopt(earlier)
        with ThreadPoolExecutor(len(feeders)) as pool:
            try:
                running = {pool.submit(feeder.run, stop, self._run.patience) for feeder in feeders}
                while running:
                    ended, running = wait(running, 1, FIRST_EXCEPTION)  # Windows sees Ctrl-C only between waits
                    for future in ended:
                        future.result()
            finally:
                stop.set()


@dataclass
class Feeder:
    server: Server
    backlog: Backlog
    results: Results
    on_end: Callable[[Job], None]
    sent: dict[str, Job] = field(default_factory=dict)
    """By the server's id for it, oldest first."""

    def adopt(self, earlier: Mapping[str, Job]) -> None:
        """Take up the jobs that the server still has, and cancel those that went to another meanwhile."""
        queue = self.server.queue()
        for job_id, job in earlier.items():
            if job_id not in self.sent and (job_id in queue or self.server.has_finished(job_id)):
                if self.backlog.claim(job):
                    self.sent[job_id] = job
                else:
                    self.server.cancel([job_id])

    def run(self, stop: threading.Event, patience: float) -> None:
        stranded: dict[str, Job] = {}
        down_since = None
        try:
            while self.backlog.has_work_for(self.server.name) and not stop.is_set():
                try:
                    if down_since is not None:
                        self.server.connect()
                        self.adopt(stranded)
                    self._step()
                except ServerDown as error:
                    if down_since is None:
                        say(f"{error}. Its jobs go to any other server, and it has {patience:g} s to come back.")
                        down_since = time.monotonic()
                    stranded |= self._hand_back()
                    if time.monotonic() - down_since >= patience:
                        return
                else:
                    if down_since is not None:
                        say(f"{self.server.name} is back.")
                    stranded, down_since = {}, None
                stop.wait(POLL_SECONDS)
        finally:
            with suppress(ServerDown):
                self.server.cancel(self.sent)

    def _step(self) -> None:
        queue = self.server.queue()  # before the history, so that a job that ends in between is in one of them
        ended = [job_id for job_id in self.sent if job_id not in queue]
        # First, so that the server has work during a download.
        while len(self.sent) - len(ended) < DEPTH and (job := self.backlog.take(self.server.name)):
            if not self._send(job):
                break
        for job_id in ended:
            self._collect(job_id)

    def _send(self, job: Job) -> bool:
        job_id = str(uuid4())
        self.results.add(Queued(key=job.key, job_id=job_id))  # first, so that a rerun can find the job
        self.sent[job_id] = job
        try:
            self.server.submit(self.server.graph_for(job, job_id), job_id)
        except JobFailed as error:
            self._fail(self.sent.pop(job_id), error)
        return job_id in self.sent

    def _collect(self, job_id: str) -> None:
        job = self.sent[job_id]
        try:
            clip = self.server.fetch(job_id)
        except JobFailed as error:
            self._fail(job, error)
        except JobLost as error:
            self._lose(job, error)
        else:
            made_by = {"machine": self.server.machine, "pack_version": self.server.pack_version}
            self.results.add_clip(job, clip.data, clip.suffix, seconds=clip.seconds, tpd=clip.tpd, **made_by)
            self.backlog.finish(job)
            self.on_end(job)
        del self.sent[job_id]

    def _hand_back(self) -> dict[str, Job]:
        sent, self.sent = self.sent, {}
        for position, job in enumerate(sent.values()):
            if position:
                self.backlog.release(job)
            else:
                self._lose(job, "the server went down")
        return sent

    def _fail(self, job: Job, error: object) -> None:
        self._record_failure(job, str(error))
        self.backlog.release(job, failed_on=self.server.name)

    def _lose(self, job: Job, cause: object) -> None:
        if not self.backlog.lose(job):
            self._record_failure(job, f"It was lost again and again; the last time, {cause}.")

    def _record_failure(self, job: Job, error: str) -> None:
        say(f"{job.describe()} failed on {self.server.name}. {error}")
        self.results.add(Failure(key=job.key, error=error))
        self.on_end(job)
