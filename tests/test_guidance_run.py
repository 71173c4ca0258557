"""`GuidanceRun` and `guide`: the steps, the passes, the reference frames, and what a run says of itself."""

import math

import pytest
import reference
import torch

from tpd_core import GuidanceRun, Settings, Trace, decompose, guide, needed_branches

PLAN = decompose("a calm bay where a storm rolls in")
PAPER = Settings(bound="literal", schedule="paper")
WAN_480P = (1, 16, 21, 60, 104)


def shifted(steps, shift=5):
    return [shift * (steps - step) / (steps + (shift - 1) * (steps - step)) for step in range(steps + 1)]


def noise(seed=0, shape=(2, 4, 6, 4, 4)):
    """A latent, and predictions for the negative, the prompt and the scene."""
    return torch.randn(4, *shape, generator=torch.Generator().manual_seed(seed)).unbind()


def fitted(sigmas, shape, has_cfg=True, **settings):
    run = GuidanceRun(PLAN, Settings(**settings), sigmas)
    run.fit(shape, has_cfg)
    return run


def measured(run):
    return [step for step in range(run.schedule.steps) if run.needs(step).counterfactual]


def passes(run):
    return sum(1 + (needs := run.needs(step)).negative + needs.counterfactual for step in range(run.schedule.steps))


def run_through(run, predictions=None, cfg=4):
    for step in range(run.schedule.steps):
        latent, u, t, e = predictions or noise(step)
        needs = run.needs(step)
        out = run.guide(step, latent, u if needs.negative else None, t, e if needs.counterfactual else None, cfg)
    return out


def test_each_step_of_a_run_matches_the_reference_and_reuses_the_last_direction():
    sigmas = shifted(20)
    run = GuidanceRun(PLAN, Settings(), sigmas)
    for step, sigma in enumerate(sigmas[:-1]):
        latent, u, t, e = noise(step, (2, 16, 6, 8, 8))
        if fresh := run.needs(step).counterfactual:
            direction = -sigma * (t - e)
        guided = u + 4 * (t - u)
        fix = reference.default_correction(latent - sigma * guided, direction, 4).float()
        expected = guided - reference.window_share(sigmas, step, 1024) * fix / sigma
        torch.testing.assert_close(run.guide(step, latent, u, t, [e] * fresh, 4), expected, atol=1e-3, rtol=1e-3)
    assert (run.trace.corrected_steps, measured(run), run.trace.passes) == (10, [0, 4, 6, 8], 44)


def test_the_window_ends_five_and_a_half_deviations_above_the_noise():
    # A frame of 10,000 values stands 0, 2, 4 and 10 deviations above it, so a quarter of the third step is inside.
    run = GuidanceRun(PLAN, Settings(schedule="paper"), [1, 100 / 102, 100 / 104, 100 / 110, 0])
    still, event = torch.zeros(2, 1, 1, 2, 100, 100)
    event[:, :, 1] = 1
    run_through(run, (still, still, still, event), cfg=1)
    assert run.trace.as_tensor()[0, 0, :, 1].tolist() == pytest.approx([1.8, 1.8, 0.45, math.nan], nan_ok=True)


@pytest.mark.parametrize(("settings", "steps"), [({}, [0, 1]), ({"strength": 4}, [0, 1, 2]), ({"tpd_until": 0}, [0])])
def test_a_latent_of_real_size_settles_sooner_and_costs_less(settings, steps):
    assert measured(fitted(shifted(20), WAN_480P, **settings)) == steps


@pytest.mark.parametrize("shape", [None, (1, 4, 5, 4, 4), WAN_480P])
def test_the_budgets(shape):
    for steps in range(5, 101):
        standard, fast = (GuidanceRun(PLAN, Settings(schedule=name), shifted(steps)) for name in ("standard", "fast"))
        if shape:
            standard.fit(shape, has_cfg=True)
            fast.fit(shape, has_cfg=True)
        assert 2 * steps < passes(standard) <= 2.2 * steps + 1e-9 and passes(fast) <= 1.5 * steps


def test_hand_counted_passes():
    small = (1, 4, 5, 4, 4)
    assert [passes(fitted(shifted(20), small, schedule=name)) for name in ("standard", "fast")] == [44, 27]
    assert passes(GuidanceRun(PLAN, PAPER, shifted(20))) == 60
    assert [len(measured(fitted(shifted(8), small, has_cfg))) for has_cfg in (True, False)] == [1, 2]


def test_flat_sigmas_spread_their_passes_by_noise_level():
    # The window is the first 18 steps, which end at 0.952. Its quarters begin at 1, 0.988, 0.976 and 0.964.
    flat = [1 - 0.001 * step for step in range(16)] + [0.976, 0.964, 0.952, 0.5, 0]
    assert measured(fitted(flat, (1, 16, 8, 32, 32))) == [0, 12, 16, 17]


@pytest.mark.parametrize("settings", [Settings(), Settings(bound="literal")])
@pytest.mark.parametrize(("first", "is_guided"), [(0.999, True), (0.938, True), (0.925, True), (0.915, False)])
def test_a_run_from_nearly_pure_noise_is_guided(settings, first, is_guided):
    run = GuidanceRun(PLAN, settings, torch.tensor([first, 0.8333, 0.625, 0]))
    run.fit(WAN_480P, has_cfg=True)
    assert run.corrects(0) == is_guided


def test_a_run_that_starts_past_the_window_is_stock_even_under_fast():
    run = GuidanceRun(PLAN, Settings(schedule="fast"), shifted(20)[8:])
    _, u, t, _ = predictions = noise()
    assert torch.equal(run_through(run, predictions), 4 * (t - u) + u) and run.trace.passes == 24
    assert "starts 40% into the schedule" in run.describe()


@pytest.mark.parametrize(
    ("plan", "options", "reason"),
    [
        (PLAN, {"strength": 0}, "strength is 0"),
        (PLAN, {"alpha0": 0, "bound": "literal"}, "alpha0 is 0"),
        (PLAN, {"method": "cfg"}, "the method is cfg"),
        (decompose("a calm bay"), {"method": "no_rho"}, "no event"),
        (decompose(PLAN.prompt, rho_early=0.3, rho_late=0.3), {}, "rho_early is not above"),
        (decompose(PLAN.prompt, early=PLAN.prompt, event="a storm"), {}, "the whole prompt"),
    ],
)
def test_an_idle_run_is_plain_cfg_even_under_fast_and_says_why(plan, options, reason):
    run = GuidanceRun(plan, Settings(schedule="fast", **options), shifted(20))
    _, u, t, _ = predictions = noise()
    assert torch.equal(run_through(run, predictions), 4 * (t - u) + u) and run.trace.passes == 40
    assert reason in run.describe()


@pytest.mark.parametrize("settings", [Settings(), PAPER])
def test_a_run_names_the_true_cause_when_it_could_not_act(settings):
    def outcome(*predictions, cfg=4):
        run = GuidanceRun(PLAN, settings, [1, 0])
        return run_through(run, predictions, cfg), run.describe()

    latent, u, t, _ = noise()
    e = 2 * t - u  # against the update, so that the paper's bound cannot hold by itself
    assert "changed the result" in outcome(latent, u, t, e)[1]
    for scene, cause in ((t, "token limit"), (t * math.nan, "NaN"), (t * math.inf, "NaN")):
        out, said = outcome(latent, u, t, scene)
        assert torch.equal(out, 4 * (t - u) + u) and cause in said
    assert ("cfg 0" if settings.is_from_paper else "changed the result") in outcome(latent, u, t, e, cfg=0)[1]


def test_a_run_says_when_no_push_was_needed():
    _, u, t, _ = noise()
    run = GuidanceRun(PLAN, Settings(bound="literal", alpha0=1), [1, 0])
    run_through(run, (u, u, t, u))
    assert "already met the bound" in run.describe()
    still, event = torch.zeros(2, 1, 1, 2, 64, 64)
    event[:, :, 1] = -1.5
    run = GuidanceRun(PLAN, Settings(), [1, 0])
    run_through(run, (still, still, event, still), cfg=1)
    assert "coming on time anyway" in run.describe()


def test_a_single_frame_is_left_alone_and_says_so():
    run = GuidanceRun(PLAN, Settings(), [1, 0])
    _, u, t, _ = predictions = noise(shape=(1, 4, 1, 4, 4))
    assert torch.equal(run_through(run, predictions), 4 * (t - u) + u) and "one latent frame" in run.describe()


def test_inputs_of_the_other_rule_are_named():
    assert "does not use alpha0 and beta" in Settings(alpha0=3, beta=0).describe(PLAN)
    assert "does not use hold" in Settings(method="no_frame", hold=1).describe(PLAN)
    assert "does not use" not in Settings(hold=0.5).describe(PLAN) + Settings(bound="literal", hold=0).describe(PLAN)


@pytest.mark.parametrize("bound", ["relative", "literal"])
@pytest.mark.parametrize(("skipped", "clip"), [(None, slice(2, 8)), (1, slice(1, 8)), (-3, slice(2, 6))])
def test_reference_frames_are_untouched_and_do_not_shift_the_onset(bound, skipped, clip):
    _, u, t, _ = whole = noise(shape=(1, 3, 9, 2, 2))
    run = GuidanceRun(PLAN, Settings(bound=bound, skip_frames=skipped), [1, 0], leading=2, trailing=1)
    expected = 4 * (t - u) + u
    expected[:, :, clip] = run_through(GuidanceRun(PLAN, Settings(bound=bound), [1, 0]), [x[:, :, clip] for x in whole])
    torch.testing.assert_close(run_through(run, whole), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_worked_in_float32_and_inputs_are_left_alone(dtype):
    halves = [x.to(dtype) for x in noise()]
    singles = [x.float() for x in halves]
    found, expected = (run_through(GuidanceRun(PLAN, Settings(), [1, 0]), given) for given in (halves, singles))
    assert torch.equal(found, expected.to(dtype)) and all(map(torch.equal, singles, (x.float() for x in halves)))


@pytest.mark.parametrize("sign", [1, -1])  # Mochi's output has the other sign
def test_guide_is_a_run_at_shift_5_without_the_latent(sign):
    run, trace = GuidanceRun(PLAN, Settings(), shifted(20)), Trace()
    for step in range(3):
        _, u, t, e = noise(step, (1, 3, 5, 64, 64))
        found = sign * guide(sign * u, sign * t, sign * e, 4, step / 20, PLAN, trace=trace)
        torch.testing.assert_close(found, run.guide(step, 0 * u, u, t, e, 4), atol=1e-3, rtol=1e-3)
    assert (trace.corrected_steps, trace.passes) == (3, 9)


def test_guide_follows_the_schedule_and_takes_none_for_unneeded_branches():
    _, u, t, _ = noise()
    assert torch.equal(guide(u, t, None, 4.5, 0.2, PLAN, Settings()), u + 4.5 * (t - u))
    assert torch.equal(guide(None, t, None, 4.5, 0.25, PLAN, Settings(schedule="fast")), t)
    assert needed_branches(0.19, PLAN, Settings()).counterfactual
    with pytest.raises(ValueError, match="counterfactual is None"):
        guide(u, t, None, 4.5, 0.19, PLAN, Settings())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cfg": math.nan}, "cfg is nan"),
        ({"progress": 1.5}, "progress is 1.5.*from 0 to 1"),
        ({"uncond": None}, "uncond is None"),
        ({"counterfactual": torch.zeros(1, 3, 5, 2, 4)}, r"counterfactual has shape \(1, 3, 5, 2, 4\).*same latent"),
        ({"counterfactual": noise()[:3]}, "has 3 predictions; give 1"),
        ({"text": torch.zeros(2, 3, 2, 4)}, r"text has shape.*\[B, C, F, H, W\]"),
        ({"settings": Settings(skip_frames=6)}, "skip_frames leaves nothing"),
    ],
)
def test_bad_arguments_are_named(change, message):
    arguments = dict(zip(("uncond", "text", "counterfactual"), noise(), strict=False))
    with pytest.raises(ValueError, match=message):
        guide(**{**arguments, "cfg": 4.5, "progress": 0, "plan": PLAN, **change})


@pytest.mark.parametrize(("sigmas", "message"), [([1], "for each step"), ([14.6, 0], "from 0 to 1"), ([0, 1], "rise")])
def test_bad_sigmas_are_named(sigmas, message):
    with pytest.raises(ValueError, match=message):
        GuidanceRun(PLAN, Settings(), sigmas)
