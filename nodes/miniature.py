"""TPDLoadMiniature."""

import json
from typing import Any

import comfy.latent_formats
import comfy.sd
import torch
from comfy_api.latest import io

from ..tpd_core.miniature import codec, vocabulary, weights
from .sockets import CATEGORY


class MiniatureCLIP:
    """What text-encoding nodes call on a CLIP."""

    def tokenize(self, text: str, **_: object) -> str:
        return text

    def encode_from_tokens_scheduled(
        self, tokens: str, add_dict: dict[str, Any] | None = None, **_: object
    ) -> list[Any]:
        return [[vocabulary.encode_prompts([tokens]), {"pooled_output": None, **(add_dict or {})}]]


class MiniatureVAE:
    """What the stock nodes call on a Wan VAE. Samplers rescale latents to that VAE's statistics."""

    latent_channels = codec.CHANNELS

    def __init__(self, linear_codec: codec.Codec) -> None:
        self._codec = linear_codec
        self._format = comfy.latent_formats.Wan21()

    def decode(self, latents: torch.Tensor, **_: object) -> torch.Tensor:
        return self._codec.decode(self._format.process_in(latents.float().cpu())).movedim(1, -1)

    def encode(self, pixels: torch.Tensor, **_: object) -> torch.Tensor:
        video = pixels[..., :3].float().cpu().movedim(-1, 0)[None]
        latents: torch.Tensor = self._format.process_out(self._codec.encode(video))
        return latents

    def spacial_compression_decode(self) -> int:
        return codec.CELL

    def temporal_compression_decode(self) -> int:
        return codec.FRAME_STRIDE

    decode_tiled, encode_tiled, spacial_compression_encode = decode, encode, spacial_compression_decode


class TPDLoadMiniature(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDLoadMiniature",
            display_name="TPD Load Miniature",
            category=CATEGORY,
            description="A tiny bundled Wan model for trying TPD on a CPU. Use a 64 x 64 latent of length 29. "
            f"Scenes: {'; '.join(vocabulary.SCENES)}. Events: {'; '.join(vocabulary.EVENTS)}.",
            outputs=[
                io.Model.Output("model", tooltip="Trained on 64 x 64 clips of 29 frames."),
                io.Clip.Output("clip", tooltip="Knows only the miniature's scenes and events."),
                io.Vae.Output("vae", tooltip="For the miniature's latents only."),
            ],
        )

    @classmethod
    def execute(cls) -> io.NodeOutput:
        state, linear_codec = weights.load_weights()
        sizes = {name: weights.ARCHITECTURE[name] for name in ("text_dim", "freq_dim")}
        sizes["num_heads"] = weights.ARCHITECTURE["num_attention_heads"]
        model = comfy.sd.load_diffusion_model_state_dict(
            weights.to_original_names(state),
            model_options={"dtype": torch.float32},
            metadata={"config": json.dumps({"transformer": sizes})},
        )
        model.model.model_sampling.set_parameters(shift=weights.SHIFT)
        return io.NodeOutput(model, MiniatureCLIP(), MiniatureVAE(linear_codec))
