"""The runs of nodes that the workflows share."""

from collections.abc import Mapping
from typing import NamedTuple

from .graph import Graph, Link, Node, Value

SEED = 5
Values = Mapping[str, Value]


class Text(NamedTuple):
    positive: Link
    counterfactual: Link
    negative: Link

    @property
    def branches(self) -> dict[str, Link]:
        return {"positive": self.positive, "negative": self.negative}


class Rendered(NamedTuple):
    frames: Link
    fps: float | Link
    trace: Values
    """TPD Trace's inputs."""
    audio: Link | None = None


def tpd(graph: Graph, clip: Link, **given: Value) -> Node:
    graph.group("TPD")
    return graph.add("TPDGuidance", clip=clip, **given)


def timeline(graph: Graph, prompt: str, frames: int, fps: float) -> Link:
    graph.group("Timeline")
    return graph.add("TPDTimeline", prompt=prompt, frames=frames, fps=fps)[0]


def prompts(graph: Graph, clip: Link, positive: str | Link, negative: str) -> dict[str, Link]:
    graph.group("Prompt")
    return {
        "positive": graph.add("CLIPTextEncode", "Prompt", clip=clip, text=positive)[0],
        "negative": graph.add("CLIPTextEncode", "Negative", clip=clip, text=negative)[0],
    }


def encode_plan(graph: Graph, clip: Link, plan: Link) -> Text:
    node = graph.add("TPDCounterfactualConditioning", clip=clip, plan=plan)
    return Text(node[0], node[1], node[2])


def noise_and_sampler(graph: Graph, sampler_name: str) -> dict[str, Link]:
    noise = graph.add("RandomNoise", noise_seed=SEED)
    return {"noise": noise[0], "sampler": graph.add("KSamplerSelect", sampler_name=sampler_name)[0]}


def sampler_parts(graph: Graph, sampler_name: str, sigmas: Node) -> dict[str, Link]:
    return {"sigmas": sigmas[0], **noise_and_sampler(graph, sampler_name)}


def simple_sigmas(graph: Graph, model: Link, steps: int) -> Node:
    return graph.add("BasicScheduler", model=model, scheduler="simple", steps=steps)


def sample(graph: Graph, guider: Node, latent: Link, parts: Values) -> Link:
    return graph.add("SamplerCustomAdvanced", guider=guider[0], latent_image=latent, **parts)[0]


def ksample(graph: Graph, model: Link, branches: Values, latent: Link, **given: Value) -> Link:
    values = {"seed": SEED, "sampler_name": "euler", "scheduler": "simple", **given}
    return graph.add("KSampler", model=model, **branches, latent_image=latent, **values)[0]


def decode(graph: Graph, latent: Link, vae: Link) -> Link:
    return graph.add("VAEDecode", samples=latent, vae=vae)[0]


def traced(guide: Node, latent: Link) -> Values:
    return {"trace": guide[1], "latent": latent}


def compare(graph: Graph, clips: Mapping[str, Link], **given: Value) -> Link:
    numbered = {f"clip_{number}": frames for number, frames in enumerate(clips.values(), 1)}
    return graph.add("TPDCompare", **numbered, labels="\n".join(clips), **given)[0]


def save(graph: Graph, clip: Rendered, name: str = "") -> None:
    graph.group("Result")
    video = graph.add("CreateVideo", images=clip.frames, fps=clip.fps, **({"audio": clip.audio} if clip.audio else {}))
    graph.add("SaveVideo", video=video[0], filename_prefix=f"video/{name or graph.name}")
    if clip.trace:
        graph.group("What TPD did")
        graph.add("TPDTrace", **clip.trace)
