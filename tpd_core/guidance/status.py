"""What TPD did in a clip, in one word. web/docs/TPDGuidance.md explains them."""

from collections.abc import Iterable
from typing import Literal, get_args

Status = Literal["failed", "idle", "guided", "late", "unused", "off"]


def weightiest(reports: Iterable[dict[str, str]]) -> dict[str, str] | None:
    """Where a clip's stages differ, the report whose `status` comes first above stands for the clip."""
    return min(reports, key=lambda report: get_args(Status).index(report["status"]), default=None)
