"""TPDLoadMiniature."""

import json
from typing import Any

import comfy.latent_formats
import comfy.sd
import torch
from comfy.patcher_extension import WrappersMP
from comfy.supported_models_base import ClipTarget
from comfy_api.latest import io

from ..tpd_core.miniature import codec, vocabulary, weights, world
from .sockets import CATEGORY

FRAMES = (world.KEY_FRAMES - 1) * codec.FRAME_STRIDE + 1
LATENT_SHAPE = (codec.CHANNELS, world.KEY_FRAMES, world.SIZE // codec.CELL, world.SIZE // codec.CELL)
REFUSAL = "miniature_refusal"


class MiniatureTokenizer:
    def __init__(self, **_: object) -> None:
        pass

    def tokenize_with_weights(self, text: str, *_: object, **__: object) -> dict[str, str]:
        return {"miniature": text}


class MiniatureTextEncoder(torch.nn.Module):
    """It has no weights. Text that it does not know is encoded as the empty prompt, as a negative such as "blurry"
    should be. Only the sampler can tell that it was a positive, and refuse it."""

    dtypes = ()

    def __init__(self, **_: object) -> None:
        super().__init__()

    def encode_token_weights(self, tokens: dict[str, str]) -> tuple[torch.Tensor, None, dict[str, str | None]]:
        try:
            caption, refusal = vocabulary.read_caption(tokens["miniature"]), None
        except ValueError as error:
            caption, refusal = vocabulary.Caption(), str(error)
        return vocabulary.encode_caption(caption)[None], None, {REFUSAL: refusal}

    def set_clip_options(self, *_: object) -> None:
        pass

    reset_clip_options = set_clip_options


def _require_what_it_knows(
    executor: Any, guider: Any, sigmas: Any, options: Any, callback: Any, noise: Any, *args: Any
) -> Any:
    """A SAMPLER_SAMPLE wrapper. Anything else would come out as stripes, or as another scene."""
    if noise.shape[1:] != LATENT_SHAPE:
        raise ValueError(
            f"The miniature makes only {world.SIZE} x {world.SIZE} clips of {FRAMES} frames; connect the latent "
            "output of TPD Load Miniature to the sampler."
        )
    for name, conds in guider.conds.items():
        for entry in conds if name != "negative" else ():
            if entry.get(REFUSAL):
                raise ValueError(entry[REFUSAL])
    return executor(guider, sigmas, options, callback, noise, *args)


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
            description="A tiny bundled Wan model for trying TPD on a CPU. "
            f"Scenes: {'; '.join(vocabulary.SCENES)}. Events: {'; '.join(vocabulary.EVENTS)}.",
            outputs=[
                io.Model.Output("model", tooltip="Trained on 64 x 64 clips of 29 frames."),
                io.Clip.Output("clip", tooltip="Knows only the miniature's scenes and events."),
                io.Vae.Output("vae", tooltip="For the miniature's latents only."),
                io.Latent.Output("latent", tooltip="An empty latent of the one size that the miniature knows."),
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
        model.add_wrapper_with_key(WrappersMP.SAMPLER_SAMPLE, "tpd_miniature", _require_what_it_knows)
        latent = {"samples": torch.zeros(1, *LATENT_SHAPE)}
        clip = comfy.sd.CLIP(ClipTarget(MiniatureTokenizer, MiniatureTextEncoder), disable_dynamic=True)
        return io.NodeOutput(model, clip, MiniatureVAE(linear_codec), latent)
