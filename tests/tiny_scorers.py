"""Tiny instances of transformers' real CLIP, SigLIP and BLIP classes, with random weights, saved as folders."""

import json
import string
from pathlib import Path

import torch
import transformers

LIMIT = 64
_TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_VISION = {**_TOWER, "image_size": 32, "patch_size": 8, "initializer_range": 0.2}


def _save(folder, model, tokenizer, processor, image_processor):
    torch.manual_seed(0)
    model().save_pretrained(folder)
    processor(image_processor=image_processor, tokenizer=tokenizer).save_pretrained(folder)
    return str(folder)


def save_clip(folder):
    """Its tokens are single letters."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    letters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    ends = {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1}
    text = {**_TOWER, **ends, "vocab_size": len(tokens), "max_position_embeddings": LIMIT}
    config = transformers.CLIPConfig(text_config=text, vision_config=_VISION, projection_dim=16)
    return _save(
        folder,
        lambda: transformers.CLIPModel(config),
        transformers.CLIPTokenizer.from_pretrained(folder),
        transformers.CLIPProcessor,
        transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
    )


def save_blip(folder):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    words = "[PAD] [UNK] [CLS] [SEP] [MASK] a calm bay storm lake red ball sun over the in".split()
    (folder / "vocab.txt").write_text("\n".join(words))
    text = {**_TOWER, "vocab_size": len(words), "bos_token_id": 2, "sep_token_id": 3, "initializer_range": 0.5}
    config = transformers.BlipConfig(text_config=text, vision_config=_VISION, initializer_range=0.5)
    return _save(
        folder,
        lambda: transformers.BlipForConditionalGeneration(config),
        transformers.BertTokenizer.from_pretrained(folder),
        transformers.BlipProcessor,
        transformers.BlipImageProcessor(size={"height": 32, "width": 32}),
    )
