"""Compares encoded prompts."""

import torch


def is_same_text(left: torch.Tensor | None, right: torch.Tensor | None) -> bool:
    """Equal but for the rounding by which two runs of an encoder can differ."""
    if left is None or right is None or left.shape != right.shape:
        return False
    left, right = left.float(), right.to(left.device, torch.float32)
    return bool((left - right).norm() <= 1e-3 * right.norm())
