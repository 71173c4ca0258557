"""TPD written out frame by frame in float64, straight from the formulas. It shares no code with tpd_core."""

import math

import numpy as np
import torch
from scipy.optimize import LinearConstraint, minimize


def frame_factor(i, count, gamma, beta, hold):
    """And the room between the floor and the ceiling, in CFG updates."""
    if count == 1:
        return 1, math.inf
    z = beta * (1 + hold) * ((i + hold / 2) / (count - hold) - gamma)
    s = 1 / (1 + math.exp(-z))
    return s - hold * (1 - s), math.exp(z) / hold if hold else math.inf


def correction(
    u, t, e, cfg, tau, *, alpha, gamma=0.5, beta=10, q=1, bound="relative", method="tpd", frames=None, hold=None
):
    """mu * a for [B, C, F, H, W] predictions. `frames` are those of the clip itself."""
    u, t, e = u.double(), t.double(), e.double()
    frames = range(t.shape[2]) if frames is None else frames
    hold = float((method, bound) == ("tpd", "relative")) if hold is None else hold
    out = torch.zeros_like(t)
    for item in range(len(t)):
        for i, frame in enumerate(frames):
            contrast = t[item, :, frame] - u[item, :, frame]
            delta, a = cfg * contrast, t[item, :, frame] - e[item, :, frame]
            factor, room = (1, math.inf) if method == "no_frame" else frame_factor(i, len(frames), gamma, beta, hold)
            lam = alpha * factor * (1 if method == "no_step" else (1 - tau) ** q)
            if method == "always_add":
                out[item, :, frame] = lam * a
                continue
            c, along = lam * a.norm() * (delta.norm() if bound == "relative" else 1), (a * delta).sum()
            excess = max(0, along - c - room * a.norm() * delta.norm()) if hold else 0
            mu = (max(0, c - along) - excess) / (a.norm() ** 2 + 1e-8)
            if bound == "relative":
                mu *= min(1, a.norm() / (0.02 * contrast.norm()))
            out[item, :, frame] = mu * a
    return out


def several_events(u, chain, cfg, tau, *, alphas, gammas, hold=1):
    """The same by a general QP solver. `chain` runs from the scene's prediction to the whole prompt's."""
    chain = torch.stack(list(chain)).double()
    out = torch.zeros_like(chain[0])
    for item, frame in np.ndindex(len(u), u.shape[2]):
        delta = (cfg * (chain[-1] - u))[item, :, frame].flatten().numpy()
        directions = chain.diff(dim=0)[:, item, :, frame].flatten(1).numpy()
        units, length = directions / np.linalg.norm(directions, axis=1, keepdims=True), np.linalg.norm(delta)
        # The answer lies in the span of the directions, which keeps the problem small.
        basis, slabs = np.linalg.qr(units.T)[0], []
        for unit, alpha, gamma in zip(units, alphas, gammas, strict=True):
            factor, room = frame_factor(frame, u.shape[2], gamma, 10, hold)
            low = alpha * (1 - tau) * factor - unit @ delta / length
            slabs += [LinearConstraint(unit @ basis, low, low + room if room < 1e3 else np.inf)] * (alpha > 0)
        found = minimize(
            lambda x: (x @ x / 2, x), np.zeros(len(units)), jac=True, method="SLSQP", constraints=slabs, tol=1e-12
        )
        out[item, :, frame] = torch.from_numpy(length * basis @ found.x).view_as(out[item, :, frame])
    return out


def window_gain(levels, window_steps):
    return min(10, max(1, 0.05 / float(levels[0] - levels[window_steps])))
