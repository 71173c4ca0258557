"""Tiny instances of ComfyUI's real video model classes, with random weights."""

import zlib
from dataclasses import dataclass, field

import comfy.model_patcher
import comfy.nested_tensor
import torch
from comfy import supported_models as models

TEXT = 16
WAN = {"image_model": "wan2.1", "model_type": "t2v", "dim": 48, "num_heads": 2, "ffn_dim": 48, "num_layers": 2}
WAN |= {"text_dim": TEXT, "freq_dim": 16}
LTX = {"attention_head_dim": 12, "num_attention_heads": 2, "cross_attention_dim": 24, "num_layers": 2}
HUNYUAN = {
    **{"image_model": "hunyuan_video", "in_channels": 16, "out_channels": 16, "patch_size": [1, 2, 2]},
    **{"vec_in_dim": 8, "context_in_dim": TEXT, "hidden_size": 32, "mlp_ratio": 2.0, "num_heads": 2, "theta": 256},
    **{"depth": 1, "depth_single_blocks": 1, "axes_dim": [4, 6, 6], "qkv_bias": True, "guidance_embed": True},
    **{
        "byt5": False,
        "meanflow": False,
        "use_cond_type_embedding": False,
        "vision_in_dim": None,
        "meanflow_sum": False,
    },
}
MOCHI = {
    **{"image_model": "mochi_preview", "depth": 2, "num_heads": 2, "hidden_size_x": 64, "hidden_size_y": 32},
    **{"mlp_ratio_x": 192, "learn_sigma": False, "in_channels": 12, "qk_norm": True, "use_t5": True},
    **{"t5_feat_dim": TEXT, "timestep_scale": 1000.0, "posenc_preserve_area": True, "qkv_bias": False},
}
COGVIDEOX = {"image_model": "cogvideox", "num_attention_heads": 1, "num_layers": 2, "time_embed_dim": 16}
COGVIDEOX |= {"text_embed_dim": TEXT, "use_rotary_positional_embeddings": True}
LTX_AUDIO = {"audio_cross_attention_dim": 16, "audio_attention_head_dim": 8, "audio_num_attention_heads": 2}
LTX_AUDIO |= {"connector_attention_head_dim": 4, "connector_num_attention_heads": 2, "connector_num_layers": 1}


@dataclass
class Kind:
    config_class: type
    config: dict
    channels: int = 16
    padded: bool = True
    extras: tuple = field(default=())


KINDS = {
    "mochi": Kind(models.GenmoMochi, MOCHI, 12, extras=("attention_mask",)),
    "hunyuan": Kind(models.HunyuanVideo, HUNYUAN, padded=False, extras=("pooled_output",)),
    "cogvideox": Kind(models.CogVideoX_T2V, COGVIDEOX),
    "wan21": Kind(models.WAN21_T2V, WAN),
    "wan22": Kind(models.WAN22_T2V, WAN | {"in_dim": 48, "out_dim": 48}, 48),
    "ltxv": Kind(models.LTXV, LTX | {"image_model": "ltxv", "caption_channels": TEXT}, 128, extras=("attention_mask",)),
    "ltx2": Kind(models.LTXAV, LTX | LTX_AUDIO | {"image_model": "ltxav", "caption_channels": TEXT // 2}, 128),
}
VARIANTS = {
    "wan_wide": Kind(models.WAN21_T2V, WAN | {"patch_size": (1, 4, 8)}),  # few tokens, for a latent of real size
    "wan_i2v": Kind(models.WAN21_I2V, WAN | {"model_type": "i2v", "in_dim": 36}),
    "wan22_i2v": Kind(models.WAN21_T2V, WAN | {"in_dim": 36}),
    "vace": Kind(models.WAN21_Vace, WAN | {"model_type": "vace", "vace_layers": 1, "vace_in_dim": 96}),
    "animate": Kind(models.WAN22_Animate, WAN | {"model_type": "animate", "in_dim": 36, "num_layers": 5}),
    "animate2": Kind(getattr(models, "WAN_Animate2", None), WAN | {"model_type": "animate2", "in_dim": 36}),
}


def kind_of(name):
    return (KINDS | VARIANTS)[name]


def fill(module, seed=0):
    generator = torch.Generator().manual_seed(seed)
    for name, weight in module.named_parameters():
        noise = torch.randn(weight.shape, generator=generator)
        is_gain = weight.ndim == 1 and not name.endswith("bias")
        weight.data = 1 + 0.1 * noise if is_gain else noise * (weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.1)


def model(name, seed=0):
    config = kind_of(name).config_class(dict(kind_of(name).config))
    config.set_inference_dtype(torch.float32, None)
    built = config.get_model({})
    fill(built.diffusion_model, seed)
    if name == "cogvideox":  # its first input is in the thousands, which would drown the text in rounding
        built.diffusion_model.patch_embed.proj.weight.data /= 1000
    return comfy.model_patcher.ModelPatcher(built, torch.device("cpu"), torch.device("cpu"))


def latent(name, batch=1, frames=5, side=4):
    video = torch.zeros(batch, kind_of(name).channels, frames, side, side)
    return {
        "samples": comfy.nested_tensor.NestedTensor([video, torch.zeros(batch, 8, 6, 16)]) if name == "ltx2" else video
    }


class WordCLIP:
    """Gives each word a fixed vector, with the options and the padding that this model's own encoder gives."""

    def __init__(self, name):
        self._kind = kind_of(name)

    def tokenize(self, text):
        return [*text.split(), "<end>"]

    def encode_from_tokens_scheduled(self, words):
        vectors = torch.stack(
            [torch.randn(TEXT, generator=torch.Generator().manual_seed(zlib.crc32(w.encode()))) for w in words]
        )
        length = max(12, len(words)) if self._kind.padded else len(words)
        options = {
            "pooled_output": vectors.mean(0, keepdim=True)[:, :8],
            "attention_mask": (torch.arange(length) < len(words)).long()[None],
        }
        text = torch.nn.functional.pad(vectors, (0, 0, 0, length - len(words)))[None]
        return [[text, {name: options[name] for name in self._kind.extras}]]
