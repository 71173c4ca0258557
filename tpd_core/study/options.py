"""The options of one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Run:
    """Which part of a study to work on, and where. None of this changes a result."""

    output: Path
    servers: Sequence[str] = ("http://127.0.0.1:8188",)
    shard: tuple[int, int] = (1, 1)
    """Which part, and of how many. 0 parts stands for as many as the last split had."""
    only: Sequence[str] = ()
    limit: int | None = None
    render: bool = True
    score: bool = True
    rescore: bool = False
    dry_run: bool = False
    patience: float = 300
    jobs: int = 4
