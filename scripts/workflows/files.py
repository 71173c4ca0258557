"""The model files, as ComfyUI's own examples name them."""

from .graph import ModelFile

HUB = "https://huggingface.co"


def _repackaged(repository: str, directory: str, name: str) -> ModelFile:
    url = f"{HUB}/Comfy-Org/{repository}/resolve/main/split_files/{directory}/{name}.safetensors"
    return ModelFile(directory, url)


def _top_level(repository: str, directory: str, name: str) -> ModelFile:
    return ModelFile(directory, f"{HUB}/{repository}/resolve/main/{name}.safetensors")


def _h3(directory: str, name: str) -> ModelFile:
    return ModelFile(directory, f"{HUB}/Comfy-Org/MiniMax-H3/resolve/main/{directory}/{name}.safetensors")


def wan22_model(noise: str) -> ModelFile:
    return _repackaged("Wan_2.2_ComfyUI_Repackaged", "diffusion_models", f"wan2.2_i2v_{noise}_noise_14B_fp8_scaled")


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

LTX23 = _top_level("Lightricks/LTX-2.3-fp8", "checkpoints", "ltx-2.3-22b-dev-fp8")
LTX23_TEXT = _repackaged("ltx-2", "text_encoders", "gemma_3_12B_it_fp4_mixed")
LTX23_UPSCALER = _top_level("Lightricks/LTX-2.3", "latent_upscale_models", "ltx-2.3-spatial-upscaler-x2-1.1")
LTX23_LORA = _repackaged("ltx-2.3", "loras", "ltx_2.3_22b_distilled_1.1_lora_dynamic_fro09_avg_rank_111_bf16")

H3 = _h3("diffusion_models", "minimax_h3_fl2va_pruned_int8_convrot")
H3_TEXT = _h3("text_encoders", "qwen3vl_32b_minimax_h3_nvfp4_awq")
H3_VAE = _h3("vae", "minimax_h3_video_vae_fp16")
H3_AUDIO_VAE = _h3("vae", "minimax_h3_audio_vae_fp32")
