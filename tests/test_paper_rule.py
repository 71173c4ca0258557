"""The paper's rule against hand-worked numbers, a frame-by-frame reference and a general QP solver."""

import random

import numpy as np
import pytest
import reference
import torch
from scipy.optimize import LinearConstraint, minimize

from tpd_core import GuidanceRun, Settings, decompose, guide

SEEDS = range(12)
PLAN = decompose("a calm bay where a storm rolls in", gamma=0.5, rho_early=0.8, rho_late=0.2)


def paper(**options):
    return Settings(**{"schedule": "paper", "alpha0": 5, "bound": "literal", **options})


def predictions(seed, shape=(2, 3, 5, 2, 4)):
    """Branches as alike as a model's are, with directions both along the update and against it."""
    generator = torch.Generator().manual_seed(seed)
    u, contrast, noise = (torch.randn(shape, generator=generator) for _ in range(3))
    lean = torch.randn(shape[0], 1, shape[2], 1, 1, generator=generator)
    t = u + 0.3 * contrast
    return u, t, t - 0.1 * (noise + lean * contrast)


def frames(tensor):
    return tensor.double().transpose(1, 2).flatten(2).flatten(0, 1)


def constraint(u, t, e, cfg, tau):
    """Each frame's delta, a and c, for PLAN and alpha0 = 5."""
    delta, a = frames(cfg * (t - u)), frames(t - e)
    count = t.shape[2]
    lam = (5 * 0.6 * (1 - tau) * torch.sigmoid(10 * (torch.arange(count) / count - 0.5))).repeat(len(t))
    return delta, a, lam * a.norm(dim=1)


@pytest.mark.parametrize("method", ["tpd", "always_add", "no_frame", "no_step", "no_rho"])
@pytest.mark.parametrize("seed", range(4))
def test_every_method_matches_the_formulas(seed, method):
    rng = random.Random(seed)
    u, t, e = predictions(seed, (2, 3, rng.choice([1, 2, 7]), 3, 2))
    cfg, tau, gamma, beta, q = rng.uniform(1, 9), rng.random(), rng.random(), rng.uniform(0, 20), rng.uniform(0, 3)
    plan = decompose(PLAN.prompt, gamma=gamma, rho_early=0.8, rho_late=0.2)
    got = guide(u, t, e, cfg, tau, plan, paper(method=method, beta=beta, q=q, strength=1.5))
    alpha = 1.5 * (5 if method == "no_rho" else 3)
    fix = reference.correction(u, t, e, cfg, tau, alpha=alpha, gamma=gamma, beta=beta, q=q, method=method)
    torch.testing.assert_close(got, (u + cfg * (t - u) + fix).float(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_matches_a_general_qp_solver(seed):
    u, t, e = predictions(seed)
    updates = frames(guide(u, t, e, 4.5, 0.1, PLAN, paper()) - u)
    for update, delta, a, c in zip(updates, *(x.numpy() for x in constraint(u, t, e, 4.5, 0.1)), strict=True):
        solved = minimize(
            lambda d, delta=delta: (0.5 * np.sum((d - delta) ** 2), d - delta),
            np.zeros_like(delta),
            jac=True,
            method="SLSQP",
            constraints=LinearConstraint(a[None], lb=c),
            tol=1e-10,
        )
        np.testing.assert_allclose(update, solved.x, atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_feasible_least_and_idle_where_the_bound_holds(seed):
    u, t, e = predictions(seed, (4, 3, 8, 2, 4))
    out = guide(u, t, e, 4.5, 0.1, PLAN, paper())
    delta, a, c = constraint(u, t, e, 4.5, 0.1)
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


@pytest.mark.parametrize("options", [{}, {"method": "always_add"}])
def test_automatic_alpha0_is_each_batch_items_own_and_has_no_unit(options):
    settings = paper(alpha0=None, **options)
    branches = predictions(0)
    together = guide(*branches, 4.5, 0, PLAN, settings)
    assert not torch.allclose(together, guide(*branches, 4.5, 0, PLAN, paper(method="cfg")))
    torch.testing.assert_close(together[1:], guide(*(x[1:] for x in branches), 4.5, 0, PLAN, settings))
    torch.testing.assert_close(
        100 * together, guide(*(100 * x for x in branches), 4.5, 0, PLAN, settings), rtol=1e-3, atol=1e-3
    )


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


@pytest.mark.parametrize("options", [{}, {"method": "always_add"}])
@pytest.mark.parametrize("alpha0", [5, None])
def test_zero_direction_or_update_changes_nothing(options, alpha0):
    u, t, _ = predictions(0)
    settings = paper(alpha0=alpha0, **options)
    assert torch.equal(guide(u, t, t, 4.5, 0, PLAN, settings), u + 4.5 * (t - u))
    assert torch.equal(guide(t, t, t, 4.5, 0, PLAN, settings), t)


@pytest.mark.parametrize(
    "options", [{}, {"alpha0": None}, {"alpha0": None, "method": "always_add"}, {"skip_frames": 1}]
)
def test_no_value_is_read_back_to_the_host(options):
    # Meta tensors hold no values, so any sync raises.
    out = guide(*(x.to("meta") for x in predictions(0)), 4.5, 0, PLAN, paper(**options))
    assert out.is_meta


def test_inputs_are_left_alone():
    branches = predictions(0)
    guide(*branches, 4.5, 0, PLAN, paper())
    assert all(map(torch.equal, branches, predictions(0)))


def test_hand_worked_frame():
    # delta = (-6, 8), a = (2, 0), lambda = 5 * 0.6 * 0.5 = 1.5: the first component is raised to 1.5.
    u, t, e = (torch.tensor(v).view(1, 2, 1, 1, 1) for v in ([0.0, 0.0], [-3.0, 4.0], [-5.0, 4.0]))
    assert guide(u, t, e, 2, 0.5, PLAN, paper()).flatten().tolist() == pytest.approx([1.5, 8.0])


@pytest.mark.parametrize(
    ("method", "cfg", "length", "alpha0"),
    [
        ("tpd", 4, 2, 20),
        ("tpd", 2, 2, 15),
        ("tpd", 0.5, 2, 7.5),
        ("always_add", 4, 2, 10),
        ("always_add", 4, 0.01, 200),
    ],
)
def test_hand_worked_alpha0(method, cfg, length, alpha0):
    # |t - u| is 5. A cfg from 1 to 3 counts as 3, and no direction counts as shorter than 5 / 50.
    u, t, e = (torch.tensor(v).view(1, 2, 1, 1, 1) for v in ([0.0, 0.0], [-3.0, 4.0], [-3.0 - length, 4.0]))
    run = GuidanceRun(PLAN, paper(alpha0=None, method=method), [1, 0.5, 0])
    run.guide(0, u, u, t, e, cfg)
    run.guide(1, u, u, 9 * t, e, cfg)  # it is measured once
    assert run.used_alpha0() == pytest.approx([alpha0]) and f"alpha0 {alpha0:g}" in run.describe()


@pytest.mark.parametrize("schedule", ["standard", "fast", "paper"])
def test_a_given_alpha0_means_the_same_in_a_run_and_in_guide(schedule):
    u, t, e = predictions(0)
    settings = paper(alpha0=3, schedule=schedule)
    run = GuidanceRun(PLAN, settings, [1, 0.9999, 0.9998, 0])
    expected = u + 4 * (t - u) + reference.correction(u, t, e, 4, 0, alpha=3 * 0.6).float()
    torch.testing.assert_close([run.guide(0, u, u, t, e, 4), guide(u, t, e, 4, 0, PLAN, settings)], [expected] * 2)


def test_at_beta_0_every_frame_gets_half_the_push():
    branches = predictions(0)
    half = guide(*branches, 4.5, 0, PLAN, paper(method="no_frame", alpha0=2.5))
    torch.testing.assert_close(guide(*branches, 4.5, 0, PLAN, paper(beta=0)), half)
