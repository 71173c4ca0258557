"""The TPD node on the large models. None of these needs a key."""

from collections.abc import Iterator
from functools import partial

from . import backbones, parts
from .graph import Graph
from .parts import Rendered

PROMPT = "a tall sandcastle standing on a beach where a wave rushes in and washes it away, golden hour"
TIMED_PROMPT = "golden hour [0%] an empty jetty on a lake [29.27%] a heron lands on it [68.29%] rain begins to fall"
WRITE = "Write the scene and then the event, or put `|` or a time such as `[2s]` before each event."
DRAG = """Type into the blocks of **TPD Timeline**, drag them, and click its ruler to add one. If you change the \
clip's `length`, set `frames` to match."""
OWN_PICTURE = f"Load your own picture, and describe it as the scene. {WRITE}"
TUNE = """If the event does not come, raise `strength` in **TPD**. If the scene suffers, lower it. Bypass **TPD** \
(Ctrl+B) for the plain clip."""
STRENGTHS = (0, 0.5, 1, 2)

TEMPLATES = (
    ("h3_text", "MiniMax H3", "From text", backbones.h3, TIMED_PROMPT, DRAG),
    ("h3_image", "MiniMax H3", "From an image", partial(backbones.h3, from_image=True), PROMPT, OWN_PICTURE),
    ("ltx23_image", "LTX-2.3", "From an image", backbones.ltx23, PROMPT, OWN_PICTURE),
    ("wan22_image_4_steps", "Wan 2.2", "From an image, in 4 steps", backbones.wan22_from_image, PROMPT, OWN_PICTURE),
    ("wan21", "Wan 2.1", "From text", backbones.wan21, PROMPT, WRITE),
)


def workflows() -> Iterator[Graph]:
    for name, title, subtitle, render, prompt, remark in TEMPLATES:
        graph = Graph(f"tpd_{name}", title, subtitle, f"{remark} {TUNE}", events=1 + (prompt == TIMED_PROMPT))
        parts.save(graph, render(graph, prompt))
        yield graph
    yield _sweep()


def _sweep() -> Graph:
    note = (
        "Renders one seed at four strengths. Keep the lowest at which the event comes. The default was set on a tiny "
        "model, so yours may want another.\n\nFor another model, replace the loaders and the empty latent, and set "
        "the steps and the cfg."
    )
    graph = Graph("tpd_strength_sweep", "Strength sweep", "One seed at four strengths, on Wan 2.1", note)
    model, clip, vae = backbones.wan21_models(graph)
    graph.group("Shared by all")
    prompt = graph.add("PrimitiveStringMultiline", "Prompt", value=PROMPT)[0]
    negative = graph.add("CLIPTextEncode", "Negative", clip=clip, text=backbones.WAN_NEGATIVE)[0]
    empty = graph.add("EmptyHunyuanLatentVideo", width=832, height=480, length=33)[0]
    cfg = graph.add("PrimitiveFloat", "cfg", value=6)[0]
    sampler = parts.sampler_parts(graph, "uni_pc", parts.simple_sigmas(graph, model, 30))
    clips = {}
    for strength in STRENGTHS:
        graph.group(f"Strength {strength}")
        tpd = graph.add("TPDGuidance", clip=clip, strength=strength, fps="16")
        positive = graph.add("CLIPTextEncode", clip=tpd[0], text=prompt)[0]
        guider = graph.add("CFGGuider", model=model, positive=positive, negative=negative, cfg=cfg)
        clips[f"strength {strength}"] = parts.decode(graph, parts.sample(graph, guider, empty, sampler), vae)
    graph.group("Side by side")
    parts.save(graph, Rendered(parts.compare(graph, clips), 16, {}))
    return graph
