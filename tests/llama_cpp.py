"""Serves a SmolLM2 model on loopback with llama.cpp, which can hold it to a JSON schema."""

import json
from pathlib import Path

from real_server import served

NAMES = {"embed_tokens": "token_embd", "norm": "output_norm", "input_layernorm": "attn_norm", "layers": "blk"}
NAMES |= {"post_attention_layernorm": "ffn_norm", "o_proj": "attn_output"}
NAMES |= {f"{part}_proj": f"attn_{part}" for part in "qkv"} | {
    f"{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")
}


def write_gguf(model, path):
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    folder = Path(snapshot_download(model, allow_patterns=["model.safetensors", "config.json", "tokenizer*.json"]))
    config, tokenizer, chat = (
        json.loads((folder / f"{n}.json").read_text()) for n in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weight in load_file(folder / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and transformers halves
            weight = weight.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
        parts = (NAMES.get(part, part) for part in name.split(".")[1:] if part not in ("self_attn", "mlp"))
        writer.add_tensor(".".join(parts), (weight.half() if weight.ndim > 1 else weight.float()).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def serving(model, folder):
    write_gguf(model, folder / "model.gguf")
    return served(["llama-server", "--model", folder / "model.gguf", "--ctx-size", "4096", "--log-disable"], model)
