"""The second test model: its rule on true clips, and the default on a few of its own."""

import sys
from importlib import import_module

import pytest
import torch
from comfy_install import PACK

from tpd_core import Settings


@pytest.fixture(scope="module")
def ground():
    sys.path.append(str(PACK / "benchmarks"))
    try:
        import_module("proving_ground.trial")
        yield sys.modules["proving_ground"]
    finally:
        sys.path.pop()


def true_clips(world, stories, onsets):
    torch.manual_seed(1)
    captions = torch.tensor([(scene, *story, world.NONE)[:3] for scene in world.HARD_SCENES for story in stories] * 3)
    starts = torch.full((len(captions), 7), world.NEVER)
    for place, onset in enumerate(onsets):
        starts.scatter_(1, captions[:, 1 + place, None], onset)
    return world.draw(captions[:, 0], captions[:, 1:], starts[:, :6]), captions


def test_the_rules_tolerances_are_those_of_the_recorded_figures(ground):
    expected = {"palette": 0.2136, "drift": 0.0758, "size": 1.726, "shape": 1.216, "tower": 0.4956, "burn": 0.02}
    assert ground.rule.limits() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("onsets", [[2], [6], [3, 6]])
def test_true_clips_are_good_and_on_time_and_others_are_not(ground, onsets):
    stories = ground.trial.ONE_EVENT if len(onsets) == 1 else ground.trial.TWO_EVENTS
    clips, captions = true_clips(ground.world, stories, onsets)
    trial = ground.trial.judge_clips(clips, captions, onsets)
    assert (trial.good & trial.on_time).float().mean() > 0.75
    assert ground.trial.judge_clips(clips, captions, [4] * len(onsets)).on_time.float().mean() < 0.15
    assert not ground.trial.judge_clips(clips[:, :, :1].expand_as(clips), captions, onsets).happens.any()
    assert not ground.trial.judge_clips(clips + 0.4, captions, onsets).intact.any()


def test_the_default_brings_events_and_keeps_the_picture_on_seeds_used_nowhere_else(ground):
    model, regime = ground.model.load_model(), ground.sampling.REGIMES["distilled"]
    plain, default = (
        ground.trial.run_trial(model, regime, settings, ground.world.HARD_SCENES, [4], 48, seed=500_000)
        for settings in (Settings(method="cfg"), Settings())
    )
    assert default.good.sum() >= max(24, 2 * plain.good.sum()) and default.intact.sum() >= 40
    assert default.on_time.sum() >= 0.7 * default.happens.sum()
