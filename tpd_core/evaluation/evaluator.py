"""Scores many clips with one set of models."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cache, partial
from typing import Any

from ..llm import Chat
from ..plan.model import Plan
from . import rubrics
from .frames import Frames
from .judge import score_judge
from .metrics import Metrics
from .scores import Result, Scores

MINIATURE_RULE_VERSION = 2
Scorer = Callable[[Frames, Plan], Result]


class Evaluator:
    """Loads the models at once, so that a wrong name or a missing key shows before any work. Threads may share it."""

    def __init__(self, metrics: Metrics = Metrics(), device: Any = None) -> None:
        self.metrics = metrics
        self._closed = False
        self._models_lock = threading.Lock()
        self.chat = Chat(metrics.judge, metrics.judge_model, self._check_open) if "judge" in metrics.metrics else None
        self._scorers: dict[str, Scorer] = {}
        if self.chat:
            self.chat.require_key()
            self._scorers["judge"] = partial(score_judge, chat=self.chat)
        if local := set(metrics.metrics) - {"judge"}:
            self._scorers |= {name: partial(self._in_turn, s) for name, s in _load(local, metrics, device).items()}

    def __enter__(self) -> "Evaluator":
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        if self.chat:
            self.chat.close()

    def _check_open(self) -> None:
        if self._closed:
            raise CancelledError

    def _in_turn(self, scorer: Scorer, frames: Frames, plan: Plan) -> Result:
        with self._models_lock:
            self._check_open()
            return scorer(frames, plan)

    def recipe(self, name: str) -> list[object]:
        """All that one evaluator's values depend on, beside the clip and its plan."""
        metrics = self.metrics
        models: dict[str, list[object]] = {
            "clip": [metrics.clip_model],
            "blip": [metrics.blip_model, metrics.clip_model],
            "judge": [self.chat.endpoint.name, self.chat.model, rubrics.VERSION] if self.chat else [],
            "miniature": [MINIATURE_RULE_VERSION],
        }
        return [name, metrics.samples, *models.get(name, [])]

    def result(self, name: str, frames: Frames, plan: Plan) -> Result:
        return self._scorers[name](frames, plan)

    def score(self, frames: Frames, plan: Plan) -> Scores:
        scores = Scores.begin(frames, plan)
        for name in dict.fromkeys(self.metrics.metrics):
            scores = scores.add(name, self.result(name, frames, plan))
        return scores


def _load(names: set[str], metrics: Metrics, device: Any) -> dict[str, Scorer]:
    from ..hub import best_device
    from ..miniature.rule import score_miniature
    from .blip import BlipModel, score_blip
    from .clip import ClipModel, score_clip

    @cache
    def load(kind: Any, name: str) -> Any:
        loaded = kind(name)
        loaded.model.to(device or best_device())
        return loaded

    scorers: dict[str, Scorer] = {"miniature": score_miniature}
    if "clip" in names:
        scorers["clip"] = partial(score_clip, clip=load(ClipModel, metrics.clip_model))
    if "blip" in names:
        blip, clip = load(BlipModel, metrics.blip_model), load(ClipModel, metrics.clip_model)
        scorers["blip"] = partial(score_blip, blip=blip, clip=clip)
    return scorers
