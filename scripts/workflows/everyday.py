"""TPD's default on the large models. None of these needs a key."""

from collections.abc import Iterator
from functools import partial

from . import backbones, parts
from .graph import Graph
from .parts import Rendered, Request

PROMPT = "a tall sandcastle standing on a beach where a wave rushes in and washes it away, golden hour"
WAN_NEGATIVE = "blurry, overexposed, washed out, low quality, subtitles, deformed"
HOW = """Write the scene and then the event in **TPD Decompose**, or put `|` before each event. If the event does not \
come, raise `strength`. If the scene suffers, lower it; 0 is stock sampling. **TPD Trace** shows what TPD did."""
STRENGTHS = (0, 0.5, 1, 2)

MODELS = (
    ("mochi", "Mochi", backbones.mochi, "", ""),
    (
        "hunyuanvideo",
        "HunyuanVideo",
        backbones.hunyuanvideo,
        "",
        "It has no negative branch, so `fast` saves little.",
    ),
    (
        "cogvideox",
        "CogVideoX",
        backbones.cogvideox,
        "",
        "It runs through diffusers, which downloads it on the first run.",
    ),
    ("wan21", "Wan 2.1", backbones.wan21, WAN_NEGATIVE, ""),
    (
        "wan22",
        "Wan 2.2",
        backbones.wan22,
        WAN_NEGATIVE,
        "The second stage lies past TPD's window.",
    ),
    (
        "wan22_image_4_steps",
        "Wan 2.2 I2V, 4 steps",
        partial(backbones.wan22, from_image=True),
        "",
        "Load your own picture, and describe it as the scene. It takes 4 steps at cfg 1, and an extra pass or two.",
    ),
    (
        "ltx2",
        "LTX-2",
        backbones.ltx2,
        "blurry, low quality, watermark, subtitles",
        "TPD corrects the video and leaves the sound alone.",
    ),
)


def workflows() -> Iterator[Graph]:
    for name, title, render, negative, remark in MODELS:
        graph = Graph(f"tpd_{name}", title, "With TPD", f"{HOW}\n\n{remark}".strip())
        parts.save(graph, render(graph, Request(PROMPT, negative)))
        yield graph
    yield _events()
    yield _sweep()


def _events() -> Graph:
    note = f"{parts.ONSETS_NOTE}\n\n{HOW}"
    graph = Graph("tpd_wan21_events", "Wan 2.1, timed", "Three events, each at its own time", note)
    prompt = "an empty jetty on a still lake | a heron lands on it | rain begins to fall | the heron flies away"
    request = Request(prompt, WAN_NEGATIVE, {"onsets": "1s, 2.5s, 4s", "frames": "81", "fps": "16"})
    parts.save(graph, backbones.wan21(graph, request, length=81))
    return graph


def _sweep() -> Graph:
    note = (
        "Renders one seed at four strengths. Keep the lowest at which the event comes. The default was set on a tiny "
        "model, so yours may want another.\n\nFor another model, replace the loaders and the empty latent, and set "
        "the steps and each `cfg`."
    )
    graph = Graph("tpd_strength_sweep", "Strength sweep", "One seed at four strengths, on Wan 2.1", note)
    models = backbones.wan21_models(graph)
    text = parts.encode(graph, Request(PROMPT, WAN_NEGATIVE), models.clip)
    graph.group("Shared by all")
    empty = graph.add("EmptyHunyuanLatentVideo", width=832, height=480, length=33)[0]
    sampler = parts.sampler_parts(graph, "uni_pc", parts.simple_sigmas(graph, models.model, 30))
    clips = {}
    for number, strength in enumerate(STRENGTHS):
        graph.group(f"Strength {strength}", below=bool(number % 2))
        guider = parts.tpd_guider(graph, models.model, text, cfg=6, strength=strength)
        clips[f"strength {strength}"] = parts.decode(graph, parts.sample(graph, guider, empty, sampler), models.vae)
    graph.group("Side by side")
    parts.save(graph, Rendered(text.plan, parts.compare(graph, text.plan, clips), 16, {}))
    return graph
