import math

import pytest

from tpd_core import GuidanceRun, Settings, decompose
from tpd_core.guidance.schedule import Branches, StepSchedule, share_at

PLAN = decompose("a calm bay where a storm rolls in")


def shifted(share, shift=5):
    return shift * (1 - share) / (1 + (shift - 1) * (1 - share))


def levels(steps, shift=5):
    return [shifted(step / steps, shift) for step in range(steps + 1)]


def test_the_papers_rule_gets_the_negative_whenever_it_acts():
    run = GuidanceRun(PLAN, Settings(bound="literal", tpd_until=0.5, cfg_until=0), levels(10))
    assert [run.needs(4), run.needs(5)] == [Branches(True, True), Branches(False, False)]


@pytest.mark.parametrize("bound", ["relative", "literal"])
@pytest.mark.parametrize("schedule", ["standard", "fast", "paper"])
@pytest.mark.parametrize(("steps", "cut"), [(20, 2), (20, 4), (20, 10), (4, 2), (30, 5), (40, 39)])
def test_a_split_run_follows_the_whole_one(steps, cut, schedule, bound):
    def run(part, continues=False):
        start, end = (share_at(level, lambda share: shifted(share, 8)) for level in (part[0], part[-1]))
        made = GuidanceRun(PLAN, Settings(schedule=schedule, bound=bound), StepSchedule(part, start, end, continues))
        made.fit((1, 16, 21, 90, 160), has_cfg=True)
        return made

    sigmas = levels(steps, 8)
    whole, parts = run(sigmas), [run(sigmas[: cut + 1]), run(sigmas[cut:], continues=True)]
    for step in range(steps):
        part, own_step = (parts[0], step) if step < cut else (parts[1], step - cut)
        assert part.schedule.progress(own_step) == pytest.approx(step / steps, abs=1e-3)
        assert part.needs(own_step) == whole.needs(step)


def test_a_step_is_found_from_its_level():
    schedule = StepSchedule([1.0, 0.8, 0.5, 0.0])
    found = [schedule.step_at(level) for level in (1.2, 1.0, 0.9, 0.80001, 0.8, 0.79999, 0.5, 0.001, 0.0)]
    assert found == [0, 0, 0, 1, 1, 1, 2, 2, 2]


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
        {"skip_frames": math.inf},
        {"skip_frames": 0.5},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} is .*(give|choose|set)"):
        Settings(**options)
