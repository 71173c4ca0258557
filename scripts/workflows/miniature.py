"""The workflows that run on a CPU with no download."""

from collections.abc import Iterator

from . import parts
from .graph import Graph, Link
from .parts import Rendered, Values

PROMPT = "a quiet desert where a red ball rolls in"
FPS = 12
WORDS = """The miniature is a tiny model that comes with the pack. It needs no GPU and no download, and it knows only \
these words.

**Scenes:** a quiet lake, meadow, desert or snowfield; a busy street or harbour.

**Events**, one or two: a red ball rolls in; a yellow sun comes out; a pink balloon floats up."""
# Programs that queue miniature_ksampler and miniature_guider name their nodes by number.
_NUMBERED = """TPDLoadMiniature TPDDecompose TPDCounterfactualConditioning EmptyHunyuanLatentVideo TPDApply KSampler
VAEDecode ImageScaleBy CreateVideo SaveVideo RandomNoise KSamplerSelect BasicScheduler""".split()
IDS = {kind: number for number, kind in enumerate(_NUMBERED, 1)}
IDS |= {"TPDGuider": IDS["TPDApply"], "SamplerCustomAdvanced": IDS["KSampler"]}


def workflows() -> Iterator[Graph]:
    yield _start_here()
    yield _timeline()
    yield _events()
    yield _three_nodes("ksampler", "Full control: TPD Apply with KSampler")
    yield _three_nodes("guider", "Full control: TPD Guider with a custom sampler")


def _sample(graph: Graph, model: Link, branches: Values, empty: Link) -> Link:
    return parts.ksample(graph, model, branches, empty, steps=20, cfg=4.5)


def _enlarged(graph: Graph, latent: Link, vae: Link) -> Link:
    return graph.add("ImageScaleBy", image=parts.decode(graph, latent, vae), upscale_method="bicubic", scale_by=4)[0]


def _start_here() -> Graph:
    note = (
        "Press Run. Then select **TPD**, press Ctrl+B to bypass it, and run again: the ball does not come.\n\n"
        f"In your own graph, put **TPD** after the text encoder's loader, as it is here.\n\n{WORDS}"
    )
    graph = Graph("start_here", "Start here", "One node, no GPU and no download", note)
    graph.group("Model")
    loader = graph.add("TPDLoadMiniature")
    tpd = parts.tpd(graph, loader[1], fps=str(FPS))
    branches = parts.prompts(graph, tpd[0], PROMPT, "")
    graph.group("Sampling")
    latent = _sample(graph, loader[0], branches, loader[3])
    parts.save(graph, Rendered(_enlarged(graph, latent, loader[2]), FPS, parts.traced(tpd, latent)))
    return graph


def _timeline() -> Graph:
    note = (
        "Press Run. Then drag an event along the ruler in **TPD Timeline**, and run again: it comes at its new time."
        f"\n\nClick a block to type in it, and the ruler to add one.\n\n{WORDS}"
    )
    graph = Graph("miniature_timeline", "The miniature", "Drag events along a timeline", note, events=2)
    graph.group("Model")
    loader = graph.add("TPDLoadMiniature")
    tpd = parts.tpd(graph, loader[1], fps=str(FPS))
    prompt = "a quiet desert [28.57%] a yellow sun comes out [71.43%] a red ball rolls in"
    branches = parts.prompts(graph, tpd[0], parts.timeline(graph, prompt, 29, FPS), "")
    graph.group("Sampling")
    latent = _sample(graph, loader[0], branches, loader[3])
    parts.save(graph, Rendered(_enlarged(graph, latent, loader[2]), FPS, parts.traced(tpd, latent)))
    return graph


def _events() -> Graph:
    note = (
        "Press Run. Both clips start from the same noise.\n\n**TPD Decompose** lets you set the plan by hand. `onsets` "
        "says when each event starts: as `0.4`, `40%`, `2s`, `frame 24` or `auto`. Seconds and frames are measured "
        f"against `frames` and `fps`.\n\n{WORDS}"
    )
    graph = Graph("miniature_events", "The miniature", "Two events at set times, beside plain CFG", note, events=2)
    graph.group("Model")
    loader = graph.add("TPDLoadMiniature")
    negative = graph.add("CLIPTextEncode", "Negative", clip=loader[1], text="")[0]
    graph.group("Prompt")
    prompt = "a quiet desert where a yellow sun comes out, then a red ball rolls in"
    plan = graph.add("TPDDecompose", prompt=prompt, onsets="0.6s, frame 20", frames="29", fps=str(FPS))
    tpd = parts.tpd(graph, loader[1], plan=plan[0])
    clips = {}
    for label, clip in (("CFG", loader[1]), ("TPD", tpd[0])):
        graph.group(f"With {label}")
        positive = graph.add("CLIPTextEncode", clip=clip, text=plan[1])[0]
        latent = _sample(graph, loader[0], {"positive": positive, "negative": negative}, loader[3])
        clips[label] = parts.decode(graph, latent, loader[2])
    graph.group("Side by side")
    parts.save(graph, Rendered(parts.compare(graph, clips, plan=plan[0]), FPS, parts.traced(tpd, latent)))
    return graph


def _three_nodes(name: str, subtitle: str) -> Graph:
    note = f"These three nodes do what the one **TPD** node does, with each part in view.\n\n{WORDS}"
    graph = Graph(f"miniature_{name}", "The miniature", subtitle, note, IDS)
    graph.group("Model")
    loader = graph.add("TPDLoadMiniature")
    model, empty = loader[0], graph.add("EmptyHunyuanLatentVideo", width=64, height=64, length=29)[0]
    graph.group("Prompt")
    text = parts.encode_plan(graph, loader[1], graph.add("TPDDecompose", prompt=PROMPT)[0])
    graph.group("TPD")
    if name == "ksampler":
        model = graph.add("TPDApply", model=model, counterfactual=text.counterfactual)[0]
        graph.group("Sampling")
        latent = _sample(graph, model, text.branches, empty)
    else:
        guider = graph.add("TPDGuider", model=model, **text.branches, counterfactual=text.counterfactual)
        graph.group("Sampling")
        sampler = parts.sampler_parts(graph, "euler", parts.simple_sigmas(graph, model, 20))
        latent = parts.sample(graph, guider, empty, sampler)
    parts.save(graph, Rendered(_enlarged(graph, latent, loader[2]), FPS, {}), "tpd_miniature")
    return graph
