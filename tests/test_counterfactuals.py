"""The prompts of the extra passes."""

import pytest

from tpd_core import Settings, counterfactual_prompts, decompose


@pytest.mark.parametrize("options", [{"bound": "literal"}, {"method": "always_add"}, {"method": "no_step"}])
def test_the_papers_methods_have_one_counterfactual(options):
    settings = Settings(**options)
    assert counterfactual_prompts(decompose("a bay | a storm | hail"), settings) == ["a bay"]


@pytest.mark.parametrize(
    ("prompt", "longer"),
    [
        ("a bay where a storm rolls in, then hail falls, 35mm", ["a bay where a storm rolls in, 35mm"]),
        ("A fox stops, sniffs the air, and then runs off.", ["A fox stops, sniffs the air."]),
        ("A lake. A deer walks in. It drinks. Soft lighting.", ["A lake. A deer walks in. Soft lighting."]),
        ("A lake. After a deer walks in, a bird lands.", ["A lake. A deer walks in."]),
        ("a bay | a storm | (hail:1.3) | snow", ["a bay, a storm", "a bay, a storm, (hail:1.3)"]),
        ("平静的海湾|暴风雨来袭|彩虹出现", ["平静的海湾，暴风雨来袭"]),
        ("a | b | c | d | e | f | g", ["a, b", "a, b, c", "a, b, c, d"]),
    ],
)
def test_each_counterfactual_is_the_prompt_as_written_less_its_later_events(prompt, longer):
    plan = decompose(prompt)
    assert counterfactual_prompts(plan) == [plan.early, *longer]


def test_events_in_other_words_are_added_to_the_scene():
    plan = decompose("a leaf in autumn, macro", early="a leaf, macro", event="it reddens | it falls")
    assert counterfactual_prompts(plan) == ["a leaf, macro", "a leaf, then it reddens, macro"]
