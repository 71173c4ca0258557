"""Prompts as people write them: marks, timelines, shots, speech and changes of state."""

import json
import random

import pytest

from tpd_core import counterfactual_prompts, decompose
from tpd_core.plan.onsets import ClipLength
from tpd_core.plan.timeline import read_timeline

FIVE_SECONDS = {"frames": 81, "fps": 16}


def parts(plan):
    return plan.early, [event.text for event in plan.events], pytest.approx([e.gamma for e in plan.events], abs=0.005)


@pytest.mark.parametrize(
    ("prompt", "encoded", "scene", "events", "onsets"),
    [
        ("a bay | a storm, cinematic", "a bay, a storm, cinematic", "a bay, cinematic", ["a storm"], [0.5]),
        (
            "ein See | es regnet, Blitze zucken",
            "ein See, es regnet, Blitze zucken",
            "ein See",
            ["es regnet, Blitze zucken"],
            [0.5],
        ),
        ("平静的海湾｜暴风雨来临", "平静的海湾，暴风雨来临", "平静的海湾", ["暴风雨来临"], [0.5]),
        ("a {red|blue} kite | it falls |", "a {red|blue} kite, it falls", "a {red|blue} kite", ["it falls"], [0.5]),
        (
            'a sign reads "a | b" | it falls',
            'a sign reads "a | b", it falls',
            'a sign reads "a | b"',
            ["it falls"],
            [0.5],
        ),
        (
            "A mouse rests | Cut to a close-up of the wheel",
            "A mouse rests. Cut to a close-up of the wheel",
            "A mouse rests",
            ["Cut to a close-up of the wheel"],
            [0.5],
        ),
        (
            "A man juggles [30%] slow zoom in [70%] he drops a ball",
            "A man juggles, slow zoom in, he drops a ball",
            "A man juggles",
            ["slow zoom in", "he drops a ball"],
            [0.3, 0.7],
        ),
        ("a bay | No wind", "a bay. No wind", "a bay", ["No wind"], [0.5]),
        ("| old man takes off his hat", "old man takes off his hat", "", ["old man takes off his hat"], [0.5]),
        ("[2s] he takes off his hat, 35mm", "he takes off his hat, 35mm", "35mm", ["he takes off his hat"], [0.4]),
        (
            "an empty jetty [1s] a heron lands on it",
            "an empty jetty, a heron lands on it",
            "an empty jetty",
            ["a heron lands on it"],
            [0.2],
        ),
        (
            "a quiet lake where [40%] a red ball rolls in",
            "a quiet lake where a red ball rolls in",
            "a quiet lake",
            ["a red ball rolls in"],
            [0.4],
        ),
        ("a cat sits and then | it jumps", "a cat sits and then it jumps", "a cat sits", ["it jumps"], [0.5]),
        ("noir [0%] a bay [frame 20] hail", "noir, a bay, hail", "noir, a bay", ["hail"], [0.25]),
        (
            "a calm bay [0-20] | a heron lands [20-70] | rain falls [70-100]",
            "a calm bay, a heron lands, rain falls",
            "a calm bay",
            ["a heron lands", "rain falls"],
            [0.2, 0.7],
        ),
        (
            "a bay | a storm hits. The camera pans left.",
            "a bay, a storm hits. The camera pans left.",
            "a bay. The camera pans left.",
            ["a storm hits"],
            [0.5],
        ),
        (
            "[0s-1s] a bay | gulls come [3s-5s] hail",
            "[0s-1s] a bay, gulls come [3s-5s] hail",
            "[0s-1s] a bay",
            ["gulls come", "hail"],
            [0.3, 0.6],
        ),
    ],
)
def test_our_marks_are_taken_out_and_never_overruled(prompt, encoded, scene, events, onsets):
    plan = decompose(prompt, **FIVE_SECONDS)
    assert plan.prompt == encoded and parts(plan) == (scene, events, onsets)


@pytest.mark.parametrize(
    ("prompt", "scene", "events", "onsets"),
    [
        ("[0s-2s] a bay [2s-4s] a storm [4s-5s] hail", "[0s-2s] a bay", ["a storm", "hail"], [0.4, 0.8]),
        ("a bay [1s-4s] a storm", "a bay", ["a storm"], [0.2]),
        ("0-1.5s: a bay\n1.5-5s: a storm, slow pan", "0-1.5s: a bay, slow pan", ["a storm"], [0.3]),
        (
            "Noir.\r\n0:00–0:03 A man waits.\r\n0:03–0:04 Close-up of a cat entering.",
            "Noir.\r\n0:00–0:03 A man waits",
            ["Close-up of a cat entering"],
            [0.6],
        ),
        ("- **0-2 seconds:** a bay\n- **2-5 seconds:** hail", "- **0-2 seconds:** a bay", ["hail"], [0.4]),
        (
            "From 0s to 2s, a bay lies calm. From 2s to 5s, hail falls.",
            "From 0s to 2s, a bay lies calm",
            ["hail falls"],
            [0.4],
        ),
        ("1. A cat sits\n2) It jumps\n3. It lands", "1. A cat sits", ["It jumps", "It lands"], [1 / 3, 2 / 3]),
        ("Shot 1 (0s-1s): a bay\nShot 2 (1s-4s): a storm", "Shot 1 (0s-1s): a bay", ["a storm"], [0.2]),
        (
            "[0s-1.5s] Shot 1: he runs.\n[1s-2.5s] Shot 2: he leaps, low-angle shot.",
            "[0s-1.5s] Shot 1: he runs",
            ["he leaps, low-angle shot"],
            [0.2],
        ),
        (
            "[Shot 1] A plane climbs. [Shot 2] At 00:02.000, the plane dives.",
            "[Shot 1] A plane climbs",
            ["the plane dives"],
            [0.4],
        ),
        (
            "[Shot 1] A hat. [Shot 2] At 01.500, the camera cuts to a shoe from [Shot 1].",
            "[Shot 1] A hat",
            ["the camera cuts to a shoe from [Shot 1]"],
            [0.3],
        ),
        (
            "CUT 1: a boy grins. CUT 2: a monster roars. The camera shakes. 35mm.",
            "CUT 1: a boy grins. 35mm.",
            ["a monster roars. The camera shakes"],
            [0.5],
        ),
        (
            "(at 0 seconds: a man stands) (at 1 second: he opens the fridge)",
            "(at 0 seconds: a man stands)",
            ["he opens the fridge"],
            [0.2],
        ),
        (
            "[0s-2s] He runs. [2s-5s] He jumps. Audio: wind. No text, no logos.",
            "[0s-2s] He runs. Audio: wind. No text, no logos.",
            ["He jumps"],
            [0.4],
        ),
        (
            "[0s-2s] He runs.\n[2s-5s] He jumps.\n\nKeep his face the same.",
            "[0s-2s] He runs.\n\nKeep his face the same.",
            ["He jumps"],
            [0.4],
        ),
        (
            "[0s-2s] He runs.\n[2s-5s] He jumps.\nAudio:\n[0s-3s] wind\n[3s-5s] a thud",
            "[0s-2s] He runs.\nAudio:\n[0s-3s] wind\n[3s-5s] a thud",
            ["He jumps"],
            [0.4],
        ),
        ("0-2秒：猫在睡觉；2-4秒：猫跳起来", "0-2秒：猫在睡觉", ["猫跳起来"], [0.4]),
        ("SHOT 1\nA cat sits\n\nSHOT 2\nA dog barks", "SHOT 1\nA cat sits", ["A dog barks"], [0.5]),
        ("(at 0s: he stands), (at 1s: he sits, slow zoom)", "(at 0s: he stands)", ["he sits, slow zoom"], [0.2]),
        (
            "A man stands. Halfway through, he jumps. Soft lighting.",
            "A man stands. Soft lighting.",
            ["he jumps"],
            [0.5],
        ),
        ("镜头1：猫在睡觉。镜头2：猫跳起来。", "镜头1：猫在睡觉", ["猫跳起来"], [0.5]),
        ("一只猫在睡觉，突然跳了起来", "一只猫在睡觉", ["跳了起来"], [0.5]),
        ("女孩站在湖边。她突然转身，跑向树林。电影感。", "女孩站在湖边。电影感。", ["她突然转身，跑向树林"], [0.5]),
        ("一只猫在睡觉，第3秒跳了起来", "一只猫在睡觉", ["跳了起来"], [0.6]),
        ("A cat sleeps. At 3 seconds, it jumps off the sofa.", "A cat sleeps", ["it jumps off the sofa"], [0.6]),
        (
            "A cat sleeps, then jumps off at the 4-second mark",
            "A cat sleeps",
            ["jumps off at the 4-second mark"],
            [0.8],
        ),
        (
            "A still ice field. Midway through the shot, a title fades in.",
            "A still ice field",
            ["a title fades in"],
            [0.5],
        ),
        (
            "A man reads. Cut to a dog on the porch. Soft lighting.",
            "A man reads. Soft lighting.",
            ["Cut to a dog on the porch"],
            [0.5],
        ),
        ('He waves. He then says, "Hello there."', "He waves", ['He then says, "Hello there."'], [0.5]),
        ('She says, "Look. Then run." Then a wave hits.', 'She says, "Look. Then run."', ["a wave hits"], [0.5]),
        ("a forest where fog rolls in", "a forest", ["fog rolls in"], [0.5]),
        ("<lora:x:1> a lake where a deer walks in", "<lora:x:1> a lake", ["a deer walks in"], [0.5]),
        (
            "a lake where a deer walks in, no text. Audio: birds, then a splash.",
            "a lake, no text. Audio: birds, then a splash.",
            ["a deer walks in"],
            [0.5],
        ),
    ],
)
def test_the_model_gets_the_users_own_text(prompt, scene, events, onsets):
    plan = decompose(prompt, **FIVE_SECONDS)
    assert plan.prompt == prompt and parts(plan) == (scene, events, onsets)


def test_seconds_need_no_clip_where_the_timestamps_give_its_length():
    assert parts(decompose("0-2s: a calm bay, 2-8s: a storm rolls in")) == (
        "0-2s: a calm bay",
        ["a storm rolls in"],
        [0.25],
    )
    assert parts(decompose("a bay [25s] a storm rolls in", frames=481, fps=16)) == (
        "a bay",
        ["a storm rolls in"],
        [0.83],
    )


@pytest.mark.parametrize(
    ("prompt", "scene"),
    [
        ("A bus changes from blue to orange.", "A blue bus"),
        ("A tadpole turning into a frog", "A tadpole"),
        ("A kettle slowly goes from orange to grey, macro, 35mm", "An orange kettle, macro, 35mm"),
        ("Cinematic. A fox's coat shifting from red to white in the snow", "Cinematic. A fox's red coat in the snow"),
        ("A time-lapse of a street becoming crowded", "A time-lapse of a street"),
        ("A bench changing from wood to marble", "A wood bench"),
        ("A plum ripens beside a pear that turns yellow", "A plum beside a pear"),
        ("A barn grows from a small shed into a castle", "A barn, a small shed"),
        ("A girl turns into a swan. The swan spreads its wings. Soft lighting.", "A girl. Soft lighting."),
        ("A signal changes from red to green as a car waits", "A red signal as a car waits"),
        ("蝌蚪慢慢变成青蛙", "蝌蚪"),
    ],
)
def test_a_change_of_state_leaves_the_subject_as_it_was(prompt, scene):
    plan = decompose(prompt)
    assert (plan.prompt, plan.early, [event.gamma for event in plan.events]) == (prompt, scene, [0.5])


@pytest.mark.parametrize(
    "prompt",
    [
        "A girl stands in a field. The camera then pulls back.",
        "The camera moves in until she fills the frame, then holds.",
        "[0s-5s] a bay",
        "[80s] a music video",
        "At 12:30, a station is crowded",
        "A climber halfway up the cliff",
        "1. A cat sits",
        "1. Subject: a cat\n2. Style: anime\n3. Camera: static",
        "The music fades",
        "A car turns left",
        "A car turns into the driveway",
        "A bee flies from flower to flower",
        "A kite sways from left to right",
        "a melting candle on a rusting table",
        "Sweets in colours ranging from red to blue",
        "The camera shifts from a wide shot to a close-up",
        "A bell tower. Audio: silence, then a bell rings.",
        json.dumps({"timeline": [{"time": "0-2s", "action": "a cat sleeps"}, {"time": "2-4s", "action": "it jumps"}]}),
    ],
)
def test_in_doubt_there_is_no_split(prompt):
    plan = decompose(prompt)
    assert (plan.prompt, plan.early, plan.events) == (prompt, prompt, ())


BODIES = ["a bay lies calm", "a storm rolls in", "hail falls", "a gull lands", "the sun returns"]
FORMS = [
    "[{a}s-{b}s] {text}.",
    "{a}-{b}s: {text}.",
    "[Shot {n}] At 00:0{a}.000, {text}.",
    "(at {a} seconds: {text})",
    "[{a}s] {text}.",
]
WHOLE_CLIP = ["Audio: wind and gulls.", "No text or logos.", "Style: film noir.", "Use <Picture 1> as the first frame."]


@pytest.mark.parametrize("seed", range(3))
def test_any_timeline_keeps_its_whole_clip_text_in_every_counterfactual(seed):
    rng = random.Random(seed)
    for _ in range(200):
        count, form = rng.randint(2, 5), rng.choice(FORMS)
        lines = [form.format(a=n, b=n + 1, n=n + 1, text=text) for n, text in enumerate(BODIES[:count])]
        extra = rng.choice(WHOLE_CLIP)
        lines.insert(rng.randint(0, count), extra)
        plan = decompose("\n".join(lines), **FIVE_SECONDS)
        assert parts(plan)[1:] == (BODIES[1:count], [n / 5 for n in range(1, count)]), lines
        for shown, text in enumerate(counterfactual_prompts(plan), 1):
            assert extra in text and [body for body in BODIES if body in text] == BODIES[:shown], lines


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("noir [0%] a bay [25%] a storm, 35mm [4s] hail", ("noir", "a bay", [(0.25, "a storm, 35mm"), (0.8, "hail")])),
        ("| he jumps", ("", "", [(0.5, "he jumps")])),
        ("[0s-2s] a bay\n[2s-5s] hail", ("", "a bay", [(0.4, "hail")])),
        ("a bay where hail falls", ("", "a bay where hail falls", [])),
        (" ", ("", "", [])),
    ],
)
def test_a_timeline_holds_each_text_as_it_was_typed(prompt, expected):
    assert read_timeline(prompt, ClipLength(**FIVE_SECONDS)) == expected
