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


PROMPT = "a leaf turning from green to red"


@pytest.mark.parametrize(
    "reply",
    [
        "SCENE: a green leaf\nEVENT: it turns red",
        "Sure!\r\n\r\n**Scene:** a green leaf\r\n**Event 1:** it turns red\r\n",
        "```\n1. scene: a green leaf\n2. event: it turns red\n```",
        '{"scene": "a green leaf", "event": "it turns red"}',
        "SCENE: a green leaf EVENT: it turns red",
    ],
)
def test_clauses_as_models_write_them(reply):
    assert read_clauses(reply, PROMPT) == ("a green leaf", ("it turns red",))


@pytest.mark.parametrize("reply", ["NONE", "None.", "```\nNONE\n```", "SCENE: a leaf\nEVENT: none", "No event here."])
def test_the_llm_may_find_no_event(reply):
    assert read_clauses(reply, PROMPT) == (PROMPT, ())


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "A lovely leaf!",
        "SCENE: a leaf",
        f"SCENE: {PROMPT}\nEVENT: red",
        "SCENE: a tall white candle\nEVENT: it burns",
    ],
)
def test_unreadable_clauses(reply):
    assert read_clauses(reply, PROMPT) is None
