"""A node pack for the test server: loaders that give tiny random models in place of the files that they name."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().with_name("inside")))
import tiny_models

KINDS = {"mochi": "mochi", "t5xxl": "mochi", "hunyuan": "hunyuan", "clip_l": "hunyuan", "i2v": "wan22_i2v"}
KINDS |= {"wide": "wan_wide", "": "wan21"}


def kind(file):
    return next(name for part, name in KINDS.items() if part in file)


class VAE:
    latent_channels = 16

    def decode(self, latent, **_):
        return latent[:, :3].sigmoid().movedim(1, -1).repeat_interleave(8, 2).repeat_interleave(8, 3)

    def encode(self, pixels):
        return pixels[None, ::4, ::8, ::8, :1].movedim(-1, 1).repeat(1, 16, 1, 1, 1)

    decode_tiled = decode
    spacial_compression_encode = spacial_compression_decode = lambda self: 8
    temporal_compression_decode = lambda self: 4  # noqa: E731


def loader(output, load):
    inputs = {"required": {"file": ("STRING",)}}
    members = {"INPUT_TYPES": classmethod(lambda _: inputs), "RETURN_TYPES": (output,), "FUNCTION": "run"}
    return type("Loader", (), members | {"run": lambda _, file: (load(kind(file)),)})


NODE_CLASS_MAPPINGS = {
    "TinyUNETLoader": loader("MODEL", tiny_models.model),
    "TinyCLIPLoader": loader("CLIP", tiny_models.WordCLIP),
    "TinyDualCLIPLoader": loader("CLIP", tiny_models.WordCLIP),
    "TinyVAELoader": loader("VAE", lambda _: VAE()),
}
