"""Adds TPD to a ComfyUI model through the host's wrapper hooks. TPDApply and TPDGuider both come here."""

from functools import partial
from logging import getLogger
from typing import Any

from comfy.patcher_extension import WrappersMP

from ...tpd_core import Settings
from .counterfactual import Counterfactual
from .run import KEY, sample_with_tpd


def patch_model(model: Any, counterfactual: Counterfactual, settings: Settings) -> Any:
    if model.get_wrappers(WrappersMP.OUTER_SAMPLE, KEY):
        raise ValueError("model already has TPD. Use one TPD Apply or one TPD Guider for each sampler, not both.")
    patched = model.clone()
    if settings.why_idle(counterfactual.plan):
        getLogger("tpd").info(settings.describe(counterfactual.plan))
    else:
        patched.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, KEY, partial(sample_with_tpd, counterfactual, settings))
    return patched
