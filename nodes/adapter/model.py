"""TPD on the MODEL wire."""

from typing import Any

from comfy.patcher_extension import WrappersMP

from ...tpd_core import Settings
from ..reports import Report
from .counterfactual import Counterfactual
from .run import KEY
from .sampling import Sampling
from .traces import TraceHandle


def has_tpd(model: Any) -> bool:
    return bool(model.get_wrappers(WrappersMP.OUTER_SAMPLE, KEY))


def patch_model(model: Any, counterfactual: Counterfactual, settings: Settings, report: Report) -> Any:
    if has_tpd(model):
        raise ValueError("model already has TPD; use one TPD Apply or one TPD Guider for each sampler, not both.")

    def sample(executor: Any, *args: Any, **kwargs: Any) -> Any:
        with report.watching():
            sampling = Sampling(executor, *args, **kwargs)
            return sampling.guided(counterfactual, TraceHandle(counterfactual.plan, settings), report)

    patched = model.clone()
    if not settings.why_idle(counterfactual.plan):
        patched.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, KEY, sample)
    return patched
