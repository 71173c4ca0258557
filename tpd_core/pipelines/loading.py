"""Loads a video pipeline from the hub or a folder. The name may come from a stranger, so no code in it is run."""

from typing import Any

import torch

from ..hub import best_device, hub_name_or_folder
from .families import FAMILIES

LAST_DIFFUSERS_WITH_MOCHI = "0.44"


def load_pipeline(name: str, device: torch.device | None = None) -> Any:
    """With VAE tiling on. On an accelerator it is bfloat16, and each model is there only while it works."""
    import diffusers

    source = hub_name_or_folder("pipeline", name)
    try:
        index = diffusers.DiffusionPipeline.load_config(source)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"pipeline is {name!r}, but no model_index.json could be read there. Give a diffusers folder or a "
            f"Hugging Face name. ({str(error).splitlines()[0]})"
        ) from None
    class_name = _stock_class_name(name, index)
    if not hasattr(diffusers, class_name):
        raise ValueError(
            f"diffusers {diffusers.__version__} has no {class_name}. Install a version that has it: "
            f'pip install "diffusers=={LAST_DIFFUSERS_WITH_MOCHI}.*"'
        )
    device = device or best_device()
    dtypes = {"default": torch.float32 if device.type == "cpu" else torch.bfloat16}
    if class_name == "WanPipeline":
        dtypes["vae"] = torch.float32  # as its authors advise
    # Pickled weights could run code.
    pipe = getattr(diffusers, class_name).from_pretrained(source, torch_dtype=dtypes, use_safetensors=True)
    pipe.vae.enable_tiling()
    if device.type != "cpu":
        pipe.enable_model_cpu_offload(device=device)
    return pipe


def _stock_class_name(name: str, index: dict[str, Any]) -> str:
    class_name = index.get("_class_name")
    if not isinstance(class_name, str) or class_name not in FAMILIES:
        raise ValueError(f"pipeline {name!r} is a {class_name}. TPD knows {', '.join(FAMILIES)}.")
    for part, entry in index.items():
        if isinstance(entry, list) and any(entry):
            # diffusers imports whatever module an entry names, and the Auto classes can fetch code.
            is_stock = entry[0] in ("diffusers", "transformers") and not str(entry[-1]).startswith(
                ("AutoModel", "AutoTok")
            )
            if not is_stock:
                raise ValueError(
                    f"pipeline {name!r} wants {entry} for its {part}. TPD runs no code from a model's files."
                )
    return class_name
