"""Finds the trace of the run that made a latent.

The sampler between TPD's node and TPDTrace is not ours, may be one of several, and may be skipped by
ComfyUI's cache. So a run is known by the latent that it gave.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from comfy_execution.utils import get_executing_context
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

    plan: Plan | None
    """None from the TPD node, whose plan is made at the sampler."""
    settings: Settings
    trace: Trace | None = None


class _Run(NamedTuple):
    handle: TraceHandle
    plan: Plan
    shape: torch.Size
    signature: Tensor
    trace: Trace
    sampler_node: object
    """The execution of the node that made this run from noise. None for a later stage, or outside a server."""


_runs: deque[_Run] = deque(maxlen=REMEMBERED_RUNS)


def require_first_clip(handle: TraceHandle, plan: Plan) -> None:
    """Call before a run from noise. A tile of a longer clip looks like a whole clip, until its node starts another."""
    node = get_executing_context()
    if node and any((run.sampler_node, run.handle, run.plan) == (node, handle, plan) for run in _runs):
        raise ValueError(
            "This sampler starts from noise more than once, as for the tiles of a long clip, so TPD would push the "
            "event into each part; use context windows for a long clip, and a sampler node for each separate clip."
        )


def remember(handle: TraceHandle, plan: Plan, given: Tensor, made: Tensor, trace: Trace, from_noise: bool) -> None:
    """`given` and `made` are the video latents before and after the run. A later stage takes on the earlier's trace."""
    trace.steps = {progress: None if push is None else push.cpu() for progress, push in trace.steps.items()}
    if not from_noise and (earlier := _run_that_made(handle, given)):
        trace = earlier.trace.followed_by(trace)
    node = get_executing_context() if from_noise else None
    _runs.appendleft(_Run(handle, plan, made.shape, _signature(made), trace, node))


def find(handle: TraceHandle | None, latent: dict[str, Any] | None) -> tuple[Trace, Plan | None]:
    if handle is None:
        return Trace(outcome="No trace comes in: its TPD node is bypassed, or not connected."), None
    plan, settings = handle.plan, handle.settings
    if handle.trace:
        return handle.trace, plan
    if settings.why_idle(plan):
        return Trace(outcome=settings.describe(plan)), plan
    if latent is None:
        raise ValueError("latent is not connected; connect the output of the sampler that uses this TPD node.")
    samples = latent["samples"]
    video = max(samples.unbind(), key=lambda stream: stream.ndim) if samples.is_nested else samples
    if run := _run_that_made(handle, video):
        return run.trace, run.plan
    outcome = (
        "This TPD node did not make this latent, or not its last stage. Check that each stage of the sampler "
        "has TPD, and that latent comes straight from that sampler."
    )
    return Trace(outcome=outcome), plan


def _run_that_made(handle: TraceHandle, video: Tensor) -> _Run | None:
    signature = _signature(video)
    runs = [run for run in _runs if (run.handle, run.shape) == (handle, video.shape)]
    nearest = min(runs, key=lambda run: float((run.signature - signature).norm()), default=None)
    return nearest if nearest and (nearest.signature - signature).norm() <= ROUNDING * signature.norm() else None


def _signature(video: Tensor) -> Tensor:
    return video.flatten()[torch.arange(SIGNATURE_LENGTH) * _STRIDE % video.numel()].float().nan_to_num().cpu()
