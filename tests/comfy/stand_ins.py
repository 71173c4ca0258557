"""A node pack for the test server: loaders that give tiny random models in place of the files that they name."""

import sys
from pathlib import Path
from types import SimpleNamespace

sys.path.append(str(Path(__file__).resolve().with_name("inside")))
import comfy.clip_vision
import folder_paths
import tiny_models
import torch
from aiohttp import web
from comfy.patcher_extension import WrappersMP
from comfy_api.latest import InputImpl, Types
from server import PromptServer

KINDS = {"mochi": "mochi", "t5xxl": "mochi", "hunyuan": "hunyuan", "clip_l": "hunyuan", "h3": "h3", "ltx": "ltx2"}
KINDS |= {"gemma": "ltx2", "animate_2": "animate2", "i2v": "wan22_i2v", "wide": "wan_wide", "": "wan21"}
TEXT_INPUTS = ("c_crossattn", "attention_mask", "text_token_tags", "seed")
seen = {"encoded": [], "passes": []}


@PromptServer.instance.routes.post("/stand_ins/seen")
async def take_what_was_seen(_):
    """Since the last call: the texts that were encoded, and each model pass's sigma, text and pictures."""
    response = web.json_response(seen)
    for items in seen.values():
        items.clear()
    return response


def kind(file):
    return next(name for part, name in KINDS.items() if part in file.lower())


def note_passes(run, x, sigma, concat, text, control, options, **others):
    def row(value, index):
        if isinstance(value, dict):
            return {name: row(item, index) for name, item in value.items() if name not in TEXT_INPUTS}
        return value[index] if torch.is_tensor(value) and len(value) == len(x) else value

    for index in range(len(x)):
        inputs = row({"latent": x, "concat": concat, **others}, index)
        pictures, words = tiny_models.pictures_in(inputs), tiny_models.pictures_in(text[index])
        seen["passes"].append({"sigma": float(sigma[index]), "text": words[0], "pictures": pictures})
    return run(x, sigma, concat, text, control, options, **others)


def model(file):
    made = tiny_models.model(kind(file))
    made.add_wrapper_with_key(WrappersMP.APPLY_MODEL, "stand_ins", note_passes)
    return made


def clip(file):
    made = tiny_models.clip(kind(file))
    made.cond_stage_model.encoded = seen["encoded"]
    return made


def vae(file):
    return (tiny_models.AudioVAE if "audio" in file else tiny_models.VAE)(kind(file))


def clip_vision(_):
    def encode_image(image, **_):
        output = comfy.clip_vision.Output()
        output.penultimate_hidden_states = image.mean().expand(1, 257, 1280).clone()
        return output

    return SimpleNamespace(encode_image=encode_image)


def loader(**outputs):
    inputs = {"required": {"file": ("STRING",)}}
    members = {"INPUT_TYPES": classmethod(lambda _: inputs), "RETURN_TYPES": tuple(outputs), "FUNCTION": "run"}
    return type("Loader", (), members | {"run": lambda _, file: tuple(load(file) for load in outputs.values())})


class VideoCombine:
    """Lists its file as Video Helper Suite does: under `gifs`, with more than its place."""

    RETURN_TYPES, FUNCTION, OUTPUT_NODE = (), "run", True

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"images": ("IMAGE",), "filename_prefix": ("STRING",), "pingpong": ("BOOLEAN",)}}

    def run(self, images, filename_prefix, pingpong):
        folder, name, _, subfolder, _ = folder_paths.get_save_image_path(
            filename_prefix, folder_paths.get_temp_directory()
        )
        InputImpl.VideoFromComponents(Types.VideoComponents(images, 8)).save_to(f"{folder}/{name}.mp4")
        file = {"filename": f"{name}.mp4", "subfolder": subfolder, "type": "temp", "format": "video/h264-mp4"}
        return {"ui": {"gifs": [file]}}


NODE_CLASS_MAPPINGS = {
    "VHS_VideoCombine": VideoCombine,
    "TinyUNETLoader": loader(MODEL=model),
    "TinyCheckpointLoaderSimple": loader(MODEL=model, CLIP=lambda _: None, VAE=vae),
    "TinyCLIPLoader": loader(CLIP=clip),
    "TinyDualCLIPLoader": loader(CLIP=clip),
    "TinyLTXAVTextEncoderLoader": loader(CLIP=clip),
    "TinyVAELoader": loader(VAE=vae),
    "TinyLTXVAudioVAELoader": loader(VAE=lambda _: tiny_models.AudioVAE("ltx2")),
    "TinyLatentUpscaleModelLoader": loader(LATENT_UPSCALE_MODEL=lambda _: tiny_models.upscaler()),
    "TinyCLIPVisionLoader": loader(CLIP_VISION=clip_vision),
}
