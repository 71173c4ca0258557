"""Serves a SmolLM2 or SmolVLM model on loopback with llama.cpp, which can hold it to a JSON schema."""

from pathlib import Path

import gguf_writing
from real_server import served

FILES = ["model.safetensors", "config.json", "preprocessor_config.json", "tokenizer*.json"]


def serving(model, folder):
    from huggingface_hub import snapshot_download

    checkpoint = Path(snapshot_download(model, allow_patterns=FILES))
    gguf_writing.write_text_model(checkpoint, folder / "model.gguf")
    command = ["llama-server", "--model", folder / "model.gguf", "--log-disable"]
    if not gguf_writing.has_vision(checkpoint):
        return served([*command, "--ctx-size", "4096"], model)
    gguf_writing.write_projector(checkpoint, folder / "mmproj.gguf")
    # Each of 4 queries gets 1280 tokens: 8 pictures of 68, 500 of text, and room for the answer.
    command += ["--mmproj", folder / "mmproj.gguf", "--parallel", "4", "--ctx-size", str(4 * 1280)]
    # conda-forge's CPU kernels use no AVX, so BLAS encodes a picture ten times as fast. It has no flash attention.
    return served(["env", "MTMD_BACKEND_DEVICE=BLAS", *command, "--flash-attn", "off"], model)
