"""TPD written out frame by frame in float64, straight from the formulas. It shares no code with tpd_core."""

import math

import torch


def correction(u, t, e, cfg, tau, *, alpha, gamma=0.5, beta=10, q=1, bound="relative", method="tpd", frames=None):
    """mu * a for [B, C, F, H, W] predictions. `frames` are those of the clip itself."""
    u, t, e = u.double(), t.double(), e.double()
    frames = range(t.shape[2]) if frames is None else frames
    out = torch.zeros_like(t)
    for item in range(len(t)):
        for i, frame in enumerate(frames):
            contrast = t[item, :, frame] - u[item, :, frame]
            delta, a = cfg * contrast, t[item, :, frame] - e[item, :, frame]
            lam = alpha
            if method != "no_step":
                lam *= (1 - tau) ** q
            if method != "no_frame" and len(frames) > 1:
                lam /= 1 + math.exp(-beta * (i / len(frames) - gamma))
            if method == "always_add":
                out[item, :, frame] = lam * a
                continue
            c = lam * a.norm() * (delta.norm() if bound == "relative" else 1)
            mu = max(0, c - (a * delta).sum()) / (a.norm() ** 2 + 1e-8)
            if bound == "relative":
                mu *= min(1, a.norm() / (0.02 * contrast.norm()))
            out[item, :, frame] = mu * a
    return out


def window_gain(levels, window_steps):
    return min(5, max(1, 0.05 / float(levels[0] - levels[window_steps])))
