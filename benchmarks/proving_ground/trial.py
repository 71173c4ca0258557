"""Measures one method in one regime."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import torch
from torch import Tensor

from tpd_core import Event, Plan, Settings

from . import world
from .model import Model
from .rule import judge
from .sampling import Regime, sample

ONE_EVENT = [(event,) for event in range(len(world.EVENTS))]
# Night and fog would hide the other event's colour from the rule, and the one tower cannot do two things.
TWO_EVENTS = [
    pair
    for pair in permutations((world.BALL, world.BIRD, world.VANISHES, world.LIFTS_OFF), 2)
    if set(pair) != {world.VANISHES, world.LIFTS_OFF}
]
MIDDLE = world.FRAMES // 2


@dataclass(frozen=True)
class Trial:
    """Each has one entry for each clip."""

    clips: Tensor
    happens: Tensor
    """Every event comes, and in order."""
    intact: Tensor
    on_time: Tensor
    """It happens, and every event starts within one frame of its onset."""

    @property
    def good(self) -> Tensor:
        return self.happens & self.intact


def judge_clips(clips: Tensor, captions: Tensor, onsets: Sequence[int]) -> Trial:
    verdicts = [judge(clips, captions[:, 0], captions[:, 1 + place]) for place in range(len(onsets))]
    happen, intact, found = (torch.stack(values, 1) for values in zip(*verdicts, strict=True))
    happens = happen.all(1) & (found.diff() > 0).all(1)
    return Trial(clips, happens, intact.all(1), happens & ((found - torch.tensor(onsets)).abs() <= 1).all(1))


def run_trial(
    model: Model,
    regime: Regime,
    settings: Settings,
    scenes: Sequence[int],
    onsets: Sequence[int],
    count: int,
    seed: int,
) -> Trial:
    """One event or two, due at the frames `onsets`. Each batch has every story once, on the next of the scenes."""
    stories = ONE_EVENT if len(onsets) == 1 else TWO_EVENTS
    events = tuple(Event("an event", onset / (world.FRAMES - 1), rho=0.3) for onset in onsets)
    plan = Plan("a scene and its events", "a scene", 0.7, events)
    rows = [(scenes[i // len(stories) % len(scenes)], *stories[i % len(stories)], world.NONE)[:3] for i in range(count)]
    captions = torch.tensor(rows)
    batches = enumerate(captions.split(len(stories)))
    clips = torch.cat([sample(model, regime, plan, settings, batch, seed + number) for number, batch in batches])
    return judge_clips(clips, captions, onsets)
