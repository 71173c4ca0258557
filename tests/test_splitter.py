import random
from pathlib import Path

import pytest

from tpd_core import decompose

DATA = Path(__file__).with_name("data")


def clauses(prompt):
    plan = decompose(prompt)
    return " > ".join([plan.early, *(event.text for event in plan.events)])


def lines(name):
    return (DATA / name).read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a calm bay where a storm rolls in", "a calm bay > a storm rolls in"),
        ("a beach where a wave rushes in and flattens a castle", "a beach > a wave rushes in and flattens a castle"),
        ("a hall before the doors open where guests arrive", "a hall before the doors open > guests arrive"),
        ("a pond where the ice is lifted by a seal", "a pond > the ice is lifted by a seal"),
        ("a meadow where a deer, a fox and a hare walk in", "a meadow > a deer, a fox and a hare walk in"),
        ("a bay where a big, dark storm suddenly rolls in", "a bay > a big, dark storm suddenly rolls in"),
        ("A man is reading when a bird lands on him.", "A man is reading > a bird lands on him"),
        ("A balloon inflates until it pops", "A balloon inflates > it pops"),
        ("A cat stretches before jumping down", "A cat stretches > jumping down"),
        ("a calm sea before a storm hits", "a calm sea > a storm hits"),
        ("a flash of lightning followed by heavy rain", "a flash of lightning > heavy rain"),
        ("A man walks along and suddenly trips", "A man walks along > trips"),
        ("A balloon suddenly pops.", "A balloon > pops"),
        ("a pile of cups that wobbles and topples", "a pile of cups > wobbles and topples"),
        ("a calm bay, a storm rolls in", "a calm bay > a storm rolls in"),
        ("A fox stops, sniffs the air, and then runs off", "A fox stops > sniffs the air > runs off"),
        ("A boy sits, then takes a photo", "A boy sits > takes a photo"),
        ("A boy sits, then buys figs, plums, and pears", "A boy sits > buys figs, plums, and pears"),
        ("A man opening a door, walking in, and then sitting", "A man opening a door > walking in > sitting"),
        ("After the dam breaks, water floods the valley", "the dam breaks > water floods the valley"),
        ("Water floods the valley after the dam breaks", "the dam breaks > Water floods the valley"),
        ("After the dam breaks, the valley is flooded", "the dam breaks > the valley is flooded"),
        ("As soon as the door opens, a dog runs in", "the door opens > a dog runs in"),
        ("A wave crashes, followed by a second, bigger wave", "A wave crashes > a second, bigger wave"),
        ("Before the storm hits, the port lies calm", "the port lies calm > the storm hits"),
        ("When the bell rings, pupils pour out", "the bell rings > pupils pour out"),
        ("After finishing his tea, a man stands up", "a man finishing his tea > a man stands up"),
        ("A candle burns. A moment later, it goes out.", "A candle burns > it goes out"),
        ("A cat sleeps. The cat then jumps.", "A cat sleeps > The cat then jumps"),
        (
            "A lake. A deer walks in. It has antlers. The sky is pink.",
            "A lake. The sky is pink. > A deer walks in. It has antlers",
        ),
        ("a calm bay\r\nwhere a storm\r\nrolls in", "a calm bay > a storm\r\nrolls in"),
        ("A CALM BAY WHERE A STORM ROLLS IN", "A CALM BAY > A STORM ROLLS IN"),
    ],
)
def test_connectives(prompt, expected):
    assert clauses(prompt) == expected
    assert decompose(prompt).prompt == prompt


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (
            "a bay where a storm rolls in, cinematic, 35mm, slow pan",
            "a bay, cinematic, 35mm, slow pan > a storm rolls in",
        ),
        ("Cinematic, 35mm. A bay where a storm rolls in", "Cinematic, 35mm. A bay > a storm rolls in"),
        ("A dog naps, soft lighting, then wakes, 4k", "A dog naps, soft lighting, 4k > wakes"),
        ("a bay where a storm rolls in in slow motion", "a bay, in slow motion > a storm rolls in"),
        ("a bay where a boat passes as the camera pans left", "a bay, as the camera pans left > a boat passes"),
        (
            "A bay. The camera pans left. Then a storm hits. Shot on film.",
            "A bay. The camera pans left. Shot on film. > a storm hits",
        ),
        (
            "a wood where a dragon lands, breathing fire, Moebius, by Ann Lee",
            "a wood, Moebius, by Ann Lee > a dragon lands, breathing fire",
        ),
        (
            "(a bay:1.2) where (a storm:1.3) rolls in, (grain, 4k:0.8)",
            "(a bay:1.2), (grain, 4k:0.8) > (a storm:1.3) rolls in",
        ),
        ("a bay where a storm rolls in embedding:look.v2.pt", "a bay, embedding:look.v2.pt > a storm rolls in"),
        ("a bay where a boat passes, soft light fills the sky", "a bay, soft light fills the sky > a boat passes"),
        ("a bay where a boat passes, beautifully composed", "a bay, beautifully composed > a boat passes"),
        ("The camera circles a lake, then a deer appears", "The camera circles a lake > a deer appears"),
        ("A girl smiles, then waves at the camera", "A girl smiles > waves at the camera"),
    ],
)
def test_style_stays_in_the_counterfactual(prompt, expected):
    assert clauses(prompt) == expected


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("(a bay | a storm:1.2)", "inside brackets"),
        ("[0s-2s] a bay [4s-6s] a storm [2s-4s] hail", r"'\[2s-4s\]' goes back in time"),
    ],
)
def test_broken_markup_is_named(prompt, message):
    with pytest.raises(ValueError, match=message):
        decompose(prompt)


def test_stories_get_the_right_number_of_events():
    stories = lines("stories.txt")  # each event has a | before it
    wrong = [story for story in stories if len(decompose(story.replace("| ", "")).events) != story.count("|")]
    assert len(wrong) <= 0.05 * len(stories), wrong


@pytest.mark.parametrize("prompt", lines("single_scenes.txt"))
def test_a_single_scene_has_no_event_and_says_so(prompt):
    plan = decompose(prompt)
    assert (plan.events, plan.prompt, plan.early) == ((), prompt, prompt)
    assert "plain CFG" in plan.describe()


STYLES = ["cinematic", "35mm", "slow pan", "soft lighting", "(film grain:1.2)", "embedding:look", "shot on 16mm film"]


@pytest.mark.parametrize("seed", range(3))
def test_style_tags_anywhere_change_no_event(seed):
    rng = random.Random(seed)
    for story in lines("stories.txt"):
        prompt = story.replace("| ", "").rstrip(".")
        before, after = rng.sample(STYLES, 2), rng.sample(STYLES, 2)
        plain, styled = decompose(prompt), decompose(", ".join([*before, prompt, *after]))
        assert [event.text for event in styled.events] == [event.text for event in plain.events]
        assert styled.early == ", ".join([*before, plain.early, *after])


FRAGMENTS = [
    *"a the bay fox it storm rolls in jumps falls is waits opening".split(),
    *"where then and suddenly before after until when".split(),
    *(
        "followed by",
        "that",
        "finally",
        "cinematic",
        "the camera",
        "pans",
        "in slow motion",
        "embedding:x",
        "(big:1.2)",
    ),
    *(",", ",", ".", ";", "\n", "|", "(", ")", '"', "1.", "2.", "[0s-2s]", "[2s-4s]", "->", "İ", "海", "🌊", "\u00a0"),
]


@pytest.mark.parametrize("seed", range(5))
def test_any_text_gives_a_plan_or_a_named_error(seed):
    rng = random.Random(seed)
    for _ in range(2000):
        prompt = " ".join(rng.choices(FRAGMENTS, k=rng.randint(1, 14)))
        try:
            plan = decompose(prompt, frames=81, fps=16)
        except ValueError as error:
            assert str(error).startswith(("The prompt has", "The timestamp", "prompt is empty", "Event ")), prompt
            continue
        assert plan.events or plan.early == plan.prompt, prompt
        assert plan.prompt == prompt.replace("\u00a0", " ").strip() or "|" in prompt, prompt
        for text in (plan.early, *(event.text for event in plan.events)):
            assert text.count("(big:1.2)") == text.count("big"), prompt
        assert plan.early.count("embedding:x") == prompt.count("embedding:x") or set('("|[2') & set(prompt), prompt
