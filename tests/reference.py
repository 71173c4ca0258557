"""Both rules written out frame by frame in float64, straight from docs/method.md. No code is shared with tpd_core."""

import math

import numpy as np
import torch
from scipy.ndimage import gaussian_filter


def correction(u, t, e, cfg, tau, *, alpha, gamma=0.5, beta=10, q=1, method="tpd", frames=None):
    """The paper's mu * a for [B, C, F, H, W] predictions. `frames` are those of the clip itself."""
    u, t, e = u.double(), t.double(), e.double()
    frames = range(t.shape[2]) if frames is None else frames
    out = torch.zeros_like(t)
    for item in range(len(t)):
        for i, frame in enumerate(frames):
            delta, a = cfg * (t[item, :, frame] - u[item, :, frame]), t[item, :, frame] - e[item, :, frame]
            is_flat = method == "no_frame" or len(frames) == 1
            factor = 1 if is_flat else 1 / (1 + math.exp(-beta * (i / len(frames) - gamma)))
            lam = alpha * factor * (1 if method == "no_step" else (1 - tau) ** q)
            mu = max(0, lam * a.norm() - (a * delta).sum()) / (a.norm() ** 2 + 1e-8)
            out[item, :, frame] = (lam if method == "always_add" else mu) * a
    return out


def default_correction(denoised, direction, cfg, *, gamma=0.5, hold=1, strength=1, frames=None):
    """Our rule's change to the denoised latent, for one event on a step that lies wholly in the window."""
    frames = list(range(denoised.shape[2]) if frames is None else frames)
    out = np.zeros(denoised.shape)
    for item in range(len(denoised)):
        clip, a = (x[item, :, frames].double().transpose(0, 1).numpy() for x in (denoised, direction))
        onset = max(1, math.floor(gamma * (len(clip) - 1) + 0.5))
        weights = [(onset - i) ** 2 for i in range(onset)]
        opening, side_effect = (np.average(x[:onset], 0, weights) for x in (clip, a))
        late = [_blur(frame - side_effect) for frame in a[onset:]]
        shared = np.mean(late, 0)
        scale = math.sqrt(max(strength, 1) * max(1, 4096 / opening.size))
        shapes, pushes = [], []
        for i, change in enumerate([shared] * onset + [(frame + shared) / 2 for frame in late]):
            energy = (change**2).mean(0)
            shape = change * energy / (energy + 2 * energy.mean() + 1e-300)
            shape /= _size(shape) or 1
            shown = ((clip[i] - opening) * shape).sum() / ((shape**2).sum() or 1)
            peak = np.sqrt((shape**2).mean(0)).max()
            wanted = min(1.8 * scale * np.clip(1 - shown * peak / scale, 0, 1), 1.8 * scale - shown)
            shapes.append(shape)
            pushes.append(min(1, _size(change) / 0.006) * (max(shown, 0) if i < onset else wanted))
        counterweight = 0.3 * np.mean([max(push, 0) for push in pushes[onset:]])
        for i, frame in enumerate(frames):
            push = -hold * (pushes[i] + counterweight) if i < onset else pushes[i]
            out[item, :, frame] = push * shapes[i] - hold * max(cfg - 1, 0) * side_effect
    return min(strength, 1) * torch.from_numpy(out)


def window_share(levels, step, frame_size, strength=1):
    """How much of a step lies in our rule's window, for a run from pure noise."""
    before, after = (math.sqrt(frame_size) * (1 / max(float(level), 1e-9) - 1) for level in levels[step : step + 2])
    end = 5.5 * math.sqrt(max(strength, 1)) + math.sqrt(frame_size) * (1 / float(levels[0]) - 1)
    return 1 if step == 0 else float(np.clip((end - before) / (after - before), 0, 1))


def _blur(frame):
    deviation = math.sqrt(frame[0].size) / 20
    blurred, cover = (
        gaussian_filter(x, (0, deviation, deviation), mode="constant", truncate=20)
        for x in (frame, np.ones_like(frame))
    )
    return blurred / cover


def _size(frame):
    return ((frame**2).mean(0) ** 4).mean() ** (1 / 8)
