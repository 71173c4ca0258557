"""The projection onto a few slabs at once, for every frame in one go.

With unit directions n_k, the least change x that puts each n_k . x between two limits is a sum of
those directions. Only their cosines are needed to find its coefficients.
"""

import torch
from torch import Tensor

# The squared sine of the angle (18 degrees) within which a direction counts as a blend of the others.
LEAST_SEPARATION = 0.1
_ROUNDING = 1e-4


def least_change(cosines: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """The coefficients [..., K], from cosines [..., K, K] and limits [..., K], which may be infinite.

    Each constraint is slack, at its floor or at its ceiling. All 3^K cases are solved, and the one
    that meets the optimality conditions is taken, so nothing iterates or waits for the device.
    """
    count = low.shape[-1]
    places = torch.arange(count, device=low.device)
    cases = torch.arange(3**count, device=low.device)[:, None] // 3**places % 3
    binds, identity = cases > 0, torch.eye(count, device=low.device)
    cosines, low, high = _steadied(cosines, identity)[..., None, :, :], low[..., None, :], high[..., None, :]
    targets = low.where(cases == 1, high).nan_to_num(posinf=0, neginf=0) * binds
    system = cosines.where(binds[:, :, None] & binds[:, None, :], identity)
    coefficients = _solve(system, targets[..., None])[..., 0]
    reached = (cosines * coefficients[..., None, :]).sum(-1)
    error = (reached - (reached - coefficients).clamp(low, high)).abs().amax(-1, keepdim=True)
    return coefficients.take_along_dim(error.argmin(-2, keepdim=True), -2)[..., 0, :]


def _steadied(cosines: Tensor, identity: Tensor) -> Tensor:
    """Softens the constraints whose directions are nearly blends of the others, and no other.

    Where such constraints disagree, meeting them all would take a huge step along the little in which they
    differ. Softened, they meet halfway.
    """
    inverse = _solve(cosines + _ROUNDING * identity, identity.expand_as(cosines))
    separation = 1 / inverse.diagonal(dim1=-2, dim2=-1)
    return cosines + (LEAST_SEPARATION - separation).clamp(min=0).diag_embed()


def _solve(matrix: Tensor, right: Tensor) -> Tensor:
    """Gauss-Jordan for positive definite matrices. torch.linalg waits for some devices, and is missing on others."""
    size = matrix.shape[-1]
    rows = torch.cat([matrix, right], -1)
    for k in range(size):
        pivot = rows[..., k, :] / rows[..., k, k, None]
        rows = rows - rows[..., k, None] * pivot[..., None, :]
        rows[..., k, :] = pivot
    return rows[..., size:]
