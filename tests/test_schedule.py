import math

import pytest

from tpd_core import Settings, decompose
from tpd_core.guidance.schedule import Branches, Timeline

PLAN = decompose("a calm bay where a storm rolls in")


def shifted(share, shift=5):
    return shift * (1 - share) / (1 + (shift - 1) * (1 - share))


def levels(steps, shift=5):
    return [shifted(step / steps, shift) for step in range(steps + 1)]


def passes(timeline, settings, plan=PLAN):
    branches = [timeline.branches(step, plan, settings) for step in range(timeline.steps)]
    return sum(1 + b.negative + b.counterfactual for b in branches)


@pytest.mark.parametrize(
    ("schedule", "steps", "expected"),
    [("paper", 20, 60), ("standard", 20, 42), ("fast", 20, 27), ("fast", 40, 54), ("standard", 8, 17), ("fast", 1, 3)],
)
def test_passes(schedule, steps, expected):
    assert passes(Timeline(levels(steps), shifted), Settings(schedule=schedule)) == expected


def test_standard_never_exceeds_its_budget():
    for steps in range(10, 201):
        assert passes(Timeline(levels(steps)), Settings()) == 2 * steps + steps // 10


def test_the_negative_runs_whenever_the_third_pass_does():
    assert Timeline(levels(10)).branches(4, PLAN, Settings(tpd_until=0.5, cfg_until=0)) == Branches(True, True)


@pytest.mark.parametrize(
    ("plan", "options", "reason"),
    [
        (PLAN, {"strength": 0}, "strength is 0"),
        (PLAN, {"alpha0": 0}, "alpha0 is 0"),
        (PLAN, {"method": "cfg"}, "the method is cfg"),
        (decompose("a calm bay"), {"method": "no_rho"}, "no event"),
        (decompose(PLAN.prompt, rho_early=0.3, rho_late=0.3), {}, "rho_early is not above"),
        (decompose(PLAN.prompt, early=PLAN.prompt, event="a storm"), {}, "the whole prompt"),
    ],
)
def test_an_idle_run_is_plain_cfg_even_under_fast_and_says_why(plan, options, reason):
    settings = Settings(schedule="fast", **options)
    assert passes(Timeline(levels(20)), settings, plan) == 40
    assert reason in settings.describe(plan)


@pytest.mark.parametrize("schedule", ["standard", "fast", "paper"])
@pytest.mark.parametrize(("steps", "cut"), [(20, 2), (20, 4), (20, 10), (4, 2), (30, 5), (40, 39)])
def test_a_split_run_follows_the_whole_one(steps, cut, schedule):
    def level_at(share):
        return shifted(share, 12)

    settings, whole = Settings(schedule=schedule), Timeline(levels(steps, 12), level_at)
    parts = [Timeline(levels(steps, 12)[: cut + 1], level_at), Timeline(levels(steps, 12)[cut:], level_at)]
    for step in range(steps):
        part, own_step = (parts[0], step) if step < cut else (parts[1], step - cut)
        assert part.progress(own_step) == pytest.approx(step / steps, abs=1e-3)
        assert part.branches(own_step, PLAN, settings) == whole.branches(step, PLAN, settings)
        if part.branches(own_step, PLAN, settings).counterfactual:
            until = settings.windows[0]
            assert part.window_gain(until) == pytest.approx(whole.window_gain(until), rel=1e-2)


def test_a_step_is_found_from_its_level():
    timeline = Timeline([1.0, 0.8, 0.5, 0.0])
    found = [timeline.step_at(level) for level in (1.2, 1.0, 0.9, 0.80001, 0.8, 0.79999, 0.5, 0.001, 0.0)]
    assert found == [0, 0, 0, 1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize(("drop", "gain"), [(0.2, 1), (0.05, 1), (0.025, 2), (0.001, 10), (0, 10)])
def test_a_window_that_barely_moves_gets_a_larger_push(drop, gain):
    timeline = Timeline([1, 1 - drop, 0.6, 0.4, 0.2, 0])
    assert timeline.window_gain(0.2) == pytest.approx(gain)
    assert timeline.window_gain(1) == 1


def test_rising_sigmas_are_refused():
    with pytest.raises(ValueError, match="adds noise"):
        Timeline([0.1, 0.5, 1.0])


@pytest.mark.parametrize(
    "options",
    [
        {"method": "magic"},
        {"bound": "loose"},
        {"schedule": "slow"},
        {"strength": -1},
        {"alpha0": math.nan},
        {"beta": math.inf},
        {"q": "1"},
        {"tpd_until": 1.2},
        {"cfg_until": math.nan},
        {"hold": 1.5},
        {"hold": 1, "method": "always_add"},
        {"skip_frames": 0.5},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} is .*(give|choose|set)"):
        Settings(**options)
