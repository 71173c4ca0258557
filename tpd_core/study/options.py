"""The options of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_SERVER = "http://127.0.0.1:8188"


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the command line says about a study file."""

    prompt_file: Path | None = None
    workflow_file: Path | None = None
    """These stand in for the study's own prompts and workflow."""
    changes: Mapping[str, object] = field(default_factory=dict)
    """For other fields at the top of the file."""
    has_server: bool = False
    output: Path | None = None
    """A method with a workflow and a pipeline takes the workflow if there is a server, or if this folder did."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """Which part of a study to work on, and where. None of this changes a result."""

    output: Path
    servers: Sequence[str] = (DEFAULT_SERVER,)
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
