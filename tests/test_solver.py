"""The projection onto several slabs against a general QP solver."""

import numpy as np
import pytest
import torch
from scipy.optimize import LinearConstraint, minimize

from tpd_core.guidance.solver import LEAST_SEPARATION, least_change


def change(directions, low, high):
    units, low, high = (torch.tensor(np.array(x), dtype=torch.float32) for x in (directions, low, high))
    return (least_change(units @ units.mT, low, high)[..., None] * units).sum(-2).numpy()


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def limits(rng, shape):
    low = rng.normal(size=shape)
    high = low + rng.exponential(size=shape) * rng.integers(0, 3, shape)
    return np.where(rng.random(shape) < 0.2, -np.inf, low), np.where(rng.random(shape) < 0.3, np.inf, high)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_matches_a_general_qp_solver(count):
    rng = np.random.default_rng(count)
    directions = unit(rng.normal(size=(80, count, 7)))
    separation = 1 / np.linalg.inv(directions @ directions.swapaxes(1, 2)).diagonal(axis1=1, axis2=2)
    directions = directions[separation.min(1) > LEAST_SEPARATION]
    low, high = limits(rng, directions.shape[:2])
    assert len(directions) > 60
    for found, units, floor, ceiling in zip(change(directions, low, high), directions, low, high, strict=True):
        bounds = [
            LinearConstraint(*one) for one in zip(units, floor, ceiling, strict=True) if np.isfinite(one[1:]).any()
        ]
        solved = minimize(
            lambda x: (x @ x / 2, x), np.zeros(7), jac=True, method="SLSQP", constraints=bounds, tol=1e-12
        )
        np.testing.assert_allclose(found, solved.x, atol=1e-4)


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("spread", [0, 1e-6, 1e-3, 0.03, 0.1, 0.3])
def test_nearly_parallel_or_opposed_directions_give_a_modest_and_steady_change(count, spread):
    rng = np.random.default_rng(count)
    shared = unit(rng.normal(size=(300, 1, 7))) * rng.choice([-1, 1], (300, count, 1))
    directions = unit(shared + spread * unit(rng.normal(size=(300, count, 7))))
    low, high = limits(rng, (300, count))
    found, asked = change(directions, low, high), np.linalg.norm(np.clip(0, low, high), axis=1)
    assert (np.linalg.norm(found, axis=1) <= 1e-6 + asked / (LEAST_SEPARATION / count) ** 0.5).all()
    nudged = change(unit(directions + 1e-5 * rng.normal(size=directions.shape)), low, high)
    assert np.abs(nudged - found).max() < 0.02


def test_contradicting_constraints_meet_halfway_and_leave_a_third_exact():
    found = change([[1, 0], [1, 0], [0, 1]], [3, -np.inf, 2], [np.inf, -1, np.inf])
    assert found[0] == pytest.approx(1, abs=0.05) and found[1] == pytest.approx(2)
