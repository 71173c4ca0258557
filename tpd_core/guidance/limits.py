"""How far along each event's direction each frame's update must lie."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..plan.model import Event
from .settings import Settings

_OPEN = 30  # past e to this power, a ceiling is out of any update's reach


class Limits(NamedTuple):
    floor: Tensor
    """lambda, which is negative where an event is held back: [F, K], or [B, F, K]."""
    room: Tensor
    """From the floor up to the ceiling, in lengths of the CFG update: [F, K]. Infinite with no hold."""
    applies: Tensor
    """False for an event that is no weaker than the scene: [F, K]."""


def limits_at(
    progress: float,
    frames: Tensor,
    rho_early: float,
    events: Sequence[Event],
    alpha0: float | Tensor,
    settings: Settings,
) -> Limits:
    """`frames` counts from 0 to F - 1 on the predictions' device."""
    step_factor = 1.0 if settings.method == "no_step" else (1 - progress) ** settings.q
    shapes, rooms = zip(*(_over_frames(frames, event.gamma, settings) for event in events), strict=True)
    rho_factors = torch.stack([torch.full_like(frames, settings.rho_factor(rho_early, e.rho)) for e in events], -1)
    floor = settings.strength * step_factor * alpha0 * rho_factors * torch.stack(shapes, -1)
    return Limits(floor, torch.stack(rooms, -1), rho_factors > 0)


def _over_frames(frames: Tensor, gamma: float, settings: Settings) -> tuple[Tensor, Tensor]:
    """The frame factor, and the room above it. With no hold they are sigmoid(beta * (i / F - gamma)) and infinity.

    A hold lowers the factor below zero before the onset, and closes the room there, so that the ceiling mirrors
    the later floor. It also moves the turning point to just before the frame at gamma, the first that is to show the
    event.
    """
    hold, unbounded = settings.applied_hold, torch.full_like(frames, torch.inf)
    if len(frames) == 1 or settings.method == "no_frame":
        return torch.ones_like(frames), unbounded
    lateness = settings.beta * (1 + hold) * ((frames + hold / 2) / (len(frames) - hold) - gamma)
    share = lateness.sigmoid()
    return share - hold * (1 - share), lateness.clamp(max=_OPEN).exp() / hold if hold else unbounded
