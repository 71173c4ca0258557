import json
from statistics import median

import pytest
import torch
from PIL import Image

from tpd_core import Settings, decompose
from tpd_core.cli import main
from tpd_core.evaluation import read_frames
from tpd_core.miniature import world
from tpd_core.miniature.pipeline import load_pipeline
from tpd_core.miniature.rule import Verdict, judge, score_miniature
from tpd_core.miniature.train import train
from tpd_core.miniature.trial import run_trial
from tpd_core.miniature.vocabulary import EVENTS, QUIET_SCENES, SCENES, Caption, read_caption
from tpd_core.miniature.weights import WEIGHTS, load_weights
from tpd_core.video import save_mp4

LAKE_BALL = f"{SCENES[0]} where {EVENTS[0]}"
_, CODEC = load_weights()


def as_sampled(clip):
    return CODEC.decode(CODEC.encode_key_frames(clip[None]))[0].movedim(0, -1)


@pytest.mark.parametrize("scene", range(len(SCENES)))
@pytest.mark.parametrize("event", range(len(EVENTS)))
def test_the_rule_reads_drawn_clips(scene, event):
    prompt = f"{SCENES[scene]} where {EVENTS[event]}"
    for onset in world.ONSETS:
        clip = world.draw_clip(scene, {event: onset}, world.SHIFTS[onset % 3])
        assert judge(as_sampled(clip), prompt) == Verdict((onset,), True, True)
    others = {other: 3 for other in range(len(EVENTS)) if other != event}
    assert judge(as_sampled(world.draw_clip(scene, others)), prompt).onsets == (None,)


def test_the_rule_fails_each_way_of_going_wrong():
    good, bare = world.draw_clip(0, {0: 4}), world.draw_clip(0, {})
    flooded, noisy = good.clone(), good.clone()
    flooded[:, 6:, 32:] = torch.tensor(world.EVENT_COLOURS[0]).view(3, 1, 1, 1) / 255
    noisy[:, 3, :24] = 0
    spoiled = {
        "events_happen": [bare, torch.cat([good[:, :7], bare[:, 7:]], 1)],
        "clean_opening": [world.draw_clip(0, {0: 1})],
        "scene_survives": [torch.cat([good[:, :6], world.draw_clip(2, {0: 4})[:, 6:]], 1), flooded, noisy],
    }
    for quality, clips in spoiled.items():
        for clip in clips:
            verdict = judge(as_sampled(clip), LAKE_BALL)
            assert not verdict.success and [name for name in spoiled if not getattr(verdict, name)] == [quality]


@pytest.mark.parametrize("scene", range(len(SCENES)))
@pytest.mark.parametrize("event", range(len(EVENTS)))
def test_the_rule_fails_a_smeared_doubled_or_burnt_event(scene, event):
    good, bare = world.draw_clip(scene, {event: 4}), world.draw_clip(scene, {})
    colour = torch.tensor(world.EVENT_COLOURS[event]).view(3, 1, 1) / 255
    inward = -1 if event == 2 else 1

    def with_copies(shifts, opacity):
        clip = good.clone()
        for shift in shifts:
            clip[:, 6].lerp_(colour, opacity * world.event_mask(event, 2).roll(inward * shift, -1))
        return clip

    burnt = good.clone()
    burnt[:, 6, 24:40, 24:40] = 0.0 if bare[:, 6, 24:40, 24:40].mean() > 0.5 else 1.0
    spoiled = {
        "smeared": with_copies([3, 6], 1),
        "with a ghost": with_copies([16], 0.5),
        "doubled": with_copies([20], 1),
        "burnt": burnt,
        "too bright": (good + 0.15).clamp(max=1),
    }
    for name, clip in spoiled.items():
        verdict = judge(as_sampled(clip), f"{SCENES[scene]} where {EVENTS[event]}")
        assert verdict.events_happen and not verdict.scene_survives, name


@pytest.mark.parametrize("scene", range(len(SCENES)))
def test_a_true_clip_still_passes_as_an_mp4(scene, tmp_path):
    event = scene % len(EVENTS)
    save_mp4(as_sampled(world.draw_clip(scene, {event: 4})), 12, tmp_path / "clip.mp4")
    plan = decompose(f"{SCENES[scene]} where {EVENTS[event]}")
    assert score_miniature(read_frames(tmp_path / "clip.mp4"), plan).values["success"] == 1


def test_two_events_must_come_in_order():
    clip = as_sampled(world.draw_clip(0, {0: 2, 1: 5}))
    assert judge(clip, f"{LAKE_BALL}, then {EVENTS[1]}").success
    assert not judge(clip, f"{SCENES[0]} where {EVENTS[1]}, then {EVENTS[0]}").success


def test_the_vocabulary():
    assert read_caption("A quiet lake.  Then a pink balloon floats up, and a red ball rolls in!") == Caption(0, (2, 0))
    for prompt in (
        "a quiet lake where a whale jumps",
        EVENTS[0],
        f"{LAKE_BALL}, cinematic",
        f"{LAKE_BALL} {EVENTS[0]}",
    ):
        with pytest.raises(ValueError, match=r"does not know.*a busy harbour.*a pink balloon floats up"):
            read_caption(prompt)


def test_training_is_seeded_and_its_file_is_small(tmp_path):
    for name in "ab":
        train(tmp_path / name, steps=2, seed=0)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (tmp_path / "a").stat().st_size == WEIGHTS.stat().st_size < 5_000_000


def test_the_default_doubles_cfgs_success_on_seeds_used_nowhere_else():
    pipe = load_pipeline()
    cfg, tpd = (run_trial(pipe, settings, 96, seed=500_000) for settings in (Settings(method="cfg"), Settings()))
    assert 0.1 <= cfg.rate("success") <= 0.35
    assert tpd.rate("success") >= max(0.5, 2 * cfg.rate("success"))
    assert (cfg.passes, tpd.passes) == (40, 44)


def test_the_default_also_serves_at_cfg_1():
    pipe = load_pipeline()
    plain, tpd = (run_trial(pipe, s, 96, seed=500_000, steps=4, cfg=1) for s in (Settings(method="cfg"), Settings()))
    assert tpd.rate("success") >= max(0.3, 3 * plain.rate("success")) and tpd.passes == 6


def test_two_events_come_in_order_and_on_time():
    prompts = [f"{scene} where {EVENTS[0]}, then {EVENTS[1]}" for scene in QUIET_SCENES]
    plans = [decompose(prompt, onsets="frame 8, frame 20", frames=29) for prompt in prompts]
    trial = run_trial(load_pipeline(), Settings(), 48, seed=500_000, plans=plans)
    assert trial.rate("events_happen") >= 0.5 and trial.passes == 48
    assert [
        median(onsets) for onsets in zip(*(v.onsets for v in trial.verdicts if v.success), strict=True)
    ] == pytest.approx([2, 5], abs=1)


def test_the_demo(tmp_path, capsys):
    assert main(["demo", "--clips", "2", "--json", "--output", str(tmp_path / "demo.gif")]) == 0
    table = json.loads(capsys.readouterr().out)
    assert {name: row["passes"] for name, row in table.items()} == {"cfg": 40, "paper": 60, "standard": 44, "fast": 27}
    assert Image.open(tmp_path / "demo.gif").n_frames > 8
