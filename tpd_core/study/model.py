"""A study as a frozen value, and its jobs. A job's key holds all that its clip depends on."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..checks import require_version
from ..plan.model import Plan
from .suite import Prompt

FORMAT_VERSION = 1
Graph = dict[str, dict[str, Any]]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def substance(plan: Plan) -> list[object]:
    """A plan, less where its values came from."""
    events = [[event.text, float(event.gamma), float(event.rho)] for event in plan.events]
    return [plan.prompt, plan.early, float(plan.rho_early), events]


@dataclass(frozen=True)
class Method:
    name: str
    graph: Graph
    """With the plan, the seeds and the file name left blank."""
    fingerprint: str
    published: Mapping[str, float] = field(default_factory=dict)


class Job(NamedTuple):
    key: str
    method: Method
    prompt: Prompt
    seed: int

    def describe(self) -> str:
        return f"{self.method.name}, {self.prompt.id}, seed {self.seed}"


@dataclass(frozen=True)
class Study:
    title: str
    prompts: tuple[Prompt, ...]
    methods: tuple[Method, ...]
    seeds: tuple[int, ...]
    baseline: str
    metrics: tuple[str, ...]
    """The evaluators that must have seen every clip for the study to be complete."""
    published_in: str = ""

    @cached_property
    def rows(self) -> list[list[Job]]:
        """For each prompt and seed, one job for each method."""
        plans = ((prompt, digest(substance(prompt.plan))) for prompt in self.prompts)
        return [
            [Job(digest([method.fingerprint, plan, seed]), method, prompt, seed) for method in self.methods]
            for prompt, plan in plans
            for seed in self.seeds
        ]

    def to_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in ("title", "seeds", "baseline", "metrics", "published_in")}
        methods, prompts = [vars(method) for method in self.methods], prompt_records(self.prompts)
        return {"format_version": FORMAT_VERSION, **parts, "methods": methods, "prompts": prompts}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Study":
        require_version("The manifest", stored, FORMAT_VERSION)
        prompts = tuple(Prompt(row["id"], row["category"], Plan.from_dict(row)) for row in stored["prompts"])
        methods = tuple(Method(**method) for method in stored["methods"])
        seeds, metrics = tuple(stored["seeds"]), tuple(stored["metrics"])
        return cls(stored["title"], prompts, methods, seeds, stored["baseline"], metrics, stored["published_in"])


def prompt_records(prompts: Iterable[Prompt]) -> list[dict[str, Any]]:
    return [{"id": prompt.id, "category": prompt.category, **prompt.plan.to_dict()} for prompt in prompts]
