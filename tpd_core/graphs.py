"""Reads a ComfyUI graph in its API form."""

from collections.abc import Callable, Mapping
from typing import Any

Node = dict[str, Any]
Graph = dict[str, Node]
GUIDES = ("TPDGuidance", "TPDApply", "TPDGuider", "TPDDiffusersSampler")
_PICKS_FROM_A_BATCH = ("FromBatch", "Select", "Split", "Slice", "Rebatch", "ToList", "ToImageList")


def title(node: Mapping[str, Any]) -> str:
    return str(node.get("_meta", {}).get("title", node["class_type"]))


def sources(node: Mapping[str, Any]) -> dict[str, str]:
    """For each linked input, the id of the node that it comes from."""
    return {name: str(value[0]) for name, value in node["inputs"].items() if isinstance(value, list) and value}


def upstream(graph: Graph, node_id: str, ends_at: Callable[[Node], bool] = lambda _: False) -> list[str]:
    """The node and all that it depends on, less those that `ends_at` and what only they depend on."""
    found, waiting = dict[str, None](), [node_id]
    while waiting:
        if (node_id := waiting.pop()) not in graph:
            raise ValueError(f"a link comes from node {node_id}, which is not there.")
        if node_id not in found and not ends_at(graph[node_id]):
            found[node_id] = None
            waiting += sources(graph[node_id]).values()
    return list(found)


def require_one_clip(graph: Graph, node_id: str) -> None:
    """VAE Decode joins a batch of clips into one row of frames, so only the graph shows that there were several."""
    found = upstream(graph, node_id, lambda node: any(word in node["class_type"] for word in _PICKS_FROM_A_BATCH))
    nodes = [graph[found_id] for found_id in found]
    # In an image model's latent, which has no length, a batch may be the frames of one clip.
    counts = [(node, "batch_size") for node in nodes if "length" in node["inputs"]]
    if counts or any(node["class_type"] == "TPDLoadMiniature" for node in nodes):
        counts += [(node, "amount") for node in nodes if node["class_type"] == "RepeatLatentBatch"]
    for node, name in counts:
        count = node["inputs"].get(name)
        if source := sources(node).get(name):
            count = graph[source]["inputs"].get("value")
        if isinstance(count, int | float) and count > 1:
            raise ValueError(
                f"{title(node)} has {name} {count}, so several clips would be scored as one. Set it to 1 and use "
                "more seeds, or pick one clip with Latent From Batch."
            )
