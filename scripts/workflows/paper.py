"""The paper's nine methods, each through to its scores."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from . import paper_models, parts
from .graph import Graph, Link
from .parts import Rendered

SOURCES = """**The paper's:** {formula}GPT-4o for gamma and the two rhos, and as the judge; the six metrics.

**Ours**, where the paper's appendix is silent: {constants}the checkpoint, size, length, steps, sampler, guidance \
scale and seed; the wording of the questions to GPT-4o; the CLIP and BLIP models; the number of frames scored.

Set `OPENAI_API_KEY` before you start ComfyUI, or choose another endpoint in both `llm` inputs. The prompt and the \
scored frames are sent there. CLIP and BLIP download on first use."""
BASELINE_SOURCES = SOURCES.format(formula="", constants="")
TPD_SOURCES = SOURCES.format(
    formula="the `literal` bound, a third pass on every step, an empty negative and no hold; ",
    constants="alpha0 (blank measures it at the first step), beta, q and the form of the fade over steps; ",
)


class Method(NamedTuple):
    name: str
    title: str
    summary: str
    method: str = "cfg"
    render: Callable[[Graph, str], tuple[Link, Rendered]] = paper_models.mochi


METHODS = (
    Method("mochi", "Mochi", "The baseline: Mochi under plain CFG."),
    Method(
        "hunyuanvideo",
        "HunyuanVideo",
        "A baseline: HunyuanVideo with its embedded guidance.",
        render=paper_models.hunyuanvideo,
    ),
    Method(
        "cogvideox",
        "CogVideoX",
        "A baseline: CogVideoX under plain CFG, through diffusers, which downloads it.",
        render=paper_models.cogvideox,
    ),
    Method(
        "cfg_scale_up",
        "CFG Scale-Up",
        "A baseline: Mochi with cfg doubled. The factor is ours.",
        render=partial(paper_models.mochi, cfg=2 * paper_models.MOCHI_CFG),
    ),
    Method("always_add", "Always-Add", "Mochi, pushed toward the event without the projection.", "always_add"),
    Method("no_frame", "No frame factor", "TPD on Mochi, pushing early and late frames alike.", "no_frame"),
    Method("no_step", "No step factor", "TPD on Mochi, with a push that does not fade over the steps.", "no_step"),
    Method("no_rho", "No rho factor", "TPD on Mochi, with a push that ignores the two rhos.", "no_rho"),
    Method("tpd", "Full TPD", "The whole method, on Mochi.", "tpd"),
)


def workflows() -> Iterator[Graph]:
    for name, title, summary, method, render in METHODS:
        sources = (
            f"TPD is off here, because `method` is `cfg`.\n\n{BASELINE_SOURCES}" if method == "cfg" else TPD_SOURCES
        )
        graph = Graph(f"paper_{name}", title, "One of the paper's nine, with scores", f"{summary}\n\n{sources}")
        plan, clip = render(graph, method)
        parts.save(graph, clip)
        _score(graph, plan, clip)
        yield graph


def _score(graph: Graph, plan: Link, clip: Rendered) -> None:
    graph.group("Scores")
    scored = {"frames": clip.frames, "plan": plan}
    scores = graph.add("TPDEvaluateCLIP", **scored)[0]
    graph.group("More scores")
    scores = graph.add("TPDEvaluateBLIP", **scored, scores=scores)[0]
    scores = graph.add("TPDEvaluateJudge", **scored, scores=scores, llm="openai")[0]
    graph.add("TPDSaveScores", scores=scores, filename_prefix=f"scores/{graph.name}")
