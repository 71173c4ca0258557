"""Keeps the calls that threads make to one endpoint within what it can take."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

POLL_SECONDS = 0.05
MOST_REFUSALS = 10
LONGEST_BACK_OFF = 60.0
FIRST_BACK_OFF = 1.0


class Pacer:
    """Calls take turns in order. A refusal pauses them all and halves how many go at once; answers raise it again."""

    def __init__(self, most_at_once: int, check_cancel: Callable[[], None]) -> None:
        self._most, self._check_cancel = most_at_once, check_cancel
        self._changed = threading.Condition()
        self._line: deque[object] = deque()
        self._allowed, self._running = float(most_at_once), 0
        self._paused_until = self._refused_at = 0.0
        self._refusals = 0
        self.answered_at = 0.0

    @contextmanager
    def turn(self) -> Iterator[float]:
        """Waits for one, and gives the time at which it began."""
        ticket = object()
        with self._changed:
            self._line.append(ticket)
            try:
                while True:
                    self._check_cancel()
                    pause = self._paused_until - time.monotonic()
                    if self._line[0] is ticket and pause <= 0 and self._running < int(self._allowed):
                        break
                    self._changed.wait(pause if 0 < pause < POLL_SECONDS else POLL_SECONDS)
            finally:
                self._line.remove(ticket)
                self._changed.notify_all()
            self._running += 1
        try:
            yield time.monotonic()
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def note_answer(self) -> None:
        with self._changed:
            self.answered_at, self._refusals = time.monotonic(), 0
            self._allowed = min(self._most, self._allowed + 0.25 / self._allowed)

    def note_refusal(self, began: float, asked_wait: float | None) -> float | None:
        """Call within the turn that began then. Gives the pause, or None once waiting has proved useless."""
        with self._changed:
            now = time.monotonic()
            if began >= self._refused_at:  # calls that were under way together are refused together, and count once
                self._refused_at, self._refusals = now, self._refusals + 1
                self._allowed = max(1, min(self._allowed, self._running) / 2)
            if self._refusals > MOST_REFUSALS:
                return None
            back_off = min(LONGEST_BACK_OFF, (asked_wait or FIRST_BACK_OFF) * 2 ** max(0, self._refusals - 1))
            self._paused_until = max(self._paused_until, now + max(asked_wait or 0, back_off))
            return self._paused_until - now
