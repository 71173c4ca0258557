"""The model files, as ComfyUI's own examples name them."""

from .graph import ModelFile

HUB = "https://huggingface.co"


def _repackaged(repository: str, directory: str, name: str) -> ModelFile:
    url = f"{HUB}/Comfy-Org/{repository}/resolve/main/split_files/{directory}/{name}.safetensors"
    return ModelFile(directory, url)


def _top_level(repository: str, directory: str, name: str) -> ModelFile:
    return ModelFile(directory, f"{HUB}/{repository}/resolve/main/{name}.safetensors")


def wan22_model(task: str, noise: str) -> ModelFile:
    return _repackaged("Wan_2.2_ComfyUI_Repackaged", "diffusion_models", f"wan2.2_{task}_{noise}_noise_14B_fp8_scaled")


def wan22_four_step_lora(noise: str) -> ModelFile:
    return _repackaged("Wan_2.2_ComfyUI_Repackaged", "loras", f"wan2.2_i2v_lightx2v_4steps_lora_v1_{noise}_noise")


MOCHI = _repackaged("mochi_preview_repackaged", "diffusion_models", "mochi_preview_bf16")
MOCHI_TEXT = _repackaged("mochi_preview_repackaged", "text_encoders", "t5xxl_fp16")
MOCHI_VAE = _repackaged("mochi_preview_repackaged", "vae", "mochi_vae")

HUNYUAN = _repackaged("HunyuanVideo_repackaged", "diffusion_models", "hunyuan_video_t2v_720p_bf16")
HUNYUAN_CLIP = _top_level("comfyanonymous/flux_text_encoders", "text_encoders", "clip_l")
HUNYUAN_TEXT = _repackaged("HunyuanVideo_repackaged", "text_encoders", "llava_llama3_fp8_scaled")
HUNYUAN_VAE = _repackaged("HunyuanVideo_repackaged", "vae", "hunyuan_video_vae_bf16")

WAN21 = _repackaged("Wan_2.1_ComfyUI_repackaged", "diffusion_models", "wan2.1_t2v_1.3B_fp16")
WAN_TEXT = _repackaged("Wan_2.1_ComfyUI_repackaged", "text_encoders", "umt5_xxl_fp8_e4m3fn_scaled")
WAN_VAE = _repackaged("Wan_2.1_ComfyUI_repackaged", "vae", "wan_2.1_vae")

LTX2 = _top_level("Lightricks/LTX-2", "checkpoints", "ltx-2-19b-dev-fp8")
LTX2_TEXT = _repackaged("ltx-2", "text_encoders", "gemma_3_12B_it_fp4_mixed")
LTX2_UPSCALER = _top_level("Lightricks/LTX-2", "latent_upscale_models", "ltx-2-spatial-upscaler-x2-1.0")
LTX2_LORA = _top_level("Lightricks/LTX-2", "loras", "ltx-2-19b-distilled-lora-384")
