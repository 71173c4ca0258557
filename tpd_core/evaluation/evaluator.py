"""Scores many clips with one set of models."""

import threading
from concurrent.futures import CancelledError
from contextlib import nullcontext
from functools import cached_property
from typing import Any

from ..llm import Chat
from ..plan.model import Plan
from .frames import Frames
from .metrics import Metrics
from .registry import SCORERS, Result
from .scores import Scores


class Evaluator:
    """Loads the models at once, so that a wrong name or a missing key shows before any work. Threads may share it.

    `metrics` says which scorers to use. Their models run on `device`, by default the best that there is.
    """

    def __init__(self, metrics: Metrics = Metrics(), device: Any = None) -> None:
        self.metrics, self._device = metrics, device
        self._closed = False
        self._models: dict[tuple[type, str], Any] = {}
        self._models_lock = threading.Lock()
        remote_first = sorted(set(metrics.metrics), key=lambda name: not SCORERS[name].is_remote)  # quick to fail
        self.loaded = {name: SCORERS[name].load(self) for name in remote_first}

    def __enter__(self) -> "Evaluator":
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        if "chat" in vars(self):
            self.chat.close()

    @cached_property
    def chat(self) -> Chat:
        """The judge."""
        return Chat(self.metrics.judge, self.metrics.judge_model, self._check_open)

    def model(self, kind: Any, name: str) -> Any:
        """A `Pretrained` of this class and name, which scorers share."""
        from ..hub import best_device

        if (kind, name) not in self._models:
            self._models[kind, name] = kind(name)
            self._models[kind, name].model.to(self._device or best_device())
        return self._models[kind, name]

    def result(self, name: str, frames: Frames, plan: Plan) -> Result:
        """One scorer's values for the clip."""
        with nullcontext() if SCORERS[name].is_remote else self._models_lock:
            self._check_open()
            return self.loaded[name].score(frames, plan)

    def score(self, frames: Frames, plan: Plan) -> Scores:
        """Every scorer's values for the clip. `plan` says what it was meant to show, and when."""
        scores = Scores.begin(frames, plan)
        for name in dict.fromkeys(self.metrics.metrics):
            scores = scores.add(name, self.result(name, frames, plan))
        return scores

    def _check_open(self) -> None:
        if self._closed:
            raise CancelledError
