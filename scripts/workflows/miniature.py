"""The workflows that run on a CPU with no download."""

from collections.abc import Iterator

from . import parts
from .graph import Graph, Link
from .parts import Models, Rendered, Request, Text

PROMPT = "a quiet desert where a red ball rolls in"
FPS = 12
WORDS = """The miniature is a tiny model that comes with the pack. It needs no GPU and no download, and it knows only \
these words.

**Scenes:** a quiet lake, meadow, desert or snowfield; a busy street or harbour.

**Events**, one or two: a red ball rolls in; a yellow sun comes out; a pink balloon floats up."""
# Programs that queue the first two of these name their nodes by number.
_NUMBERED = (
    *("TPDLoadMiniature", "TPDDecompose", "TPDCounterfactualConditioning", "EmptyHunyuanLatentVideo", "TPDApply"),
    *(
        "KSampler",
        "VAEDecode",
        "ImageScaleBy",
        "CreateVideo",
        "SaveVideo",
        "RandomNoise",
        "KSamplerSelect",
        "BasicScheduler",
    ),
)
IDS = {kind: number for number, kind in enumerate(_NUMBERED, 1)}
IDS |= {"TPDGuider": IDS["TPDApply"], "SamplerCustomAdvanced": IDS["KSampler"]}


def workflows() -> Iterator[Graph]:
    yield _one_clip("ksampler", "TPD Apply with KSampler")
    yield _one_clip("guider", "TPD Guider with a custom sampler")
    yield _side_by_side("side_by_side", "One seed, with and without TPD", "", Request(PROMPT))
    prompt = "a quiet desert where a yellow sun comes out, then a red ball rolls in"
    request = Request(prompt, decompose={"onsets": "0.6s, frame 20", "frames": "29", "fps": str(FPS)})
    yield _side_by_side("events", "Two events, each at its own time", f"{parts.ONSETS_NOTE}\n\n", request)


def _begin(graph: Graph, request: Request) -> tuple[Models, Text, Link]:
    graph.group("Model")
    loader = graph.add("TPDLoadMiniature")
    empty = graph.add("EmptyHunyuanLatentVideo", width=64, height=64, length=29)[0]
    return Models(loader[0], loader[1], loader[2]), parts.encode(graph, request, loader[1]), empty


def _one_clip(name: str, subtitle: str) -> Graph:
    note = f"Press Run. Then set `strength` to 0 to see the same seed without TPD.\n\n{WORDS}"
    graph, request = Graph(f"miniature_{name}", "The miniature", subtitle, note, IDS), Request(PROMPT)
    models, text, empty = _begin(graph, request)
    graph.group("TPD")
    guide = (
        parts.apply(graph, request, models.model, text)
        if name == "ksampler"
        else parts.tpd_guider(graph, models.model, text)
    )
    graph.group("Sampling", below=True)
    if name == "ksampler":
        latent = parts.ksample(graph, guide[0], text, empty, steps=20, cfg=4.5)
    else:
        latent = parts.sample(
            graph, guide, empty, parts.sampler_parts(graph, "euler", parts.simple_sigmas(graph, models.model, 20))
        )
    frames = graph.add(
        "ImageScaleBy", image=parts.decode(graph, latent, models.vae), upscale_method="bicubic", scale_by=4
    )[0]
    parts.save(graph, Rendered(text.plan, frames, FPS, {}), "tpd_miniature")
    return graph


def _side_by_side(name: str, subtitle: str, remark: str, request: Request) -> Graph:
    graph = Graph(
        f"miniature_{name}",
        "The miniature",
        subtitle,
        f"Press Run. Both clips start from the same noise.\n\n{remark}{WORDS}",
    )
    models, text, empty = _begin(graph, request)
    graph.group("Shared by both")
    sampler = parts.sampler_parts(graph, "euler", parts.simple_sigmas(graph, models.model, 20))
    graph.group("Without TPD", below=True)
    plain = graph.add("CFGGuider", model=models.model, **text.branches, cfg=4.5)
    clips = {"CFG": parts.decode(graph, parts.sample(graph, plain, empty, sampler), models.vae)}
    graph.group("With TPD")
    guide = parts.tpd_guider(graph, models.model, text)
    latent = parts.sample(graph, guide, empty, sampler)
    clips["TPD"] = parts.decode(graph, latent, models.vae)
    graph.group("Side by side")
    both = parts.compare(graph, text.plan, clips)
    parts.save(graph, Rendered(text.plan, both, FPS, parts.traced(guide, latent)))
    return graph
