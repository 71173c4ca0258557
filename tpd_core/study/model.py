"""A study as a frozen value, and its jobs. A job's key holds all that its clip depends on."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

from ..checks import require_version
from ..graphs import Graph
from ..guidance.settings import Settings
from ..pipelines.sampling import Sampling
from ..plan.model import Plan
from ..stored import digest, validated
from . import workflow

FORMAT_VERSION = 2


@dataclass(frozen=True)
class StartImage:
    path: str
    sha256: str


@dataclass(frozen=True)
class Prompt:
    id: str
    category: str
    plan: Plan
    image: StartImage | None = None

    @cached_property
    def key(self) -> str:
        """Of its image and its plan, less where that plan's values came from. Ids are the user's, and may repeat."""
        plan = self.plan
        events = [[event.text, float(event.gamma), float(event.rho)] for event in plan.events]
        image = [self.image.sha256] if self.image else []
        return digest([plan.prompt, plan.early, float(plan.rho_early), events, *image])


@dataclass(frozen=True)
class PipelineCall:
    """How a method renders through diffusers."""

    name: str
    source: str
    """The same, unless it names a folder beside the study."""
    sampling: Sampling
    """A job sets the seed."""
    settings: Settings


@dataclass(frozen=True)
class Method:
    name: str
    graph: Graph
    """With the plan, the seeds and the file name left blank. It is empty if there is a `pipeline`."""
    fingerprint: str
    published: Mapping[str, float] = field(default_factory=dict)
    pipeline: PipelineCall | None = None

    @cached_property
    def asks_for_tpd(self) -> bool:
        return not self.pipeline.settings.why_off if self.pipeline else workflow.asks_for_tpd(self.graph)

    @cached_property
    def strength(self) -> float:
        if not self.asks_for_tpd:
            return 0
        return self.pipeline.settings.strength if self.pipeline else workflow.strength(self.graph)

    @cached_property
    def weights(self) -> str:
        """The same for methods that load the same models."""
        return self.pipeline.name if self.pipeline else workflow.models(self.graph)


class Job(NamedTuple):
    key: str
    method: Method
    prompt: Prompt
    seed: int

    @classmethod
    def of(cls, method: Method, prompt: Prompt, seed: int) -> "Job":
        return cls(digest([method.fingerprint, prompt.key, seed]), method, prompt, seed)

    def describe(self) -> str:
        return f"{self.method.name}, {self.prompt.id}, seed {self.seed}"


@dataclass(frozen=True)
class Study:
    title: str
    prompts: tuple[Prompt, ...]
    """As they were listed. A benchmark may list one twice."""
    methods: tuple[Method, ...]
    seeds: tuple[int, ...]
    baseline: str
    metrics: tuple[str, ...]
    """The scorers that must have seen every clip for the study to be complete."""
    published_in: str = ""
    find_strength: bool = False
    """Whether the report recommends one of the methods' strengths."""

    @cached_property
    def distinct_prompts(self) -> list[Prompt]:
        firsts: dict[str, Prompt] = {}
        return [prompt for prompt in self.prompts if firsts.setdefault(prompt.key, prompt) is prompt]

    @cached_property
    def rows(self) -> list[list[Job]]:
        """For each prompt and seed, one job for each method."""
        return [
            [Job.of(method, prompt, seed) for method in self.methods]
            for prompt in self.distinct_prompts
            for seed in self.seeds
        ]

    def prompts_within(self, limit: int | None) -> list[Prompt]:
        """So many, spread evenly."""
        count = len(self.distinct_prompts)
        limit = min(limit or count, count)
        return [self.distinct_prompts[number * count // limit] for number in range(limit)]

    def part(self, limit: int | None, only: Collection[str]) -> list[list[Job]]:
        """The rows of `limit` prompts, with the methods named in `only`. None and no names stand for all."""
        chosen = {prompt.key for prompt in self.prompts_within(limit)}
        rows = (row for row in self.rows if row[0].prompt.key in chosen)
        return [[job for job in row if not only or job.method.name in only] for row in rows]

    def to_dict(self) -> dict[str, Any]:
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        methods, prompts = list(map(asdict, self.methods)), prompt_records(self.prompts)
        return {"format_version": FORMAT_VERSION, **parts, "methods": methods, "prompts": prompts}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Study":
        if stored.get("format_version") != 1:  # which lacks only fields that have defaults
            require_version("The manifest", stored, FORMAT_VERSION)
        prompts = [{**row, "plan": Plan.from_dict(row)} for row in stored["prompts"]]
        return validated(cls, {**stored, "prompts": prompts}, "The manifest")


def prompt_records(prompts: Iterable[Prompt]) -> list[dict[str, Any]]:
    return [
        {"id": prompt.id, "category": prompt.category, **prompt.plan.to_dict()}
        | ({"image": asdict(prompt.image)} if prompt.image else {})
        for prompt in prompts
    ]
