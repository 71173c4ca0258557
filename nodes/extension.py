"""The list of the pack's nodes."""

from comfy_api.latest import ComfyExtension, io

from .conditioning import TPDCounterfactualConditioning
from .decompose import TPDDecompose
from .diffusers_sampler import TPDDiffusersSampler
from .evaluation import TPDEvaluateBLIP, TPDEvaluateCLIP, TPDEvaluateJudge
from .guidance import TPDGuidance
from .miniature import TPDLoadMiniature
from .pictures import TPDCompare, TPDTrace
from .routes import add_routes
from .sampling import TPDApply, TPDGuider
from .save_scores import TPDSaveScores
from .settings import TPDSettings
from .suite import TPDPromptSuite
from .timeline import TPDTimeline


class TPDExtension(ComfyExtension):
    async def on_load(self) -> None:
        add_routes()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            TPDGuidance,
            TPDTimeline,
            TPDDecompose,
            TPDCounterfactualConditioning,
            TPDGuider,
            TPDApply,
            TPDSettings,
            TPDDiffusersSampler,
            TPDLoadMiniature,
            TPDTrace,
            TPDCompare,
            TPDEvaluateCLIP,
            TPDEvaluateBLIP,
            TPDEvaluateJudge,
            TPDSaveScores,
            TPDPromptSuite,
        ]
