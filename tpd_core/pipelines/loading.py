"""Loads a video pipeline from the hub or a folder. The name may come from a stranger, so no code in it is run."""

from pathlib import Path
from typing import Any

import torch

from ..hub import best_device, hub_name_or_folder
from .families import FAMILIES, Family

MINIATURE = "miniature"
DIFFUSERS_WITH_EVERY_CLASS = "0.44"


def load_pipeline(name: str, device: torch.device | None = None, from_image: bool = False) -> Any:
    """A pipeline for `generate`, with VAE tiling on.

    `name` is a Hugging Face name, a folder or `miniature`, which always runs on the CPU. `device` defaults to the best
    there is. On an accelerator the weights have the model's own precision, and each model is there only while it works.
    `from_image` picks the image-to-video class.
    """
    source, stock_class = _checked(name, from_image)
    if stock_class is None:
        from ..miniature.pipeline import load_pipeline as load_miniature

        return load_miniature()
    device = device or best_device()
    dtypes = {"default": torch.float32} if device.type == "cpu" else FAMILIES[stock_class.__name__].dtypes(source)
    # Pickled weights could run code.
    pipe = stock_class.from_pretrained(source, torch_dtype=dtypes, use_safetensors=True)
    pipe.vae.enable_tiling()
    if device.type != "cpu":
        pipe.enable_model_cpu_offload(device=device)
    return pipe


def require_pipeline(name: str, from_image: bool = False) -> None:
    """Make the checks of `load_pipeline` that need only model_index.json. No weights are fetched or loaded."""
    _checked(name, from_image)


def _checked(name: str, from_image: bool) -> tuple[str, Any]:
    """Where the pipeline is, and its class in diffusers. The miniature has none."""
    source = hub_name_or_folder("pipeline", name)
    if name.strip() == MINIATURE and not Path(source, "model_index.json").is_file():
        if from_image:
            raise ValueError("The miniature makes clips from text alone; give it no image.")
        return source, None
    import diffusers

    try:
        index = diffusers.DiffusionPipeline.load_config(source)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"pipeline is {name!r}, but no model_index.json could be read there. Give a diffusers folder, a "
            f"Hugging Face name or {MINIATURE}. ({str(error).splitlines()[0]})"
        ) from None
    saved_as = index.get("_class_name")
    if not isinstance(saved_as, str) or saved_as not in FAMILIES:
        raise ValueError(f"pipeline {name!r} is a {saved_as}. TPD knows {', '.join(FAMILIES)}.")
    family = FAMILIES[saved_as]
    _require_stock_parts(name, source, index, family)
    class_name = family.image_class if from_image else family.text_class
    if class_name is None or not (class_name == saved_as or family.takes_text_and_image(index)):
        if from_image:
            raise ValueError(f"pipeline {name!r} takes no image; leave it out, or choose an image-to-video model.")
        raise ValueError(f"pipeline {name!r} needs an image to start from; give one, or choose a text-to-video model.")
    if not hasattr(diffusers, class_name):
        raise ValueError(
            f"diffusers {diffusers.__version__} has no {class_name}. Install a version that has it: "
            f'pip install "diffusers=={DIFFUSERS_WITH_EVERY_CLASS}.*"'
        )
    return source, getattr(diffusers, class_name)


def _require_stock_parts(name: str, source: str, index: dict[str, Any], family: Family) -> None:
    """diffusers imports whatever module an entry names, or a file of that name. The Auto classes can fetch code."""
    for part, entry in index.items():
        if isinstance(entry, list) and any(entry):
            class_name = str(entry[-1])
            is_auto = class_name.startswith("Auto") and not class_name.startswith(("Autoencoder", "AutoGuidance"))
            if entry[0] not in family.libraries or is_auto or Path(source, part, f"{entry[0]}.py").exists():
                raise ValueError(
                    f"pipeline {name!r} wants {entry} for its {part}. TPD runs no code from a model's files."
                )
