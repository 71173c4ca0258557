"""Keeps CLIP and BLIP loaded between clips, under ComfyUI's memory management."""

from functools import lru_cache
from typing import Any

import comfy.model_management
import comfy.model_patcher
import torch

WORKING_MEMORY = 2**30


@lru_cache(maxsize=3)
def _load(kind: Any, name: str) -> tuple[Any, Any]:
    pretrained = kind(name)
    # The patcher sets `device` on what it holds, which a transformers model does not allow.
    holder = torch.nn.ModuleList([pretrained.model])
    return pretrained, comfy.model_patcher.ModelPatcher(
        holder, comfy.model_management.get_torch_device(), torch.device("cpu")
    )


def on_device(*wanted: tuple[Any, str]) -> list[Any]:
    """Models by class and name, ready to run. ComfyUI moves them off the device again when it needs the room."""
    models, patchers = zip(*(_load(kind, name) for kind, name in wanted), strict=True)
    comfy.model_management.load_models_gpu(list(patchers), WORKING_MEMORY, force_full_load=True)
    return list(models)
