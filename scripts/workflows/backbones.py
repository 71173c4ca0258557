"""Each model, from their loaders to their frames, with the settings of ComfyUI's own examples."""

from . import files, parts
from .graph import Graph, Link, Value
from .parts import Models, Rendered, Request, Text

MOCHI_CFG = 4.5


def mochi(graph: Graph, request: Request, cfg: float = MOCHI_CFG) -> Rendered:
    graph.group("Models")
    model = graph.add("UNETLoader", unet_name=files.MOCHI)[0]
    clip = graph.add("CLIPLoader", clip_name=files.MOCHI_TEXT, type="mochi")[0]
    vae = graph.add("VAELoader", vae_name=files.MOCHI_VAE)[0]
    text = parts.encode(graph, request, clip)
    graph.group("TPD")
    guide = parts.apply(graph, request, model, text)
    graph.group("Sampling", below=not request.settings)
    empty = graph.add("EmptyMochiLatentVideo", width=848, height=480, length=37)[0]
    latent = parts.ksample(graph, guide[0], text, empty, steps=30, cfg=cfg)
    return Rendered(text.plan, parts.decode(graph, latent, vae), 24, parts.traced(guide, latent))


def hunyuanvideo(graph: Graph, request: Request) -> Rendered:
    graph.group("Models")
    model = graph.add("UNETLoader", unet_name=files.HUNYUAN)[0]
    encoders = {"clip_name1": files.HUNYUAN_CLIP, "clip_name2": files.HUNYUAN_TEXT}
    clip = graph.add("DualCLIPLoader", **encoders, type="hunyuan_video")[0]
    vae = graph.add("VAELoader", vae_name=files.HUNYUAN_VAE)[0]
    text = parts.encode(graph, request, clip)
    graph.group("TPD")
    guide = parts.apply(graph, request, model, text)
    graph.group("Embedded guidance", below=True)
    positive = graph.add("FluxGuidance", conditioning=text.positive, guidance=6)[0]
    guider = graph.add("BasicGuider", model=guide[0], conditioning=positive)
    graph.group("Sampling")
    empty = graph.add("EmptyHunyuanLatentVideo", width=848, height=480, length=73)[0]
    sampler = parts.sampler_parts(graph, "euler", parts.simple_sigmas(graph, model, 20))
    latent = parts.sample(graph, guider, empty, sampler)
    frames = graph.add("VAEDecodeTiled", samples=latent, vae=vae, tile_size=256)[0]
    return Rendered(text.plan, frames, 24, parts.traced(guide, latent))


def cogvideox(graph: Graph, request: Request) -> Rendered:
    plan = parts.decompose(graph, request)
    graph.group("Sampling")
    given = {"plan": plan, "negative": request.negative, "seed": parts.SEED, **parts.controls(graph, request)}
    sampler = graph.add("TPDDiffusersSampler", pipeline="zai-org/CogVideoX-2b", **given)
    return Rendered(plan, sampler[0], sampler[1], {"trace": sampler[2]})


def wan21_models(graph: Graph) -> Models:
    graph.group("Models")
    model = graph.add("ModelSamplingSD3", model=graph.add("UNETLoader", unet_name=files.WAN21)[0], shift=8)[0]
    return Models(model, *_wan_clip_and_vae(graph))


def _wan_clip_and_vae(graph: Graph) -> tuple[Link, Link]:
    return graph.add("CLIPLoader", clip_name=files.WAN_TEXT, type="wan")[0], graph.add(
        "VAELoader", vae_name=files.WAN_VAE
    )[0]


def wan21(graph: Graph, request: Request, length: int = 33) -> Rendered:
    models = wan21_models(graph)
    text = parts.encode(graph, request, models.clip)
    graph.group("TPD")
    guide = parts.apply(graph, request, models.model, text)
    graph.group("Sampling", below=True)
    empty = graph.add("EmptyHunyuanLatentVideo", width=832, height=480, length=length)[0]
    latent = parts.ksample(graph, guide[0], text, empty, steps=30, cfg=6, sampler_name="uni_pc")
    return Rendered(text.plan, parts.decode(graph, latent, models.vae), 16, parts.traced(guide, latent))


def wan22(graph: Graph, request: Request, from_image: bool = False) -> Rendered:
    """From an image, it takes the 4-step LoRAs."""
    graph.group("Models")
    stages = []
    for noise in ("high", "low"):
        model = graph.add(
            "UNETLoader", f"{noise.title()} noise", unet_name=files.wan22_model("i2v" if from_image else "t2v", noise)
        )[0]
        if from_image:
            model = graph.add("LoraLoaderModelOnly", model=model, lora_name=files.wan22_four_step_lora(noise))[0]
        stages.append(graph.add("ModelSamplingSD3", model=model, shift=5)[0])
    clip, vae = _wan_clip_and_vae(graph)
    text = parts.encode(graph, request, clip)
    graph.group("TPD, once for each stage")
    high, low = (parts.apply(graph, request, model, text) for model in stages)
    graph.group("Start", below=True)
    size: dict[str, Value] = {"width": 640, "height": 640, "length": 81}
    if from_image:
        image = graph.add("LoadImage", image="example.png")[0]
        start = graph.add("WanImageToVideo", **text.branches, vae=vae, start_image=image, **size)
        text, empty = text._replace(positive=start[0], negative=start[1]), start[2]
    else:
        empty = graph.add("EmptyHunyuanLatentVideo", **size)[0]
    graph.group("Sampling")
    steps, cfg = (4, 1.0) if from_image else (20, 3.5)

    def stage(title: str, **given: Value) -> Link:
        shared: dict[str, Value] = {"steps": steps, "cfg": cfg, "sampler_name": "euler", "scheduler": "simple"}
        return graph.add("KSamplerAdvanced", title, **text.branches, noise_seed=parts.SEED, **shared, **given)[0]

    half = stage(
        "High noise", model=high[0], latent_image=empty, end_at_step=steps // 2, return_with_leftover_noise="enable"
    )
    latent = stage("Low noise", model=low[0], latent_image=half, add_noise="disable", start_at_step=steps // 2)
    return Rendered(text.plan, parts.decode(graph, latent, vae), 16, parts.traced(high, half))


def ltx2(graph: Graph, request: Request) -> Rendered:
    length, fps = 121, 24
    graph.group("Models")
    checkpoint = graph.add("CheckpointLoaderSimple", ckpt_name=files.LTX2)
    clip = graph.add("LTXAVTextEncoderLoader", text_encoder=files.LTX2_TEXT, ckpt_name=files.LTX2)[0]
    audio_vae = graph.add("LTXVAudioVAELoader", ckpt_name=files.LTX2)[0]
    distilled = graph.add("LoraLoaderModelOnly", model=checkpoint[0], lora_name=files.LTX2_LORA)[0]
    upscaler = graph.add("LatentUpscaleModelLoader", model_name=files.LTX2_UPSCALER)[0]
    text = parts.encode(graph, request, clip)
    graph.group("TPD")
    timed = graph.add("LTXVConditioning", **text.branches, frame_rate=fps)
    text = Text(text.plan, timed[0], text.counterfactual, timed[1])
    guide = parts.tpd_guider(graph, checkpoint[0], text, cfg=4)
    graph.group("Start, at half size", below=True)
    video = graph.add("EmptyLTXVLatentVideo", width=640, height=352, length=length)[0]
    audio = graph.add("LTXVEmptyLatentAudio", audio_vae=audio_vae, frames_number=length, frame_rate=fps)[0]
    empty = graph.add("LTXVConcatAVLatent", video_latent=video, audio_latent=audio)[0]
    graph.group("Sampling")
    sampler = parts.sampler_parts(graph, "euler_ancestral", graph.add("LTXVScheduler", latent=empty, steps=20))
    small = parts.sample(graph, guide, empty, sampler)
    streams = graph.add("LTXVSeparateAVLatent", av_latent=small)
    graph.group("Upscaling, without TPD")
    video = graph.add("LTXVLatentUpsampler", samples=streams[0], upscale_model=upscaler, vae=checkpoint[2])[0]
    large = graph.add("LTXVConcatAVLatent", video_latent=video, audio_latent=streams[1])[0]
    guider = graph.add("CFGGuider", model=distilled, **text.branches, cfg=1)
    sigmas = graph.add("ManualSigmas", sigmas="0.909375, 0.725, 0.421875, 0.0")[0]
    streams = graph.add(
        "LTXVSeparateAVLatent", av_latent=parts.sample(graph, guider, large, sampler | {"sigmas": sigmas})
    )
    frames = graph.add("VAEDecodeTiled", samples=streams[0], vae=checkpoint[2], temporal_size=4096)[0]
    sound = graph.add("LTXVAudioVAEDecode", samples=streams[1], audio_vae=audio_vae)[0]
    return Rendered(text.plan, frames, fps, parts.traced(guide, small), sound)
