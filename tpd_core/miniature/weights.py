"""The miniature's architecture and its weights file."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from .codec import CHANNELS, Codec
from .vocabulary import TEXT_DIM

WEIGHTS = Path(__file__).with_name("miniature.safetensors")
SHIFT = 5.0  # of the noise levels, in training and by default in sampling
# The arguments of diffusers' WanTransformer3DModel.
ARCHITECTURE: dict[str, Any] = {
    "patch_size": (1, 2, 2),
    "num_attention_heads": 4,
    "attention_head_dim": 32,
    "in_channels": CHANNELS,
    "out_channels": CHANNELS,
    "text_dim": TEXT_DIM,
    "freq_dim": 64,
    "ffn_dim": 256,
    "num_layers": 4,
}
_ORIGINAL_NAMES = {
    "condition_embedder.": "",
    "time_embedder.linear_1": "time_embedding.0",
    "time_embedder.linear_2": "time_embedding.2",
    "text_embedder.linear_1": "text_embedding.0",
    "text_embedder.linear_2": "text_embedding.2",
    "time_proj.": "time_projection.1.",
    "attn1.": "self_attn.",
    "attn2.": "cross_attn.",
    "to_out.0": "o",
    ".to_": ".",
    "ffn.net.0.proj": "ffn.0",
    "ffn.net.2": "ffn.2",
    "norm2": "norm3",
    "scale_shift_table": "modulation",
    "proj_out": "head.head",
}


def save_weights(transformer: torch.nn.Module, codec: Codec, path: Path) -> None:
    tensors = {name: value.half() for name, value in transformer.state_dict().items()}
    tensors |= {f"codec.{name}": value.contiguous() for name, value in codec.state_dict().items()}
    save_file(tensors, path, metadata={"format_version": "1"})


def load_weights(path: Path = WEIGHTS) -> tuple[dict[str, torch.Tensor], Codec]:
    """The transformer's float32 state under diffusers' names, and the codec."""
    state = {name: value.float() for name, value in load_file(path).items()}
    codec = Codec()
    codec.load_state_dict({name: state.pop(f"codec.{name}") for name in codec.state_dict()})
    return state, codec


def to_original_names(state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The state under the names of Wan's own code, which ComfyUI uses."""

    def rename(name: str) -> str:
        for old, new in _ORIGINAL_NAMES.items():
            name = name.replace(old, new)
        return "head.modulation" if name == "modulation" else name

    return {rename(name): value for name, value in state.items()}
