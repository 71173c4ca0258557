"""The runs of nodes that the workflows share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .graph import Graph, Link, Node, Value

SEED = 5
ONSETS_NOTE = """`onsets` says when each event starts: as `0.4`, `40%`, `2s`, `frame 24` or `auto`. Seconds and \
frames are measured against `frames` and `fps`, so keep those equal to the clip's. Each of up to four events \
gets a push of its own."""
Values = Mapping[str, Value]


@dataclass(frozen=True)
class Request:
    """What to render, and how to guide it, whatever the model."""

    prompt: str
    negative: str = ""
    decompose: Values = field(default_factory=dict)
    settings: Values = field(default_factory=dict)
    controls: Values = field(default_factory=dict)


class Models(NamedTuple):
    model: Link
    clip: Link
    vae: Link


class Text(NamedTuple):
    plan: Link
    positive: Link
    counterfactual: Link
    negative: Link

    @property
    def branches(self) -> dict[str, Link]:
        return {"positive": self.positive, "negative": self.negative}


class Rendered(NamedTuple):
    plan: Link
    frames: Link
    fps: float | Link
    trace: Values
    """TPD Trace's inputs."""
    audio: Link | None = None


def decompose(graph: Graph, request: Request) -> Link:
    graph.group("Prompt")
    return graph.add("TPDDecompose", prompt=request.prompt, **request.decompose)[0]


def encode(graph: Graph, request: Request, clip: Link) -> Text:
    plan = decompose(graph, request)
    node = graph.add("TPDCounterfactualConditioning", clip=clip, plan=plan, negative=request.negative)
    return Text(plan, node[0], node[1], node[2])


def controls(graph: Graph, request: Request) -> dict[str, Value]:
    settings = {"settings": graph.add("TPDSettings", **request.settings)[0]} if request.settings else {}
    return {**request.controls, **settings}


def apply(graph: Graph, request: Request, model: Link, text: Text) -> Node:
    return graph.add("TPDApply", model=model, counterfactual=text.counterfactual, **controls(graph, request))


def tpd_guider(graph: Graph, model: Link, text: Text, title: str = "", **given: Value) -> Node:
    return graph.add("TPDGuider", title, model=model, **text.branches, counterfactual=text.counterfactual, **given)


def sampler_parts(graph: Graph, sampler_name: str, sigmas: Node) -> dict[str, Link]:
    noise = graph.add("RandomNoise", noise_seed=SEED)
    return {
        "sigmas": sigmas[0],
        "noise": noise[0],
        "sampler": graph.add("KSamplerSelect", sampler_name=sampler_name)[0],
    }


def simple_sigmas(graph: Graph, model: Link, steps: int) -> Node:
    return graph.add("BasicScheduler", model=model, scheduler="simple", steps=steps)


def sample(graph: Graph, guider: Node, latent: Link, parts: Values) -> Link:
    return graph.add("SamplerCustomAdvanced", guider=guider[0], latent_image=latent, **parts)[0]


def ksample(graph: Graph, model: Link, text: Text, latent: Link, **given: Value) -> Link:
    values = {"seed": SEED, "sampler_name": "euler", "scheduler": "simple", **given}
    return graph.add("KSampler", model=model, **text.branches, latent_image=latent, **values)[0]


def decode(graph: Graph, latent: Link, vae: Link) -> Link:
    return graph.add("VAEDecode", samples=latent, vae=vae)[0]


def traced(guide: Node, latent: Link) -> Values:
    return {"trace": guide[1], "latent": latent}


def compare(graph: Graph, plan: Link, clips: Mapping[str, Link]) -> Link:
    numbered = {f"clip_{number}": frames for number, frames in enumerate(clips.values(), 1)}
    return graph.add("TPDCompare", **numbered, labels="\n".join(clips), plan=plan)[0]


def save(graph: Graph, clip: Rendered, name: str = "") -> None:
    graph.group("Result")
    video = graph.add("CreateVideo", images=clip.frames, fps=clip.fps, **({"audio": clip.audio} if clip.audio else {}))
    graph.add("SaveVideo", video=video[0], filename_prefix=f"video/{name or graph.name}")
    if clip.trace:
        graph.add("TPDTrace", **clip.trace)
