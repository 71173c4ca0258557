"""Finds the trace of the run that made a latent.

The sampler between TPD's node and TPDTrace is not ours, may be one of several, and may be skipped by
ComfyUI's cache. So a run is known by the latent that it gave.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...tpd_core import Plan, Settings
from ...tpd_core.guidance.trace import Trace

REMEMBERED_RUNS = 1024
SIGNATURE_LENGTH = 1024
ROUNDING = 2e-3  # the host may hand a latent on in float16
_STRIDE = 2_147_483_647  # a prime, so that the samples fall on no row or frame more than on another


@dataclass(frozen=True)
class TraceHandle:
    """The trace socket's value. A node that does its own sampling puts the trace in."""

    plan: Plan
    settings: Settings
    trace: Trace | None = None


class _Run(NamedTuple):
    handle: TraceHandle
    shape: torch.Size
    signature: Tensor
    trace: Trace


_runs: deque[_Run] = deque(maxlen=REMEMBERED_RUNS)


def _signature(video: Tensor) -> Tensor:
    return video.flatten()[torch.arange(SIGNATURE_LENGTH) * _STRIDE % video.numel()].float().nan_to_num().cpu()


def remember(handle: TraceHandle, video: Tensor, trace: Trace) -> None:
    trace.steps = {progress: None if push is None else push.cpu() for progress, push in trace.steps.items()}
    _runs.appendleft(_Run(handle, video.shape, _signature(video), trace))


def find(handle: TraceHandle, latent: dict[str, Any] | None) -> Trace:
    if handle.trace:
        return handle.trace
    if handle.settings.why_idle(handle.plan):
        return Trace(outcome=handle.settings.describe(handle.plan))
    if latent is None:
        raise ValueError("latent is not connected. Connect the output of the sampler that uses this TPD node.")
    samples = latent["samples"]
    video = max(samples.unbind(), key=lambda stream: stream.ndim) if samples.is_nested else samples
    signature = _signature(video)
    runs = [run for run in _runs if (run.handle, run.shape) == (handle, video.shape)]
    nearest = min(runs, key=lambda run: float((run.signature - signature).norm()), default=None)
    if nearest and (nearest.signature - signature).norm() <= ROUNDING * signature.norm():
        return nearest.trace
    return Trace(
        outcome="This TPD node did not make this latent. Check that the sampler takes the node's model or guider, "
        "and that latent comes straight from that sampler."
    )
