"""Judges a clip from its pixels. Each tolerance but the burn is 1.1 times the 99.5% point of true clips."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from . import world

TRUE_CLIPS = 3000
BURN_LIMIT = 0.02
BALL_AREA, BIRD_AREA, TOWER_AREA = 180, 66, 130


class Verdicts(NamedTuple):
    """One value for each clip."""

    happens: Tensor
    intact: Tensor
    onset: Tensor


class Blob(NamedTuple):
    """The pixels of one colour in each frame: [B, F]."""

    area: Tensor
    row: Tensor
    spread: Tensor
    """1 for a disc."""


def judge(clips: Tensor, scene: Tensor, event: Tensor) -> Verdicts:
    amount, signs = measure(clips, scene, event)
    happens = (amount[:, -1] >= 0.5) & (amount[:, :2] < 0.5).all(1)
    damaged = torch.stack([signs[name] > limit for name, limit in limits().items()]).any(0)
    return Verdicts(happens, ~damaged, (amount < 0.4).sum(1))


@cache
def limits() -> dict[str, float]:
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        scene, event = (torch.randint(len(kinds), (TRUE_CLIPS,)) for kinds in (world.HARD_SCENES, world.EVENTS))
        onset = torch.randint(world.ONSETS.start, world.ONSETS.stop, (TRUE_CLIPS, 1))
        onsets = torch.full((TRUE_CLIPS, len(world.EVENTS)), world.NEVER).scatter(1, event[:, None], onset)
        clips = world.draw(scene, torch.stack([event, torch.full_like(event, world.NONE)], 1), onsets)
    _, signs = measure(clips, scene, event)
    return {name: 1.1 * float(values.quantile(0.995)) for name, values in signs.items()} | {"burn": BURN_LIMIT}


def measure(clips: Tensor, scene: Tensor, event: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """How far each frame has the event [B, F], where 1 is all of it, and the signs of damage, each [B]."""

    def for_own_event(*values: Tensor) -> Tensor:
        return torch.stack(values, 1)[torch.arange(len(clips)), event]

    shown = clips.clamp(0, 1)
    bands = (shown[..., : 12 // world.PIXEL, :], shown[..., 56 // world.PIXEL :, :])
    tones = torch.stack([band.flatten(3).median(3).values for band in bands], -1)  # [B, 3, F, sky and ground]
    opening = tones[:, :, :1]
    changes = [change(opening) - opening for change in (world.night, world.fog)]
    shares = [((tones - opening) * change).sum((1, 3)) / change.square().sum((1, 3)) for change in changes]
    explained = [change * share.clamp(0, 1)[:, None, :, None] for change, share in zip(changes, shares, strict=True)]
    ball, bird, tower = (_find_blob(shown, colour) for colour in (world.RED, world.YELLOW, world.MAGENTA))
    vanished = 1 - tower.area / tower.area[:, :1].clamp(min=1)
    risen = (tower.row[:, :1] - tower.row) / 9 * (tower.area > 40)

    steady, zero = torch.zeros_like(tones), torch.zeros_like(ball.area)
    amount = for_own_event(ball.area / BALL_AREA, bird.area / BIRD_AREA, *shares, vanished, risen)
    expected = for_own_event(steady, steady, *explained, steady, steady)
    size = for_own_event(ball.area / BALL_AREA, bird.area / BIRD_AREA, zero, zero, zero, tower.area / TOWER_AREA)
    spread = for_own_event(ball.spread, bird.spread, zero, zero, zero, tower.spread / 1.25)
    palette = clips.new_tensor(world.PALETTES)[scene].mT[:, :, None]
    return amount, {
        "palette": (opening - palette).abs().amax((1, 2, 3)),  # the clip does not open in the scene's colours
        "drift": (tones - opening - expected).abs().amax((1, 2, 3)),  # a change that the event does not explain
        "size": size.amax(1),  # too big, or doubled
        "shape": spread[:, -1],  # smeared, or in pieces
        "tower": (tower.area[:, 0].clamp(min=1) / TOWER_AREA).log().abs(),  # it must stand in the first frame
        "burn": (clips - shown).abs().gt(0.08).float().mean((1, 3, 4)).amax(1),  # outside the range of any picture
    }


def _find_blob(clips: Tensor, colour: Sequence[float]) -> Blob:
    matches = (clips - clips.new_tensor(colour).view(3, 1, 1, 1)).square().sum(1) < 0.3**2
    cover = world.PIXEL**2 * matches.float()
    area = cover.sum((2, 3))

    def mean(values: Tensor) -> Tensor:
        return (cover * values).sum((2, 3)) / area.clamp(min=1)

    columns = world.PIXEL * torch.arange(world.SIZE).float()
    rows = columns[:, None]
    variance = mean(rows**2) - mean(rows) ** 2 + mean(columns**2) - mean(columns) ** 2
    return Blob(area, mean(rows), variance / (area.clamp(min=1) / 6.283))
