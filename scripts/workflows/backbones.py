"""The everyday models, from their loaders to their frames, with the settings of ComfyUI's own templates."""

from . import files, parts
from .graph import Graph, Link, Value
from .parts import Rendered

WAN_NEGATIVE = "blurry, overexposed, washed out, low quality, subtitles, deformed"
LTX_FIRST_SIGMAS = "1.0, 0.99375, 0.9875, 0.98125, 0.975, 0.909375, 0.725, 0.421875, 0.0"
LTX_SECOND_SIGMAS = "0.85, 0.725, 0.4219, 0.0"


def h3(graph: Graph, prompt: str, from_image: bool = False) -> Rendered:
    length, fps = 124, 24
    graph.group("Models")
    model = graph.add("UNETLoader", unet_name=files.H3)[0]
    clip = graph.add("CLIPLoader", clip_name=files.H3_TEXT, type="minimax")[0]
    vae, audio_vae = (graph.add("VAELoader", vae_name=file)[0] for file in (files.H3_VAE, files.H3_AUDIO_VAE))
    tpd = parts.tpd(graph, clip)
    text = prompt if from_image else parts.timeline(graph, prompt, length, fps)
    graph.group("Prompt")
    picture = {"first_frame": graph.add("LoadImage", image="example.png")[0]} if from_image else {}
    size: dict[str, Value] = {"width": 640, "height": 640} if from_image else {"width": 864, "height": 480}
    start = graph.add("MiniMaxH3ImageToVideo", clip=tpd[0], vae=vae, prompt=text, length=length, **size, **picture)
    graph.group("Sampling")
    guider = graph.add("BasicGuider", model=model, conditioning=start[0])
    sampler = parts.sampler_parts(graph, "res_multistep", parts.simple_sigmas(graph, model, 20))
    latent = parts.sample(graph, guider, start[1], sampler)
    sound = graph.add("VAEDecodeAudio", samples=latent, vae=audio_vae)[0]
    return Rendered(parts.decode(graph, latent, vae), fps, parts.traced(tpd, latent), sound)


def ltx23(graph: Graph, prompt: str) -> Rendered:
    length, fps = 121, 24
    graph.group("Models")
    checkpoint = graph.add("CheckpointLoaderSimple", ckpt_name=files.LTX23)
    model = graph.add("LoraLoaderModelOnly", model=checkpoint[0], lora_name=files.LTX23_LORA, strength_model=0.5)[0]
    clip = graph.add("LTXAVTextEncoderLoader", text_encoder=files.LTX23_TEXT, ckpt_name=files.LTX23)[0]
    vae, audio_vae = checkpoint[2], graph.add("LTXVAudioVAELoader", ckpt_name=files.LTX23)[0]
    upscaler = graph.add("LatentUpscaleModelLoader", model_name=files.LTX23_UPSCALER)[0]
    tpd = parts.tpd(graph, clip)
    graph.group("Prompt")
    positive = graph.add("CLIPTextEncode", "Prompt", clip=tpd[0], text=prompt)[0]
    timed = graph.add("LTXVConditioning", positive=positive, negative=positive, frame_rate=fps)
    picture = graph.add("LTXVPreprocess", image=graph.add("LoadImage", image="example.png")[0], img_compression=18)[0]

    def stage(video: Link, audio: Link, sigmas: str, hold: float) -> Link:
        video = graph.add("LTXVImgToVideoInplace", vae=vae, image=picture, latent=video, strength=hold)[0]
        latent = graph.add("LTXVConcatAVLatent", video_latent=video, audio_latent=audio)[0]
        return parts.sample(graph, guider, latent, shared | {"sigmas": graph.add("ManualSigmas", sigmas=sigmas)[0]})

    graph.group("Start")
    video = graph.add("EmptyLTXVLatentVideo", width=640, height=352, length=length)[0]
    audio = graph.add("LTXVEmptyLatentAudio", audio_vae=audio_vae, frames_number=length, frame_rate=fps)[0]
    guider = graph.add("BasicGuider", model=model, conditioning=timed[0])
    shared = parts.noise_and_sampler(graph, "euler")
    graph.group("Sampling at half size")
    small = stage(video, audio, LTX_FIRST_SIGMAS, 0.7)
    streams = graph.add("LTXVSeparateAVLatent", av_latent=small)
    graph.group("Upscaling")
    video = graph.add("LTXVLatentUpsampler", samples=streams[0], upscale_model=upscaler, vae=vae)[0]
    latent = stage(video, streams[1], LTX_SECOND_SIGMAS, 1.0)
    graph.group("Decoding")
    streams = graph.add("LTXVSeparateAVLatent", av_latent=latent)  # ComfyUI 0.29 cannot tile the two as one
    frames = graph.add("VAEDecodeTiled", samples=streams[0], vae=vae, tile_size=768, temporal_size=4096)[0]
    sound = graph.add("LTXVAudioVAEDecode", samples=streams[1], audio_vae=audio_vae)[0]
    return Rendered(frames, fps, {}, sound)


def wan21_models(graph: Graph) -> tuple[Link, Link, Link]:
    """The model, the CLIP and the VAE."""
    graph.group("Models")
    model = graph.add("ModelSamplingSD3", model=graph.add("UNETLoader", unet_name=files.WAN21)[0], shift=8)[0]
    return model, *_wan_clip_and_vae(graph)


def _wan_clip_and_vae(graph: Graph) -> tuple[Link, Link]:
    clip = graph.add("CLIPLoader", clip_name=files.WAN_TEXT, type="wan")
    return clip[0], graph.add("VAELoader", vae_name=files.WAN_VAE)[0]


def wan21(graph: Graph, prompt: str) -> Rendered:
    model, clip, vae = wan21_models(graph)
    tpd = parts.tpd(graph, clip, fps="16")
    branches = parts.prompts(graph, tpd[0], prompt, WAN_NEGATIVE)
    graph.group("Sampling")
    empty = graph.add("EmptyHunyuanLatentVideo", width=832, height=480, length=33)[0]
    latent = parts.ksample(graph, model, branches, empty, steps=30, cfg=6, sampler_name="uni_pc")
    return Rendered(parts.decode(graph, latent, vae), 16, parts.traced(tpd, latent))


def wan22_from_image(graph: Graph, prompt: str) -> Rendered:
    """With the 4-step LoRAs."""
    graph.group("Models")
    models = []
    for noise in ("high", "low"):
        model = graph.add("UNETLoader", f"{noise.title()} noise", unet_name=files.wan22_model(noise))[0]
        model = graph.add("LoraLoaderModelOnly", model=model, lora_name=files.wan22_four_step_lora(noise))[0]
        models.append(graph.add("ModelSamplingSD3", model=model, shift=5)[0])
    clip, vae = _wan_clip_and_vae(graph)
    tpd = parts.tpd(graph, clip, fps="16")
    branches = parts.prompts(graph, tpd[0], prompt, "")
    graph.group("Start")
    image = graph.add("LoadImage", image="example.png")[0]
    start = graph.add("WanImageToVideo", **branches, vae=vae, start_image=image, width=640, height=640, length=81)
    graph.group("Sampling")

    def stage(title: str, **given: Value) -> Link:
        shared: dict[str, Value] = {"steps": 4, "cfg": 1.0, "sampler_name": "euler", "scheduler": "simple"}
        shared |= {"positive": start[0], "negative": start[1], "noise_seed": parts.SEED}
        return graph.add("KSamplerAdvanced", title, **shared, **given)[0]

    half = stage(
        "High noise", model=models[0], latent_image=start[2], end_at_step=2, return_with_leftover_noise="enable"
    )
    latent = stage("Low noise", model=models[1], latent_image=half, add_noise="disable", start_at_step=2)
    return Rendered(parts.decode(graph, latent, vae), 16, parts.traced(tpd, latent))
