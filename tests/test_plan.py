import dataclasses
import json
import math

import pytest

from tpd_core import Event, Plan, counterfactual_prompts, decompose
from tpd_core.plan.model import Sources

PROMPT = "a calm bay where a storm rolls in"


def test_with_no_llm_the_triple_is_the_papers():
    expected = Plan(
        PROMPT, "a calm bay", 0.7, (Event("a storm rolls in", 0.5, 0.3),), Sources("rules", *["default"] * 3)
    )
    assert decompose(PROMPT) == expected
    with pytest.raises(dataclasses.FrozenInstanceError):
        expected.early = "a bay"


def test_hand_set_values_win_and_are_marked():
    plan = decompose("[0s-1s] a bay [1s-2s] a storm [2s-4s] hail", gamma=0, rho_late=0.1)
    assert [(event.gamma, event.rho) for event in plan.events] == [(0, 0.1), (0.5, 0.1)]
    assert plan.sources == Sources("timestamps", "hand", "default", "hand")


@pytest.mark.parametrize(
    ("prompt", "by_hand", "early", "events"),
    [
        ("a leaf turning red, macro", {"early": "a leaf, macro"}, "a leaf, macro", ["a leaf turning red"]),
        ("a leaf in autumn, macro", {"early": "a leaf, macro"}, "a leaf, macro", ["in autumn"]),
        ("a leaf turning red, macro", {"event": "turning red"}, "a leaf, macro", ["turning red"]),
        (
            "a leaf turning red",
            {"early": "a green leaf", "event": "it dries | it reddens"},
            "a green leaf",
            ["it dries", "it reddens"],
        ),
        (PROMPT, {"event": "bad weather"}, "a calm bay", ["bad weather"]),
        (PROMPT, {"early": "a sunny bay"}, "a sunny bay", ["a storm rolls in"]),
        ("A fox stops, sniffs, then runs", {"early": "A fox stops, sniffs"}, "A fox stops, sniffs", ["runs"]),
        (PROMPT, {"early": PROMPT}, PROMPT, []),
        (PROMPT, {"early": " ", "event": ""}, "a calm bay", ["a storm rolls in"]),
    ],
)
def test_hand_set_clauses(prompt, by_hand, early, events):
    plan = decompose(prompt, **by_hand)
    assert (plan.early, [event.text for event in plan.events]) == (early, events)


@pytest.mark.parametrize(
    ("prompt", "by_hand", "message"),
    [
        (" \n", {}, "prompt is empty; describe"),
        (None, {}, "prompt is None; give text"),
        ("a" * 20_001, {}, "prompt has 20,001 characters; shorten it to 20,000"),
        (PROMPT, {"gamma": 1.5}, "gamma is 1.5; give a finite number from 0 to 1"),
        ("a calm bay", {"gamma": math.nan}, "gamma is nan"),
        (PROMPT, {"rho_early": -0.1}, "rho_early is -0.1"),
        (PROMPT, {"rho_late": "low"}, "rho_late is 'low'"),
        ("a green leaf", {"event": "autumn comes"}, "set early too"),
        (PROMPT, {"llm": "http://127.0.0.1:1/v1"}, "choose one of openai"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_values_are_named(prompt, by_hand, message):
    with pytest.raises(ValueError, match=message):
        decompose(prompt, **by_hand)


def test_a_prompt_at_the_limit_is_split():
    prompt = "A fox stops" + ", then jumps" * 1665
    assert len(decompose(prompt).events) == 1665


VERSION_1 = """{"format_version": 1, "prompt": "a bay, a storm", "early": "a bay", "rho_early": 0.9,
"events": [{"text": "a storm", "gamma": 0.25, "rho": 0.2}],
"sources": {"clauses": "timestamps", "gamma": "timestamps", "rho_early": "llm", "rho_late": "llm"},
"llm": {"endpoint": "local", "model": "tiny", "temperature": null}}"""


def test_a_stored_plan_of_version_1_opens_whole():
    stored = json.loads(VERSION_1)
    added = {"format_version": 2, "frames": None, "prefixes": [], "llm": stored["llm"] | {"address": ""}}
    assert Plan.from_dict(stored).to_dict() == stored | added
    stored |= {"prompt": "a bay, a storm, then hail, 35mm", "early": "a bay, 35mm"}
    stored["events"].append({"text": "hail", "gamma": 0.5, "rho": 0.1})
    assert counterfactual_prompts(Plan.from_dict(stored)) == ["a bay, 35mm", "a bay, a storm, 35mm"]
    with pytest.raises(ValueError, match="format_version 3"):
        Plan.from_dict({**stored, "format_version": 3})


def test_a_plan_travels_whole_as_json():
    plan = decompose("[0s-1s] a bay. [1s-2s] hail. [2s-3s] hail. Audio: wind.", frames=81, fps=16)
    assert Plan.from_dict(json.loads(json.dumps(plan.to_dict()))) == plan and plan.frames == 81
    assert counterfactual_prompts(plan)[1] == "[0s-1s] a bay. [1s-2s] hail. Audio: wind."
    assert counterfactual_prompts(Plan.from_dict(plan.to_dict() | {"prefixes": ["edited"]}))[1] == "edited"
