"""alpha0 where the user left it blank. docs/miniature.md has the sweeps behind the constants."""

from torch import Tensor

from .projection import EPSILON, NOISE_FLOOR, Geometry
from .settings import Settings

DEFAULT_ALPHA0 = 3.0
ORDINARY_CFG = 3.0
MEASURED_ALPHA0 = 1.0  # times the measured length; the best of its sweep for both methods that use it


def automatic_alpha0(step: Geometry, settings: Settings) -> Tensor:
    """One number, or one for each batch item: [B, 1, 1].

    Below an ordinary cfg the update is too short to set the size of the push, so alpha0 grows to
    make up for it. The literal bound and Always-Add give alpha0 a unit, so it is measured.
    """
    cfg = step.cfg * step.along.new_ones(())
    boost = (ORDINARY_CFG / cfg.clamp(min=1)).clamp(min=1)
    if not settings.measures_alpha0:
        return DEFAULT_ALPHA0 * boost
    contrast, direction = (x.square().mean(1, keepdim=True).sqrt() for x in (step.contrast_length, step.lengths))
    measured = MEASURED_ALPHA0 * boost * cfg * contrast
    if settings.method != "always_add":
        return measured
    return measured / (direction.maximum(NOISE_FLOOR * contrast) + EPSILON)
