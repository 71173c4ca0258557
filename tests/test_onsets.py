"""Saying when: in the prompt, by hand, in files and by the LLM."""

import json
import random

import numpy as np
import pytest
from PIL import ImageColor

from tpd_core import decompose
from tpd_core.cli import main
from tpd_core.pictures.canvas import MARGIN, event_colour
from tpd_core.pictures.timeline import SPAN, draw_timeline
from tpd_core.plan.replies import read_triples

TWO = "a bay | a storm | hail"
CLIP = {"frames": 81, "fps": 16}


def onsets(plan):
    return [event.gamma for event in plan.events]


@pytest.mark.parametrize(
    "typed",
    [
        "0.2, 0.6",
        "0.2,0.6",
        ".2 .6",
        "2.0E-01, 0.6e+00",
        "20%; 60 %",
        "1/5 | 3/5",
        "1s,3s",
        "1 s 3 seconds",
        "0:01, 0:03",
        "frame 16, Frame 48",
        "f16 f48",
        "16f\r\n48 frames\n",
        "[0.2, 0.6]",
        "1s, auto",
        "0.2\u00a060%,",
        [0.2, "3s"],
        (0.2, None),
    ],
)
def test_ways_to_write_the_same_onsets(typed):
    plan = decompose(TWO, onsets=typed, **CLIP)
    assert onsets(plan) == pytest.approx([0.2, 0.6]) and plan.sources.gamma == "hand"


@pytest.mark.parametrize(
    "prompt",
    [
        "a bay [20%] a storm [60%] hail",
        "a bay [0.2] a storm [.6]: hail",
        "[0%] a bay [frame 16] a storm [3s] hail",
        "[0-20%] a bay [20%-60%] a storm [60–100%] hail",
        "[frames 0-16] a bay [frames 16-48] a storm [f48] hail",
        "a bay | [1s] a storm | [3s] hail",
    ],
)
def test_onsets_in_the_prompt(prompt):
    plan = decompose(prompt, **CLIP)
    assert (plan.prompt, onsets(plan)) == ("a bay, a storm, hail", pytest.approx([0.2, 0.6]))


@pytest.mark.parametrize(
    "prompt", ["a sign [2] on a wall", "a [cat:dog:0.4] sits", "part [1/4]", "lens [1.8]", "lens [f2.8]", "50% off"]
)
def test_other_brackets_are_text(prompt):
    plan = decompose(prompt)
    assert (plan.prompt, plan.events) == (prompt, ())


def test_blank_is_automatic_and_hand_set_onsets_win():
    assert decompose(TWO, onsets=" auto, auto") == decompose(TWO, onsets="") == decompose(TWO)
    assert onsets(decompose(f"{TWO} | snow", onsets="auto, 0.8, auto")) == pytest.approx([0.4, 0.8, 0.9])
    assert onsets(decompose("[0s-1s] a bay [1s-2s] a storm [2s-4s] hail", onsets="auto, 3s")) == [0.25, 0.75]


def test_any_onsets_come_back_in_order_and_as_given():
    rng = random.Random(0)
    for _ in range(200):
        frames = sorted(rng.randrange(81) for _ in range(rng.randint(1, 6)))
        typed = [rng.choice([f"frame {n}", f"{n / 16}s", f"{n / 80}", f"{n * 1.25}%", "auto"]) for n in frames]
        found = onsets(decompose("a bay" + " | hail" * len(frames), onsets=", ".join(typed), **CLIP))
        assert found == sorted(found)
        assert all(
            text == "auto" or x == pytest.approx(n / 80) for text, x, n in zip(typed, found, frames, strict=True)
        )


@pytest.mark.parametrize(
    ("prompt", "given", "message"),
    [
        (TWO, {"onsets": "0.5"}, "onsets has 1 value, but the prompt splits into 2 events"),
        ("a bay", {"onsets": "0.5"}, "splits into 0 events"),
        (TWO, {"onsets": "0.6, 0.2"}, "Event 2 would start at 20% of the clip, before event 1 at 60%"),
        (TWO, {"onsets": "0,2 0,6"}, "write a decimal point"),
        (TWO, {"onsets": "2, 4"}, "onsets has '2'; give a share"),
        (TWO, {"onsets": "-0.1, nan"}, "onsets has '-0.1'"),
        (TWO, {"onsets": "1s, 2s", "frames": 81}, "set fps,"),
        ("a jetty [1s] a heron lands", {}, "set frames and fps"),
        ("[0s] a jetty [3s] a heron lands", {"fps": 16}, "set frames,"),
        (TWO, {"onsets": "f1, f2"}, "frame 1 needs the clip's length"),
        (TWO, {"onsets": "1s, 6s", **CLIP}, "6 s is past the clip's end, at 5 s"),
        (TWO, {"onsets": "0.1, 0.2", "gamma": 0.1}, "leave one of them blank"),
        (TWO, {"onsets": " " * 50_001}, "50,001 characters"),
        (TWO, {"rho_late": "0.1 0.2 0.3"}, "rho_late has 3 values"),
        (TWO, {"fps": 0}, "fps is 0"),
        ("a bay [60%] a storm [20%] hail", {}, "in the order of the events"),
        ("a bay where a storm comes [60%]", {}, "put each onset before its event"),
        ("a bay [120%] a storm", {}, "past the clip's end"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_mistakes_are_named(prompt, given, message):
    with pytest.raises(ValueError, match=message):
        decompose(prompt, **given)


def test_files_and_the_command_line(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(f"prompt;Onsets;rho_late;frames;fps\n{TWO};1s, 3s;0.1 | auto;81;16\n")
    (tmp_path / "a.jsonl").write_text(
        json.dumps({"prompt": TWO, "onsets": [0.2, 0.6], "rho_late": [0.1, None], "fps": "?"})
    )
    by_hand = [TWO, "--onsets", "1s, f48", "--rho-late", "0.1, auto", "--frames", "81", "--fps", "16"]
    for arguments in (["--file", str(tmp_path / "a.csv")], ["--file", str(tmp_path / "a.jsonl")], by_hand):
        assert main(["decompose", *arguments, "--json"]) == 0
        (plan,) = np.ravel(json.loads(capsys.readouterr().out))
        assert [(event["gamma"], event["rho"]) for event in plan["events"]] == [(0.2, 0.1), (0.6, 0.3)]


@pytest.mark.parametrize("typed", ["0.4", "40%", "40 %", "2/5", "0,4", " 0,4 ", "4e-1", "40,0%"])
def test_a_share_is_read_alike_wherever_it_is_typed(typed, tmp_path, capsys):
    def numbers(*arguments):
        assert main(["decompose", *arguments, "--json"]) == 0
        (plan,) = np.ravel(json.loads(capsys.readouterr().out))
        return [plan["events"][0]["gamma"], plan["rho_early"], plan["events"][0]["rho"]]

    for onset in ("gamma", "onsets"):
        plan = decompose("a bay | hail", rho_early=typed, rho_late=typed, **{onset: typed})
        assert [plan.gamma, plan.rho_early, plan.rho_late] == [0.4] * 3
        assert numbers("a bay | hail", f"--{onset}", typed, "--rho-early", typed, "--rho-late", typed) == [0.4] * 3
        (tmp_path / "a.csv").write_text(f"prompt;{onset};rho_early;rho_late\na bay | hail" + f";{typed}" * 3)
        assert numbers("--file", str(tmp_path / "a.csv")) == [0.4] * 3


def test_a_plan_knows_the_length_that_its_onsets_were_measured_against():
    timed = decompose(TWO, onsets="1s, 60%", **CLIP)
    timed.require_frames(81, rounding=4)
    timed.require_frames(78, rounding=4)
    with pytest.raises(ValueError, match="against 81 frames, but this clip has 33; set frames to 33"):
        timed.require_frames(33, rounding=4)
    assert decompose(TWO, onsets="20%, 60%", **CLIP).frames is None


def test_the_llm_gives_each_event_its_numbers_in_one_query(llm):
    llm.script = ["0.2\t0.9\t0.4\n0.7\t0.9\t0.1"]
    plan = decompose(TWO, llm="local")
    assert [(event.gamma, event.rho) for event in plan.events] == [(0.2, 0.4), (0.7, 0.1)] and plan.rho_early == 0.9
    assert [request["messages"][1]["content"] for request in llm.requests] == [f"{plan.prompt}\na bay\na storm\nhail"]
    assert onsets(decompose(TWO, llm="local", onsets="0.8, auto")) == [0.8, 0.9]


def test_onsets_may_be_for_events_that_only_the_llm_finds(llm, tmp_path, capsys):
    llm.script = ['{"events": ["reddening", "falling"]}', "0.2 0.9 0.4\n0.7 0.9 0.1"]
    (tmp_path / "a.jsonl").write_text('{"prompt": "a leaf reddening, falling", "onsets": "0.1, 0.9"}')
    assert main(["decompose", "--file", str(tmp_path / "a.jsonl"), "--llm", "local", "--json"]) == 0
    assert [event["gamma"] for event in json.loads(capsys.readouterr().out)[0]["events"]] == [0.1, 0.9]


@pytest.mark.parametrize(
    "reply",
    [
        "gamma\trho_early\trho_late\n0.2\t0.9\t0.4\n\n0.7\t0.9\t0.1",
        "1. 0.2, 0.9, 0.4\n2. 0.7, 0.9, 0.1",
        "**Event 1:** 0.2 0.9 0.4\n**Event 2:** 0.7 0.9 0.1",
        "```\n[[0.2, 0.9, 0.4], [0.7, 0.9, 0.1]]\n```",
        json.dumps(
            [{"gamma": 0.2, "rho_early": 0.9, "rho_late": 0.4}, {"gamma": 0.7, "rho_early": 0.9, "rho_late": 0.1}],
            indent=1,
        ),
    ],
)
def test_replies_for_several_events(reply):
    assert read_triples(reply, 2) == [(0.2, 0.9, 0.4), (0.7, 0.9, 0.1)]
    assert read_triples(reply, 3) is None and read_triples(reply.replace("0.7", "0.1"), 2) is None


def test_the_timeline_starts_each_bar_at_its_onset():
    picture = np.asarray(draw_timeline(decompose(TWO, onsets="0.25, 0.8")))
    for index, onset in enumerate((0.25, 0.8)):
        bar = np.flatnonzero((picture == ImageColor.getrgb(event_colour(index))).all(2).sum(0) >= 3)
        assert (bar[0] - MARGIN) / SPAN == pytest.approx(onset, abs=0.01)
