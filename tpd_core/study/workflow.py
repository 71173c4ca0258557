"""Turns a ComfyUI API workflow into the graph of one job."""

import json
import re
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from ..checks import errors_at
from ..graphs import GUIDES, Graph, require_one_clip, sources, title, upstream
from ..guidance.settings import Settings
from ..plan.model import Plan
from ..stored import digest
from .document import Quoted, read_text, suggest

MAX_BYTES = 5_000_000
PLANNER = "TPDDecompose"
SAVERS = ("SaveVideo", "SaveWEBM", "SaveAnimatedWEBP", "VHS_VideoCombine")
START_IMAGE = "start image"
ONE_WIRE = "TPDGuidance"
SEEDS = ("seed", "noise_seed")
FILE_NAME = "filename_prefix"
# ComfyUI's cache keys on every input, known or not. With this one, no clip is timed on another's text encoding.
CACHE_BREAKER = "tpd_job"


def read_workflow(path: Path) -> Graph:
    """What the video depends on, with blanks for all that a job fills in."""
    try:
        graph = json.loads(read_text(path, MAX_BYTES))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
    except RecursionError:
        graph = None
    with errors_at(str(path)):
        if not isinstance(graph, dict) or not all(map(_is_node, graph.values())):
            raise ValueError("this is not a workflow in API form. In ComfyUI, choose File > Export (API).")
        graph[only_node(graph, *SAVERS)]["inputs"][FILE_NAME] = None
        graph = prune(graph)
        if _nodes(graph, ONE_WIRE):
            _give_plan_to_one_wire(graph)
        _empty_planner(graph[only_node(graph, PLANNER)])
        for node in graph.values():
            node["inputs"] |= {name: None for name in SEEDS if name in node["inputs"]}
        graph = prune(graph)
        only_node(graph, PLANNER)
        if not any(name in node["inputs"] for node in graph.values() for name in SEEDS):
            raise ValueError(f"no node has an input named {' or '.join(SEEDS)}, so the seeds cannot be set.")
    return graph


def _empty_planner(planner: dict[str, Any]) -> None:
    """Every method must get the same plan, so a workflow has no say in it."""
    for name in ("gamma", "rho_early", "rho_late", "onsets"):
        if str(planner["inputs"].get(name, "")).strip():
            raise ValueError(
                f"{title(planner)} sets {name}, but a study gives each prompt its own plan. Clear it there, "
                f"and give the prompts in a file with a column {name}."
            )
    planner["inputs"] = {}


def _give_plan_to_one_wire(graph: Graph) -> None:
    """A TPD Decompose takes over the positive's text, and hands its plan to the TPD node."""
    if not _nodes(graph, PLANNER):
        graph[f"planner-{len(graph)}"] = {"class_type": PLANNER, "inputs": {}}
    planner = only_node(graph, PLANNER)
    for node_id in _nodes(graph, ONE_WIRE):
        graph[node_id]["inputs"]["plan"] = [planner, 0]
    samplers = [node for node in graph.values() if "model" in node["inputs"]]
    texts = [text for sampler in samplers if (text := _positive_text(graph, sampler))]
    if not texts:
        raise ValueError("the node that encodes the positive prompt was not found; use CLIP Text Encode.")
    for inputs, name in texts:
        inputs[name] = [planner, 1]


def _positive_text(graph: Graph, node: Mapping[str, Any]) -> tuple[dict[str, Any], str] | None:
    """Follows a sampler's positive back to where it is encoded: that node's inputs, and the name of its text."""
    links = sources(node)
    if source := links.get("positive") or links.get("conditioning"):
        inputs = graph[source]["inputs"]
        name = next((name for name in ("text", "prompt") if name in inputs and "clip" in inputs), None)
        return (inputs, name) if name else _positive_text(graph, graph[source])
    return None


def _is_node(node: Any) -> bool:
    return (
        isinstance(node, dict)
        and isinstance(node.get("class_type"), str)
        and isinstance(node.get("inputs"), dict)
        and isinstance(node.get("_meta", {}), dict)
    )


def _nodes(graph: Graph, *class_types: str) -> list[str]:
    return [node_id for node_id, node in graph.items() if node["class_type"] in class_types]


def only_node(graph: Graph, *class_types: str) -> str:
    if len(found := _nodes(graph, *class_types)) != 1:
        raise ValueError(
            f"the video must come through one {' or '.join(class_types)} node, and there are {len(found)}."
        )
    return found[0]


def start_image_node(graph: Graph) -> str:
    loaders = _nodes(graph, "LoadImage")
    titled = [node_id for node_id in loaders if title(graph[node_id]).lower() == START_IMAGE]
    if len(titled or loaders) != 1:
        advice = f"title one of them {START_IMAGE!r}" if loaders else "choose one that starts from a picture"
        raise ValueError(f"the prompts have images, but the workflow has {len(loaders)} Load Image nodes; {advice}.")
    return (titled or loaders)[0]


def require_plain_clip(graph: Graph) -> None:
    """One clip, in a video file, that plays once and forwards."""
    require_one_clip(graph, saver_id := only_node(graph, *SAVERS))
    saver = graph[saver_id]
    for name in ("pingpong", "loop_count", "meta_batch"):  # of VHS Video Combine
        if saver["inputs"].get(name):
            raise ValueError(f"{title(saver)} has {name} on, so events would be scored at wrong times; turn it off.")
    if str(file_format := saver["inputs"].get("format")).endswith("png"):
        raise ValueError(f"{title(saver)} saves {file_format}, which is no video; choose video/h264-mp4.")


def prune(graph: Graph) -> Graph:
    """A copy of the saving node and its ancestors, each after its sources."""
    used = upstream(graph, only_node(graph, *SAVERS))
    needs = {node_id: list(sources(graph[node_id]).values()) for node_id in used}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise ValueError(f"its links run in a circle, through node {error.args[1][0]}.") from None
    return {node_id: {**graph[node_id], "inputs": dict(graph[node_id]["inputs"])} for node_id in order}


def fingerprint(graph: Graph) -> str:
    """The same for a graph that was only renumbered, retitled, or saved with 1 for 1.0."""
    digests: dict[str, str] = {}
    for node_id, node in prune(graph).items():
        values = {name: int(v) if isinstance(v, float) and v.is_integer() else v for name, v in node["inputs"].items()}
        links = {name: [digests[source], *node["inputs"][name][1:]] for name, source in sources(node).items()}
        digests[node_id] = digest([node["class_type"], values | links])
    return digests[only_node(graph, *SAVERS)]


def models(graph: Graph) -> str:
    """The same for graphs that load the same weights."""
    loaders = (node for node in graph.values() if "Load" in node["class_type"] or "pipeline" in node["inputs"])
    names = ([node["class_type"], *(v for v in node["inputs"].values() if isinstance(v, str))] for node in loaders)
    return digest(sorted(map(sorted, names)))


def find_nodes(graph: Graph, name: str) -> list[dict[str, Any]]:
    found = [node for node in graph.values() if name in (title(node), node["class_type"])]
    if not found and name not in graph:
        names = {label for node in graph.values() for label in (title(node), node["class_type"])}
        raise ValueError(f"the video depends on no node named {name!r}; {suggest(name, sorted(names))}")
    return found or [graph[name]]


def set_input(node: dict[str, Any], name: str, as_text: str) -> None:
    """The server would pass over an unknown input, and take any text for true."""
    inputs = node["inputs"]
    if node["class_type"] == PLANNER or name in (*SEEDS, FILE_NAME):
        raise ValueError(f"{title(node)}'s {name} comes from the study's prompts and seeds, and cannot be set.")
    if name not in inputs:
        raise ValueError(f"{title(node)} has no input {name!r}; {suggest(name, inputs)}")
    old, value = inputs[name], _typed(as_text)
    if isinstance(old, bool) and not isinstance(value, bool):
        raise ValueError(f"{name} is {as_text!r}; give true or false.")
    if type(old) in (int, float) and type(value) not in (int, float):
        raise ValueError(f"{name} is {as_text!r}; give a number, with a decimal point and no quotes.")
    inputs[name] = str(as_text) if isinstance(old, str) else value


def _typed(text: str) -> str | bool | int | float:
    if isinstance(text, Quoted):
        return str(text)
    if re.fullmatch(r"[-+]?[0-9]{1,30}", text):
        return int(text)
    if re.fullmatch(r"[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?", text):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _required_guides(graph: Graph) -> list[str]:
    if not (guides := _nodes(graph, *GUIDES)):
        raise ValueError(f"TPD's settings need a {' or '.join(GUIDES)} node in the workflow.")
    return guides


def set_strength(graph: Graph, strength: float) -> None:
    for guide in _required_guides(graph):
        graph[guide]["inputs"]["strength"] = strength


def strength(graph: Graph) -> float:
    """The largest that a TPD node has typed in."""
    given = (graph[guide]["inputs"].get("strength") for guide in _nodes(graph, *GUIDES))
    return max((value for value in given if isinstance(value, int | float)), default=0)


def set_settings(graph: Graph, given: Mapping[str, Any]) -> None:
    """Replace all of TPD's settings: what is not given takes its default, whatever the workflow says."""
    settings = Settings(**given)
    guides = _required_guides(graph)
    values = {
        name: getattr(settings, name) for name in ("strength", "schedule", "method", "bound", "beta", "q", *given)
    }
    controls = {name: values.pop(name) for name in ("strength", "schedule")}
    node_id = f"settings-{len(graph)}"
    graph[node_id] = {"class_type": "TPDSettings", "inputs": values}
    for guide in guides:
        graph[guide]["inputs"] |= {**controls, "settings": [node_id, 0]}


def asks_for_tpd(graph: Graph) -> bool:
    guides = [graph[node_id]["inputs"] for node_id in _nodes(graph, *GUIDES)]
    methods = [graph[node_id]["inputs"].get("method") for node_id in _nodes(graph, "TPDSettings")]
    return any(inputs.get("strength") != 0 for inputs in guides) and "cfg" not in methods


def job_graph(graph: Graph, plan: Plan, seed: int, job_id: str, image: str = "") -> Graph:
    """`image` is the start image's name on the server."""
    graph = prune(graph)
    for node in graph.values():
        node["inputs"] |= {name: seed for name in SEEDS if name in node["inputs"]}
    inputs = {"prompt": plan.prompt, "plan_json": json.dumps(plan.to_dict()), CACHE_BREAKER: job_id}
    graph[only_node(graph, PLANNER)]["inputs"] = inputs
    if image:
        graph[start_image_node(graph)]["inputs"]["image"] = image
    # The server lists the folder at every save, so no folder may grow large.
    graph[only_node(graph, *SAVERS)]["inputs"][FILE_NAME] = f"tpd-study/{job_id[:2]}/{job_id}"
    return graph
