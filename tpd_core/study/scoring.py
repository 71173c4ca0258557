"""Scores a study's clips as they arrive."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from ..evaluation.scores import Scores
from ..llm import LLMError
from .model import Job
from .progress import say
from .results import Results

if TYPE_CHECKING:
    from ..evaluation import Evaluator


class Scorer:
    def __init__(self, evaluator: "Evaluator", results: Results, threads: int, again: bool) -> None:
        self.evaluator, self._results, self._again = evaluator, results, again
        self._recipes = {name: evaluator.recipe(name) for name in evaluator.metrics.metrics}
        self._pool = ThreadPoolExecutor(threads)
        self._tasks: list[Future[bool]] = []

    def needed(self, job: Job) -> list[str]:
        """The evaluators that have yet to see the job's clip."""
        return [name for name, r in self._recipes.items() if self._again or self._results.values(job, r) is None]

    def start(self, jobs: Iterable[Job], bar: Any) -> None:
        """Make these recipes the report's, and take up those of the jobs that have a clip."""
        self._bar = bar
        for name, recipe in self._recipes.items():
            if self._results.recipes.get(name) != recipe:
                self._results.add("recipe", recipe=recipe)
        for job in jobs:
            self.submit(job)

    def submit(self, job: Job) -> None:
        if job.key in self._results.clips and (names := self.needed(job)):
            self._tasks.append(self._pool.submit(self._score, job, names))

    def wait(self) -> tuple[int, int]:
        """How many clips were scored, and how many could not be."""
        scored = sum(task.result() for task in self._tasks)
        return scored, len(self._tasks) - scored

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _score(self, job: Job, names: list[str]) -> bool:
        from ..evaluation import read_frames

        clip, plan = self._results.clips[job.key], job.prompt.plan
        try:
            frames = read_frames(self._results.clip_folder / clip["file"], self.evaluator.metrics.samples)
            # The judge goes last, so that the other scores are kept when it is down.
            for name in sorted(names, key=lambda name: name == "judge"):
                values, details = self.evaluator.result(name, frames, plan)
                seen = {"frames": Scores.begin(frames, plan).frames, **details}
                recipe = self._recipes[name]
                self._results.add(
                    "score", key=job.key, sha256=clip["sha256"], recipe=recipe, values=values, details=seen
                )
        except (ValueError, LLMError) as error:
            say(f"{job.describe()} was not scored. {error}")
            return False
        finally:
            self._bar.update()
        return True
