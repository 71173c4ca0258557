"""The Muon optimiser (Jordan et al., 2024). torch.optim.Muon works in bfloat16, which crawls on a CPU."""

from collections.abc import Mapping

import torch
from torch import Tensor


@torch.no_grad()
def muon_step(momenta: Mapping[torch.nn.Parameter, Tensor], rate: float, decay: float) -> None:
    """`momenta` has a running mean of the gradient for each matrix to update."""
    for weight, momentum in momenta.items():
        assert weight.grad is not None
        momentum.lerp_(weight.grad, 0.05)
        update = 0.2 * max(weight.shape) ** 0.5 * _orthogonalise(weight.grad.lerp(momentum, 0.95))
        weight.sub_(rate * (update + decay * weight))


def _orthogonalise(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
