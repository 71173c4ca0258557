"""Tiny instances of ComfyUI's real video model classes, with random weights."""

import zlib
from dataclasses import dataclass, field
from types import SimpleNamespace

import comfy.model_patcher
import comfy.nested_tensor
import comfy.sd
import torch
from comfy import supported_models as models
from comfy.supported_models_base import ClipTarget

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
H3 = {"image_model": "minimax_h3", "hidden_size": 32, "num_layers": 2, "token_refiner_num_layers": 1, "text_dim": TEXT}
H3 |= {"num_attention_heads": 2, "attention_head_dim": 16, "rope_inv_freq_len": 2, "ffn_hidden_size": 32}
H3 |= {"timestep_input_dim": 16, "time_embed_hidden_size": 16, "time_embed_dim": 16}


@dataclass
class Kind:
    config_class: type
    config: dict
    channels: int = 16
    padded: bool = True
    extras: tuple = field(default=())
    audio: tuple = ()


KINDS = {
    "mochi": Kind(models.GenmoMochi, MOCHI, 12, extras=("attention_mask",)),
    "hunyuan": Kind(models.HunyuanVideo, HUNYUAN, padded=False, extras=("pooled_output",)),
    "cogvideox": Kind(models.CogVideoX_T2V, COGVIDEOX),
    "wan21": Kind(models.WAN21_T2V, WAN),
    "wan22": Kind(models.WAN22_T2V, WAN | {"in_dim": 48, "out_dim": 48}, 48),
    "ltxv": Kind(models.LTXV, LTX | {"image_model": "ltxv", "caption_channels": TEXT}, 128, extras=("attention_mask",)),
    "ltx2": Kind(
        models.LTXAV, LTX | LTX_AUDIO | {"image_model": "ltxav", "caption_channels": TEXT // 2}, 128, audio=(8, 6, 16)
    ),
}
if hasattr(models, "MiniMaxH3"):  # ComfyUI 0.29 lacks it
    KINDS["h3"] = Kind(models.MiniMaxH3, H3, 24, padded=False, extras=("minimax_token_tags",), audio=(32, 2, 6))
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
    if name == "h3":
        built.diffusion_model.rope.inv_freq.copy_(torch.tensor([1, 0.1]))
    if name == "cogvideox":  # its first input is in the thousands, which would drown the text in rounding
        built.diffusion_model.patch_embed.proj.weight.data /= 1000
    return comfy.model_patcher.ModelPatcher(built, torch.device("cpu"), torch.device("cpu"))


def latent(name, batch=1, frames=5, side=4):
    video = torch.zeros(batch, kind_of(name).channels, frames, side, side)
    audio = kind_of(name).audio
    return {"samples": comfy.nested_tensor.NestedTensor([video, torch.zeros(batch, *audio)]) if audio else video}


def pictures_in(value):
    """A word for each tensor among a tokenizer's arguments."""
    if torch.is_tensor(value):
        return [f"<picture {zlib.crc32(value.contiguous().numpy().tobytes())}>"]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [word for item in items for word in pictures_in(item)]


class WordTokenizer:
    def __init__(self, **_):
        pass

    def tokenize_with_weights(self, text, return_word_ids=False, **arguments):
        return {"words": [*pictures_in(arguments), *text.split(), "<end>"]}

    def decode(self, words, **_):
        return " ".join(words)


class WordEncoder(torch.nn.Module):
    """Gives each word a fixed vector, with the options and the padding that this model's own encoder gives."""

    dtypes = ()

    def __init__(self, kind, **_):
        super().__init__()
        self.kind, self.encoded, self.asked = kind, [], []
        self.answer = "a quiet bay where a storm rolls in"

    def set_clip_options(self, *_):
        pass

    reset_clip_options = set_clip_options

    def generate(self, tokens, **_):
        self.asked.append(" ".join(tokens["words"]))
        return self.answer.split()

    def encode_token_weights(self, tokens):
        words = [word for part in tokens.values() for word in part]
        self.encoded.append(" ".join(words).removesuffix("<end>").strip())
        vectors = torch.stack(
            [torch.randn(TEXT, generator=torch.Generator().manual_seed(zlib.crc32(w.encode()))) for w in words]
        )
        length = max(12, len(words)) if self.kind.padded else len(words)
        options = {
            "attention_mask": (torch.arange(length) < len(words)).long()[None],
            "minimax_token_tags": torch.tensor([int(not word.startswith("<picture")) for word in words]),
        }
        text = torch.nn.functional.pad(vectors, (0, 0, 0, length - len(words)))[None]
        pooled = vectors.mean(0, keepdim=True)[:, :8] if "pooled_output" in self.kind.extras else None
        return text, pooled, {name: value for name, value in options.items() if name in self.kind.extras}


def clip(name, tokenizer=WordTokenizer):
    """ComfyUI's own CLIP, around a text encoder with no weights."""
    target = ClipTarget(tokenizer, WordEncoder)
    target.params = {"kind": kind_of(name)}
    return comfy.sd.CLIP(target, disable_dynamic=True)


class VAE:
    """It has a model's shapes, and no weights."""

    def __init__(self, name):
        self.latent_channels = kind_of(name).channels
        self._stride, self._cell = {"h3": (4, 16), "ltx2": (8, 32)}.get(name, (4, 8))
        self.downscale_index_formula = (self._stride, self._cell, self._cell)
        statistics = SimpleNamespace(normalize=torch.clone, un_normalize=torch.clone)
        self.first_stage_model = SimpleNamespace(per_channel_statistics=statistics)

    def decode(self, latent, **_):
        return latent[:, :3].sigmoid().movedim(1, -1).repeat_interleave(8, 2).repeat_interleave(8, 3)

    def encode(self, pixels):
        cells = pixels[None, :: self._stride, :: self._cell, :: self._cell, :1]
        return cells.movedim(-1, 1).repeat(1, self.latent_channels, 1, 1, 1)

    def spacial_compression_encode(self):
        return self._cell

    def temporal_compression_decode(self):
        return self._stride

    decode_tiled, spacial_compression_decode = decode, spacial_compression_encode


class AudioVAE:
    audio_sample_rate = 32000

    def __init__(self, name):
        self._shape = kind_of(name).audio
        self.latent_channels = self._shape[0]
        self.first_stage_model = SimpleNamespace(
            latent_frequency_bins=16, output_sample_rate=32000, num_of_latents_from_frames=lambda *_: 6
        )

    def decode(self, latent):
        return latent.mean().tanh() * torch.linspace(0, 0.1, 8000).expand(1, 2, -1).movedim(1, -1)

    def encode(self, waveform):
        return waveform.mean() + torch.ones(1, *self._shape)


def upscaler():
    return comfy.model_patcher.ModelPatcher(
        torch.nn.Upsample(scale_factor=(1, 2, 2)), torch.device("cpu"), torch.device("cpu")
    )
