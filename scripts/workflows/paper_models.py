"""The paper's three models, each under the paper's rule, with the settings of ComfyUI's own examples."""

from . import files, parts
from .graph import Graph, Link, Node, Value
from .parts import Rendered, Text

PROMPT = "a tall sandcastle standing on a beach where a wave rushes in and washes it away"
MOCHI_CFG = 4.5


def _plan(graph: Graph) -> Link:
    graph.group("Prompt")
    return graph.add("TPDDecompose", prompt=PROMPT, llm="openai")[0]


def _controls(graph: Graph, method: str) -> dict[str, Value]:
    graph.group("TPD")
    return {"schedule": "paper", "settings": graph.add("TPDSettings", method=method, bound="literal", hold="0")[0]}


def _apply(graph: Graph, method: str, model: Link, text: Text) -> Node:
    return graph.add("TPDApply", model=model, counterfactual=text.counterfactual, **_controls(graph, method))


def mochi(graph: Graph, method: str, cfg: float = MOCHI_CFG) -> tuple[Link, Rendered]:
    """Each gives its plan and its clip."""
    graph.group("Models")
    model = graph.add("UNETLoader", unet_name=files.MOCHI)[0]
    clip = graph.add("CLIPLoader", clip_name=files.MOCHI_TEXT, type="mochi")[0]
    vae = graph.add("VAELoader", vae_name=files.MOCHI_VAE)[0]
    plan = _plan(graph)
    text = parts.encode_plan(graph, clip, plan)
    guide = _apply(graph, method, model, text)
    graph.group("Sampling")
    empty = graph.add("EmptyMochiLatentVideo", width=848, height=480, length=37)[0]
    latent = parts.ksample(graph, guide[0], text.branches, empty, steps=30, cfg=cfg)
    graph.group("Result")
    return plan, Rendered(parts.decode(graph, latent, vae), 24, parts.traced(guide, latent))


def hunyuanvideo(graph: Graph, method: str) -> tuple[Link, Rendered]:
    graph.group("Models")
    model = graph.add("UNETLoader", unet_name=files.HUNYUAN)[0]
    encoders = {"clip_name1": files.HUNYUAN_CLIP, "clip_name2": files.HUNYUAN_TEXT}
    clip = graph.add("DualCLIPLoader", **encoders, type="hunyuan_video")[0]
    vae = graph.add("VAELoader", vae_name=files.HUNYUAN_VAE)[0]
    plan = _plan(graph)
    text = parts.encode_plan(graph, clip, plan)
    guide = _apply(graph, method, model, text)
    positive = graph.add("FluxGuidance", conditioning=text.positive, guidance=6)[0]
    guider = graph.add("BasicGuider", model=guide[0], conditioning=positive)
    graph.group("Size and steps")
    empty = graph.add("EmptyHunyuanLatentVideo", width=848, height=480, length=73)[0]
    sigmas = parts.simple_sigmas(graph, model, 20)
    graph.group("Sampling")
    latent = parts.sample(graph, guider, empty, parts.sampler_parts(graph, "euler", sigmas))
    frames = graph.add("VAEDecodeTiled", samples=latent, vae=vae, tile_size=256)[0]
    return plan, Rendered(frames, 24, parts.traced(guide, latent))


def cogvideox(graph: Graph, method: str) -> tuple[Link, Rendered]:
    plan = _plan(graph)
    given = {"plan": plan, "seed": parts.SEED, **_controls(graph, method)}
    sampler = graph.add("TPDDiffusersSampler", pipeline="zai-org/CogVideoX-2b", **given)
    return plan, Rendered(sampler[0], sampler[1], {"trace": sampler[2]})
