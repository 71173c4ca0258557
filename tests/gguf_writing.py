"""Writes SmolLM2 and SmolVLM checkpoints as the GGUF files that llama.cpp loads."""

import json

TEXT_NAMES = {
    "embed_tokens": "token_embd",
    "layers": "blk",
    "input_layernorm": "attn_norm",
    **{f"{part}_proj": f"attn_{part}" for part in "qkv"},
    "o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    **{f"{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
    "norm": "output_norm",
    "lm_head": "output",
}
VISION_NAMES = {
    "vision_model": "v",
    "patch_embedding": "patch_embd",
    "position_embedding": "position_embd",
    "layers": "blk",
    "layer_norm1": "ln1",
    **{f"{part}_proj": f"attn_{part}" for part in ("q", "k", "v", "out")},
    "layer_norm2": "ln2",
    "fc1": "ffn_up",
    "fc2": "ffn_down",
    "post_layernorm": "post_ln",
    "connector": "mm",
    "modality_projection": "model",
    "proj": "fc",
}
# The levels of transformers' module tree that GGUF names leave out.
UNNAMED = {"model", "text_model", "embeddings", "encoder", "self_attn", "mlp"}


def read(checkpoint, name):
    return json.loads((checkpoint / f"{name}.json").read_text())


def has_vision(checkpoint):
    return "vision_config" in read(checkpoint, "config")


def tensors(checkpoint, *, vision):
    """Gives the tensors of the vision half or of the text half, under their GGUF names."""
    from safetensors.torch import load_file

    names = VISION_NAMES if vision else TEXT_NAMES
    for name, weight in load_file(checkpoint / "model.safetensors").items():
        if name.startswith(("model.vision_model.", "model.connector.")) == vision:
            yield ".".join(names.get(part, part) for part in name.split(".") if part not in UNNAMED), weight


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_tokenizer(writer, checkpoint):
    import gguf

    tokenizer, chat = read(checkpoint, "tokenizer"), read(checkpoint, "tokenizer_config")
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | special  # SmolVLM's picture tokens come after the vocabulary
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_eos_token_id(ids[chat["eos_token"]])  # SmolVLM's config.json names one that ends none of its turns
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])


def write_text_model(checkpoint, path):
    import gguf

    config = read(checkpoint, "config")
    config = config.get("text_config", config)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_tokenizer(writer, checkpoint)
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weight in tensors(checkpoint, vision=False):
        if "attn_q" in name or "attn_k" in name:  # llama.cpp rotates neighbours, and transformers halves
            weight = weight.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(name, (weight.half() if weight.ndim > 1 else weight.float()).numpy())
    finish(writer)


def write_projector(checkpoint, path):
    """Writes the mmproj file: the picture encoder, and its projection into the text model's embeddings."""
    import gguf

    config, pixels = read(checkpoint, "config"), read(checkpoint, "preprocessor_config")
    vision = config["vision_config"]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    writer.add_vision_image_size(vision["image_size"])
    # No size to cut tiles from leaves only the overview. A size of one tile would encode each picture twice.
    writer.add_vision_preproc_image_size(0)
    writer.add_vision_image_mean(pixels["image_mean"])
    writer.add_vision_image_std(pixels["image_std"])
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_block_count(vision["num_hidden_layers"])
    writer.add_vision_feed_forward_length(vision["intermediate_size"])
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(vision["layer_norm_eps"])
    writer.add_vision_use_gelu(True)
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    for name, weight in tensors(checkpoint, vision=True):
        is_multiplied = weight.ndim > 1 and "position_embd" not in name  # what is added has to be float32
        writer.add_tensor(name, (weight.half() if is_multiplied else weight.float()).numpy())
    finish(writer)
