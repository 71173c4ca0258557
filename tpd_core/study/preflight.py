"""Finds, before any rendering, what a server would refuse."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from ..graphs import Graph, title
from .model import Job
from .server import Server
from .workflow import CACHE_BREAKER


def check_servers(servers: Sequence[Server], jobs: Sequence[Job], places: Mapping[str, str]) -> None:
    """Tries each method with its largest seed, and lists every problem at once."""
    samples = {job.method.name: job for job in sorted(jobs, key=lambda job: (job.seed, len(job.prompt.plan.events)))}
    problems = []
    for server in servers:
        input_types = cache(server.input_types)
        for name, job in samples.items():
            graph = server.graph_for(job, "check")
            found = list(_unchecked_by_server(graph, input_types)) or server.objections(graph)
            problems += [f"{places[name]}: {name} cannot run on {server.name}. {problem}" for problem in found]
    if problems:
        raise ValueError("\n".join(["Nothing was rendered.", *dict.fromkeys(problems)]))


def _unchecked_by_server(graph: Graph, input_types: Callable[[str], Mapping[str, object] | None]) -> Iterator[str]:
    """The server names only the first missing node, passes over unknown inputs, and rounds fractions down."""
    for node in graph.values():
        if (types := input_types(node["class_type"])) is None:
            yield f"It has no node {node['class_type']}; install or update its pack."
            continue
        for name, value in node["inputs"].items():
            if node["class_type"].startswith("TPD") and name not in (*types, CACHE_BREAKER):
                yield f"Its {node['class_type']} has no input {name}; update TPD there."
            if types.get(name) == "INT" and isinstance(value, float) and not value.is_integer():
                yield f"{title(node)}: {name} is {value}; give a whole number."
