"""Scores a study's clips as they arrive."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from ..evaluation.registry import SCORERS
from ..evaluation.scores import Scores
from ..llm import LLMError
from ..version import VERSION
from .model import Job
from .progress import say
from .records import Failure, RecipeRecord, ScoreRecord
from .results import Results

if TYPE_CHECKING:
    from ..evaluation import Evaluator, Frames


class Scoring:
    def __init__(self, evaluator: "Evaluator", results: Results, threads: int, again: bool) -> None:
        self._evaluator, self._results, self._again = evaluator, results, again
        samples = evaluator.metrics.samples
        self._recipes = {name: (name, samples, *loaded.made_by.values()) for name, loaded in evaluator.loaded.items()}
        self._pool = ThreadPoolExecutor(threads)
        self._tasks: list[Future[bool]] = []

    def needed(self, job: Job) -> list[str]:
        """The scorers that have yet to give all their values for the job's clip."""
        scores = {name: self._results.score(job, recipe) for name, recipe in self._recipes.items()}
        return [name for name, score in scores.items() if self._again or not score or None in score.values.values()]

    def check_judge(self, jobs: Sequence[Job]) -> int:
        """Tries it, if these jobs need it, and counts their calls."""
        from ..evaluation.judge import judge_calls
        from ..evaluation.judge_check import check_judge

        plans = [job.prompt.plan for job in jobs if job.prompt.plan.events and "judge" in self.needed(job)]
        if plans:
            longest = max(plans, key=lambda plan: len(plan.prompt))
            check_judge(self._evaluator.chat, longest, self._evaluator.metrics.samples)
        return sum(map(judge_calls, plans))

    def start(self, jobs: Iterable[Job], bar: Any) -> None:
        """Make these recipes the report's, and take up those of the jobs that have a clip."""
        self._bar = bar
        for name, recipe in self._recipes.items():
            if (earlier := self._results.recipes.get(name)) and earlier.recipe != recipe:
                say(f"The {name} scorer is not the last run's, so the report will use only this one's scores.")
            self._results.add(RecipeRecord(recipe=recipe, labels=list(self._evaluator.loaded[name].made_by)))
        for job in jobs:
            self.submit(job)

    def submit(self, job: Job) -> None:
        if job.key in self._results.clips and (names := self.needed(job)):
            self._tasks.append(self._pool.submit(self._score, job, names))

    def wait(self) -> int:
        """How many clips got all their scores."""
        return sum(task.result() for task in self._tasks)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _score(self, job: Job, names: list[str]) -> bool:
        from ..evaluation import read_frames

        kind: Any = "damaged"
        try:
            frames = read_frames(self._results.verified_file(job), self._evaluator.metrics.samples)
            kind = "unscored"
            # A server goes last, so that the other scores are kept when it is down.
            in_order = sorted(names, key=lambda name: SCORERS[name].is_remote)
            return all([self._add_score(job, name, frames) for name in in_order])  # noqa: C419  (each must run)
        except (ValueError, LLMError) as error:
            say(f"{job.describe()} was not scored. {error}")
            self._results.add(Failure(kind=kind, key=job.key, error=str(error)))
            return False
        finally:
            self._bar.update()

    def _add_score(self, job: Job, name: str, frames: "Frames") -> bool:
        plan = job.prompt.plan
        values, details = self._evaluator.result(name, frames, plan)
        record = ScoreRecord(
            key=job.key,
            sha256=self._results.clips[job.key].sha256,
            recipe=self._recipes[name],
            values=dict(values),
            details={"frames": Scores.begin(frames, plan).frames, **details},
            pack_version=VERSION,
            is_blank=frames.is_blank,
        )
        self._results.add(record)
        return None not in values.values()
