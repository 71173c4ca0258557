import json
import random

import pytest

from tpd_core.llm import without_thinking
from tpd_core.plan.replies import read_clauses, read_triple


def read(reply):
    return read_triple(without_thinking(reply))


@pytest.mark.parametrize(
    "reply",
    [
        "0.4\t0.9\t0.2",
        "0.4 0.9 0.2\n",
        "0.4,0.9,0.2",
        "(0.40, .9, 0.2).",
        r"0.4\t0.9\t0.2",
        "0,4\t0,9\t0,2",
        "40% 90% 20%",
        "0.4\n0.9\n0.2",
        "1. 0.4\n2. 0.9\n3. 0.2",
        "```text\n0.4\t0.9\t0.2\n```",
        "Here are the 3 numbers, each from 0 to 1:\n\n0.4\t0.9\t0.2\n\nThe gap of 0.7 is wide.",
        "gamma\trho_early\trho_late\n0.4\t0.9\t0.2",
        "| γ | ρ_early | ρ_late |\n|---|---|---|\n| 0.4 | 0.9 | 0.2 |",
        "rho_late: 0.2, gamma: 0.4, rho_early: 0.9",
        "- **Gamma** (0 to 1): 0.4\n- **Rho early**: 0.9\n- **Rho late**: 0.2",
        r"$\gamma = 0.4$, $\rho_{early} = 0.9$, $\rho_{late} = 0.2$",
        '```json\n{"gamma": 0.4, "rho_early": 0.9, "rho_late": 0.2}\n```',
        "<think>perhaps 0.1 0.1 0.1</think>\n0.4\t0.9\t0.2",
        "perhaps\n0.1 0.1 0.1\n</think>0.4\t0.9\t0.2",
    ],
)
def test_triples_as_models_write_them(reply):
    assert read(reply) == pytest.approx((0.4, 0.9, 0.2))


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I cannot help with 1, 2 or 3.",
        "0.4\t0.9",
        "0.4 0.9 0.2 0.1",
        "nan nan nan",
        "0.4 0.9 0.2\n0.5 0.5 0.5",
        "gamma: 0 to 1, rho_early: 0 to 1, rho_late: 0 to 1",
        "<think>0.4\t0.9\t0.2</think>",
        "<think>I would say\n0.4\t0.9\t0.2\n",
    ],
)
def test_unreadable_triples(reply):
    assert read(reply) is None


@pytest.mark.parametrize("seed", range(3))
def test_any_three_numbers_come_back_clamped(seed):
    rng = random.Random(seed)
    for _ in range(300):
        values = [round(rng.uniform(-0.5, 1.5), rng.randint(1, 4)) for _ in range(3)]
        reply = rng.choice(["{}", "```\n{}\n```", "Answer: {}", "<think>1 1 1</think>{}"])
        text = reply.format(rng.choice(["\t", " ", ", ", ",", "; ", "\n"]).join(map(str, values)))
        assert read(text) == tuple(min(1, max(0, value)) for value in values), text


PROMPT = "a calm bay, a storm rolls in and hail falls, 35mm"
LEAF = "a leaf turning from green to red, macro"


def clauses(prompt, events, first_state=""):
    found = read_clauses(json.dumps({"events": events, "first_state": first_state}), prompt)
    return found and (found.early, *found.prefixes, *found.events)


@pytest.mark.parametrize("wrapping", ["{}", "Sure!\r\n```json\n{}\n```", "Here: {} I hope that helps."])
def test_clauses_as_models_write_them(wrapping):
    found = read_clauses(wrapping.format('{"events": ["A storm  rolls in.", "hail falls, 35mm"]}'), PROMPT)
    assert (found.early, found.prefixes) == ("a calm bay, 35mm", ("a calm bay, a storm rolls in, 35mm",))
    assert found.events == ("a storm rolls in", "hail falls")


def test_a_first_state_counts_only_where_no_scene_would_be_left():
    change = "a leaf turning from green to red"
    assert clauses(LEAF, [change], "a green leaf") == ("a green leaf, macro", change)
    assert clauses(PROMPT, ["hail falls"], "a storm") == ("a calm bay, a storm rolls in, 35mm", "hail falls")


def test_the_opening_and_the_style_are_no_events_whatever_the_llm_says():
    listed = ["a calm bay", "a storm rolls in and hail falls", "35mm"]
    assert clauses(PROMPT, listed, "a calm bay") == ("a calm bay, 35mm", "a storm rolls in and hail falls")


def test_the_llm_may_find_no_event():
    assert clauses(PROMPT, ["...", "35mm"]) == (PROMPT,)
    assert clauses(PROMPT, []) == (PROMPT,)


@pytest.mark.parametrize(
    ("prompt", "events", "first_state"),
    [
        (PROMPT, ["a dragon lands"], ""),
        (PROMPT, ["hail falls", "hail falls"], ""),
        (PROMPT, [PROMPT], PROMPT),
        (PROMPT, "hail falls", ""),
        (PROMPT, [{"text": "hail falls"}], ""),
        (LEAF, ["a leaf turning from green to red"], "a tall candle"),
    ],
)
def test_clauses_that_the_prompt_does_not_bear_out_are_unusable(prompt, events, first_state):
    assert clauses(prompt, events, first_state) is None


@pytest.mark.parametrize("reply", ["", "A lovely leaf!", "{}", '{"events": ["hail falls"', "} {", "{" * 9999 + "}"])
def test_unreadable_clauses(reply):
    assert read_clauses(reply, PROMPT) is None
