"""The hold, and several events at once, through `guide`."""

import random
from dataclasses import replace

import pytest
import reference
import torch

from tpd_core import Event, Plan, Settings, Trace, counterfactual_prompts, decompose, guide

EVERY_STEP = Settings(schedule="paper", alpha0=5)


def plan_of(gammas, rhos=None):
    events = [Event(f"thing {n}", gamma, rhos[n] if rhos else 0.3) for n, gamma in enumerate(gammas)]
    return Plan(", then ".join(["a bay", *(event.text for event in events)]), "a bay", 0.7, events)


def predictions(seed, events, frames=8):
    """The negative's, then a chain from the scene's to the prompt's whose links lean on one another."""
    u, shared, *own = torch.randn(events + 3, 2, 4, frames, 3, 3, generator=torch.Generator().manual_seed(seed))
    return u, (u + 0.1 * (torch.stack(own) + 0.7 * shared).cumsum(0)).unbind()


def change(u, chain, plan, settings=EVERY_STEP, trace=None):
    return guide(u, chain[-1], chain[:-1], 4, 0.1, plan, settings, trace) - u - 4 * (chain[-1] - u)


@pytest.mark.parametrize("bound", ["relative", "literal"])
@pytest.mark.parametrize("seed", range(8))
def test_a_hold_matches_its_formula(seed, bound):
    rng = random.Random(seed)
    u, (e, t) = predictions(seed, 1, rng.choice([1, 2, 8, 21]))
    gamma, hold = rng.choice([0, 1, rng.random()]), rng.choice([1, rng.random()])
    expected = reference.correction(u, t, e, 4, 0.1, alpha=2, gamma=gamma, hold=hold, bound=bound)
    found = change(u, (e, t), plan_of([gamma]), replace(EVERY_STEP, hold=hold, bound=bound))
    torch.testing.assert_close(found, expected.float(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("onset", range(1, 8))
def test_the_update_turns_toward_the_event_at_the_requested_frame(onset):
    u, (e, t) = predictions(onset, 1)
    along = ((guide(u, t, e, 4, 0, plan_of([onset / 7]), EVERY_STEP) - u) * (t - e)).sum((1, 3, 4))
    assert (along[:, :onset] < 0).all() and (along[:, onset:] > 0).all()


def test_a_blank_alpha0_pushes_as_hard_as_a_host_does_at_shift_5():
    u, (e, t) = predictions(0, 1)
    gain = reference.window_gain([1, 5 * 0.9 / (1 + 4 * 0.9)], 1)
    expected = u + 4 * (t - u) + reference.correction(u, t, e, 4, 0.05, alpha=3 * 0.4 * gain)
    torch.testing.assert_close(guide(u, t, [e], 4, 0.05, plan_of([0.5])), expected.float(), atol=1e-4, rtol=1e-4)


def test_a_faint_hold_is_nearly_none_and_a_sharp_one_is_finite():
    u, chain = predictions(0, 1)
    faint, none = (change(u, chain, plan_of([0.5]), replace(EVERY_STEP, hold=hold)) for hold in (1e-7, 0))
    torch.testing.assert_close(faint, none, atol=1e-4, rtol=1e-4)
    for same in (chain, (u, u)):
        assert change(u, same, plan_of([0.5]), replace(EVERY_STEP, beta=1000)).isfinite().all()


@pytest.mark.parametrize("hold", [0, 0.4, 1])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_several_events_match_a_general_qp_solver(count, hold):
    rng = random.Random(count)
    gammas, rhos = sorted(rng.random() for _ in range(count)), [0.1, 0.5, 0.9, 0.3][:count]
    u, chain = predictions(count, count)
    alphas = [5 * max(0, 0.7 - rho) for rho in rhos]
    expected = reference.several_events(u, chain, 4, 0.1, alphas=alphas, gammas=gammas, hold=hold)
    found = change(u, chain, plan_of(gammas, rhos), replace(EVERY_STEP, hold=hold))
    assert expected.norm() > 1
    torch.testing.assert_close(found, expected.float(), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("lean", [1, -1])
@pytest.mark.parametrize("spread", [0, 1e-4, 1e-2])
def test_events_with_one_direction_between_them_do_not_blow_up(lean, spread):
    u, (scene, first, other) = predictions(0, 2)
    chain = (scene, first, first + lean * (first - scene) + spread * (other - first))
    assert change(u, chain, plan_of([0.3, 0.7])).norm() < 5 * (4 * (chain[-1] - u)).norm()


def test_an_event_that_the_model_ignores_leaves_the_other_as_it_was():
    u, (scene, text) = predictions(0, 1)
    torch.testing.assert_close(
        change(u, (scene, text, text), plan_of([0.3, 0.7])), change(u, (scene, text), plan_of([0.3]))
    )


def test_the_scene_alone_pushes_all_events_as_one():
    u, chain = predictions(0, 1)
    assert torch.equal(change(u, chain, plan_of([0.3, 0.7], [0.5, 0.3])), change(u, chain, plan_of([0.3])))
    with pytest.raises(ValueError, match="has 3 predictions; give 2"):
        change(*predictions(0, 3), plan_of([0.3, 0.7]))


def test_the_trace_shows_each_event_without_waiting_for_the_device():
    (u, chain), plan, trace = predictions(0, 2), plan_of([0.3, 0.7]), Trace()
    change(u, chain, plan, trace=trace)
    signs = trace.as_tensor()[0, :, 0].sign()
    assert signs[:, [0, 4, 7]].tolist() == [[-1, 1, 1], [-1, -1, 1]] and trace.passes == 4
    assert change(u.to("meta"), [link.to("meta") for link in chain], plan, trace=Trace()).is_meta


@pytest.mark.parametrize("options", [{"bound": "literal"}, {"method": "always_add"}, {"method": "no_step"}])
def test_the_papers_methods_have_no_hold_and_one_counterfactual(options):
    settings = Settings(**options)
    assert settings.applied_hold == 0 and counterfactual_prompts(plan_of([0.3, 0.7]), settings) == ["a bay"]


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
