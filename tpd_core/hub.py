"""Where a pretrained model comes from, and where it runs."""

from pathlib import Path

import torch


def hub_name_or_folder(label: str, name: str) -> str:
    """`name` as people paste it: perhaps in quotes, or with a ~."""
    name = name.strip().strip('"')
    if not name:
        raise ValueError(f"{label} is empty; give a Hugging Face name or a folder.")
    return str(folder) if (folder := Path(name).expanduser()).is_dir() else name


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")
