"""Turns the library's pictures into IMAGE values, and shows them on a node."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from comfy_api.latest import io, ui
from PIL import Image


def as_image_batch(pictures: Sequence[Image.Image]) -> torch.Tensor:
    return torch.from_numpy(np.stack([np.asarray(picture) for picture in pictures])) / 255


def preview(node: type[io.ComfyNode], images: torch.Tensor) -> dict[str, Any]:
    shown: dict[str, Any] = ui.PreviewImage(images, cls=node).as_dict()
    return shown
