"""What a study needs of whatever makes its clips."""

from collections.abc import Callable, Sequence
from typing import Protocol

from .model import Job
from .results import Results


class Renderer(Protocol):
    def check(self, jobs: Sequence[Job]) -> set[str | None]:
        """Raises ValueError for what it could not render. Gives the versions of the pack that would render."""

    def render(self, jobs: Sequence[Job], results: Results, on_end: Callable[[Job], None]) -> None:
        """Adds a clip or a failure to `results` for each job, and then calls `on_end` with it."""
