"""Defines each bundled workflow once, and writes its template, its API form and its thumbnail."""

from . import everyday, miniature, paper
from .graph import Graph


def all_workflows() -> list[Graph]:
    return [*miniature.workflows(), *everyday.workflows(), *paper.workflows()]
