"""`guide` against hand-worked numbers, a frame-by-frame reference and a general QP solver."""

import math
import random

import numpy as np
import pytest
import reference
import torch
from scipy.optimize import LinearConstraint, minimize

from tpd_core import Settings, Trace, decompose, guide, needed_branches
from tpd_core.guidance.corrector import Corrector

SEEDS = range(12)
BOUNDS = ("relative", "literal")
PLAN = decompose("a calm bay where a storm rolls in", gamma=0.5, rho_early=0.8, rho_late=0.2)


def paper(**options):
    return Settings(**{"schedule": "paper", "alpha0": 5, "hold": 0, **options})


def predictions(seed, shape=(2, 3, 5, 2, 4)):
    """Branches as alike as a model's are, with directions both along the update and against it."""
    generator = torch.Generator().manual_seed(seed)
    u, contrast, noise = (torch.randn(shape, generator=generator) for _ in range(3))
    lean = torch.randn(shape[0], 1, shape[2], 1, 1, generator=generator)
    t = u + 0.3 * contrast
    return u, t, t - 0.1 * (noise + lean * contrast)


def frames(tensor):
    return tensor.double().transpose(1, 2).flatten(2).flatten(0, 1)


def constraint(u, t, e, cfg, tau, bound):
    """Each frame's delta, a and c, for PLAN and alpha0 = 5."""
    delta, a = frames(cfg * (t - u)), frames(t - e)
    count = t.shape[2]
    lam = (5 * 0.6 * (1 - tau) * torch.sigmoid(10 * (torch.arange(count) / count - 0.5))).repeat(len(t))
    return delta, a, lam * a.norm(dim=1) * (delta.norm(dim=1) if bound == "relative" else 1)


@pytest.mark.parametrize(("bound", "expected"), [("literal", [1.5, 8.0]), ("relative", [15.0, 8.0])])
def test_hand_worked_frame(bound, expected):
    # delta = (-6, 8), a = (2, 0), lambda = 5 * 0.6 * 0.5 = 1.5: the first component is raised to 1.5, or 1.5 * 10.
    u, t, e = (torch.tensor(v).view(1, 2, 1, 1, 1) for v in ([0.0, 0.0], [-3.0, 4.0], [-5.0, 4.0]))
    assert guide(u, t, e, 2, 0.5, PLAN, paper(bound=bound)).flatten().tolist() == pytest.approx(expected)


@pytest.mark.parametrize("bound", BOUNDS)
@pytest.mark.parametrize("method", ["tpd", "always_add", "no_frame", "no_step", "no_rho"])
@pytest.mark.parametrize("seed", range(4))
def test_every_method_matches_the_formulas(seed, method, bound):
    rng = random.Random(seed)
    u, t, e = predictions(seed, (2, 3, rng.choice([1, 2, 7]), 3, 2))
    cfg, tau, gamma, beta, q = rng.uniform(1, 9), rng.random(), rng.random(), rng.uniform(0, 20), rng.uniform(0, 3)
    plan = decompose(PLAN.prompt, gamma=gamma, rho_early=0.8, rho_late=0.2)
    got = guide(u, t, e, cfg, tau, plan, paper(method=method, bound=bound, beta=beta, q=q, strength=1.5))
    alpha = 1.5 * (5 if method == "no_rho" else 3)
    fix = reference.correction(
        u, t, e, cfg, tau, alpha=alpha, gamma=gamma, beta=beta, q=q, bound=bound, method=method, hold=0
    )
    torch.testing.assert_close(got, (u + cfg * (t - u) + fix).float(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("bound", BOUNDS)
@pytest.mark.parametrize("seed", range(4))
def test_matches_a_general_qp_solver(seed, bound):
    u, t, e = predictions(seed)
    updates = frames(guide(u, t, e, 4.5, 0.1, PLAN, paper(bound=bound)) - u)
    for update, delta, a, c in zip(updates, *(x.numpy() for x in constraint(u, t, e, 4.5, 0.1, bound)), strict=True):
        solved = minimize(
            lambda d, delta=delta: (0.5 * np.sum((d - delta) ** 2), d - delta),
            np.zeros_like(delta),
            jac=True,
            method="SLSQP",
            constraints=LinearConstraint(a[None], lb=c),
            tol=1e-10,
        )
        np.testing.assert_allclose(update, solved.x, atol=1e-4)


@pytest.mark.parametrize("bound", BOUNDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_feasible_least_and_idle_where_the_bound_holds(seed, bound):
    u, t, e = predictions(seed, (4, 3, 8, 2, 4))
    out = guide(u, t, e, 4.5, 0.1, PLAN, paper(bound=bound))
    delta, a, c = constraint(u, t, e, 4.5, 0.1, bound)
    update = frames(out - u)
    assert ((a * update).sum(1) >= c - 1e-4).all()

    holds = (a * delta).sum(1) > c + 1e-4
    assert holds.any() and not holds.all()
    assert torch.equal(frames(out)[holds], frames(u + 4.5 * (t - u))[holds])

    rivals = update + 0.2 * torch.randn(200, *update.shape, generator=torch.Generator().manual_seed(seed))
    is_nearer = (rivals - delta).norm(dim=2) < (update - delta).norm(dim=1) - 1e-5
    assert not (is_nearer & ((rivals * a).sum(2) >= c)).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_frames_and_batch_items_are_independent(seed):
    before, other = predictions(seed), predictions(seed + 100)
    after = [x.clone() for x in before]
    for changed, source in zip(after, other, strict=True):
        changed[1, :, 3] = source[1, :, 3]
    differs = guide(*before, 4.5, 0, PLAN, paper()) != guide(*after, 4.5, 0, PLAN, paper())
    assert differs[1, :, 3].all() and differs.sum() == differs[1, :, 3].numel()


@pytest.mark.parametrize("options", [{"bound": "literal"}, {"method": "always_add"}, {}])
def test_automatic_alpha0_is_each_batch_items_own_and_has_no_unit(options):
    settings = paper(alpha0=None, **options)
    branches = predictions(0)
    together = guide(*branches, 4.5, 0, PLAN, settings)
    assert not torch.allclose(together, guide(*branches, 4.5, 0, PLAN, paper(method="cfg")))
    torch.testing.assert_close(together[1:], guide(*(x[1:] for x in branches), 4.5, 0, PLAN, settings))
    torch.testing.assert_close(
        100 * together, guide(*(100 * x for x in branches), 4.5, 0, PLAN, settings), rtol=1e-3, atol=1e-3
    )


def test_a_run_says_when_the_bound_held_everywhere():
    corrector = Corrector(PLAN, paper(alpha0=1), Trace())
    u, t, e = predictions(0)
    corrector(t - u, [t - u], 4.5, 0)
    assert "changed nothing" in corrector.describe()
    corrector(t - u, [t - e], 4.5, 0)
    corrector(t - u, [t - u], 4.5, 0)
    assert "changed the result" in corrector.describe()


def test_a_run_measures_alpha0_once():
    corrector = Corrector(PLAN, paper(alpha0=None, bound="literal"), Trace())
    u, t, e = predictions(0)
    corrector(t - u, [t - e], 4.5, 0)
    first = corrector.alpha0.clone()
    corrector(9 * (t - u), [t - e], 4.5, 0.1)
    assert torch.equal(corrector.alpha0, first)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("seed", range(3))
def test_half_precision_is_worked_in_float32(seed, dtype):
    # Squared norms of this size overflow float16.
    halves = [(60 * x).to(dtype) for x in predictions(seed, (1, 16, 4, 24, 24))]
    out = guide(*halves, 4.5, 0, PLAN, paper())
    assert out.dtype == dtype and out.isfinite().all()
    assert torch.equal(out, guide(*(x.float() for x in halves), 4.5, 0, PLAN, paper()).to(dtype))


def test_one_frame_gets_the_whole_push():
    branches = predictions(0, (2, 3, 1, 4, 4))
    assert torch.equal(
        guide(*branches, 4.5, 0, PLAN, paper()), guide(*branches, 4.5, 0, PLAN, paper(method="no_frame"))
    )


@pytest.mark.parametrize("options", [{}, {"bound": "literal"}, {"method": "always_add"}])
@pytest.mark.parametrize("alpha0", [5, None])
def test_zero_direction_or_update_changes_nothing(options, alpha0):
    u, t, _ = predictions(0)
    settings = paper(alpha0=alpha0, **options)
    assert torch.equal(guide(u, t, t, 4.5, 0, PLAN, settings), u + 4.5 * (t - u))
    assert torch.equal(guide(t, t, t, 4.5, 0, PLAN, settings), t)


@pytest.mark.parametrize("seed", SEEDS)
def test_rounding_noise_is_not_amplified(seed):
    u, t, _ = predictions(seed, (1, 16, 4, 16, 16))
    e = t * (1 + 1e-6 * torch.randn(t.shape, generator=torch.Generator().manual_seed(seed + 50)))
    delta = 4.5 * (t - u)
    assert (guide(u, t, e, 4.5, 0, PLAN, paper()) - u - delta).norm() < 1e-3 * delta.norm()


@pytest.mark.parametrize(
    "options", [{}, {"alpha0": None}, {"alpha0": None, "method": "always_add"}, {"skip_frames": 1}, {"hold": 1}]
)
def test_no_value_is_read_back_to_the_host(options):
    # Meta tensors hold no values, so any sync raises.
    out = guide(*(x.to("meta") for x in predictions(0)), 4.5, 0, PLAN, paper(**options))
    assert out.is_meta


def test_inputs_are_left_alone():
    branches = predictions(0)
    guide(*branches, 4.5, 0, PLAN, paper())
    assert all(map(torch.equal, branches, predictions(0)))


def test_reference_frames_are_untouched_and_do_not_shift_gamma():
    u, t, e = predictions(0, (1, 3, 9, 2, 2))
    got = Corrector(PLAN, paper(), Trace(), leading=2, trailing=1)(t - u, [t - e], 4.5, 0)
    torch.testing.assert_close(got, reference.correction(u, t, e, 4.5, 0, alpha=3, frames=range(2, 8), hold=0).float())


def test_guide_follows_the_schedule_and_takes_none_for_unneeded_branches():
    u, t, _ = predictions(0)
    assert torch.equal(guide(u, t, None, 4.5, 0.1, PLAN, Settings()), u + 4.5 * (t - u))
    assert torch.equal(guide(None, t, None, 4.5, 0.25, PLAN, Settings(schedule="fast")), t)
    assert needed_branches(0.09, PLAN, Settings()).counterfactual
    with pytest.raises(ValueError, match="counterfactual is None"):
        guide(u, t, None, 4.5, 0.09, PLAN, Settings())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cfg": math.nan}, "cfg is nan"),
        ({"progress": 1.5}, "progress is 1.5.*from 0 to 1"),
        ({"counterfactual": torch.zeros(1, 3, 5, 2, 4)}, r"counterfactual has shape \(1, 3, 5, 2, 4\).*same latent"),
        ({"text": torch.zeros(2, 3, 2, 4)}, r"text has shape.*\[B, C, F, H, W\]"),
        ({"settings": paper(skip_frames=5)}, "skip_frames leaves nothing"),
    ],
)
def test_bad_arguments_are_named(change, message):
    arguments = dict(zip(("uncond", "text", "counterfactual"), predictions(0), strict=True))
    with pytest.raises(ValueError, match=message):
        guide(**{**arguments, "cfg": 4.5, "progress": 0, "plan": PLAN, "settings": paper(), **change})
