"""Tiny instances of diffusers' real video pipelines, with random weights and real text encoders."""

from functools import partial

import diffusers
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = ["<pad>", "<unk>", "a", "calm", "bay", "where", "storm", "rolls", "in", "blurry"]
TEXT = 16
PICTURE = Image.effect_mandelbrot((32, 32), (-2, -1, 1, 1), 9).convert("RGB")
LAYERS = {"intermediate_size": 16, "num_attention_heads": 2}
DECODER = {**LAYERS, "vocab_size": len(WORDS), "bos_token_id": 1, "eos_token_id": 1}
VISION = {**LAYERS, "hidden_size": 8, "num_hidden_layers": 2, "image_size": 8, "patch_size": 4}


def tokenizer(**options):
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("$A <unk>", special_tokens=[("<unk>", 1)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", unk_token="<unk>", **options)


def t5(config=transformers.T5Config, model=transformers.T5EncoderModel):
    encoder = model(config(vocab_size=len(WORDS), d_model=TEXT, d_kv=8, d_ff=16, num_layers=1, num_heads=2))
    return {"text_encoder": encoder, "tokenizer": tokenizer()}


def wan_transformer(**config):
    return diffusers.WanTransformer3DModel(
        num_attention_heads=2, attention_head_dim=12, text_dim=TEXT, freq_dim=16, ffn_dim=32, num_layers=3, **config
    )


def wan(stock="WanPipeline", config=None, **extra):
    return getattr(diffusers, stock)(
        **t5(transformers.UMT5Config, transformers.UMT5EncoderModel),
        vae=diffusers.AutoencoderKLWan(base_dim=3, dim_mult=[1, 1, 1, 1], num_res_blocks=1),
        scheduler=diffusers.UniPCMultistepScheduler(
            prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=3
        ),
        transformer=wan_transformer(**config or {}),
        **extra,
    )


def mochi():
    return diffusers.MochiPipeline(
        **t5(),
        vae=diffusers.AutoencoderKLMochi(
            encoder_block_out_channels=(32,) * 4, decoder_block_out_channels=(32,) * 4, layers_per_block=(1,) * 5
        ),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(invert_sigmas=True),
        transformer=diffusers.MochiTransformer3DModel(
            num_attention_heads=2,
            attention_head_dim=8,
            num_layers=3,
            pooled_projection_dim=16,
            text_embed_dim=TEXT,
            time_embed_dim=4,
        ),
    )


def cogvideox(stock="CogVideoXPipeline", in_channels=4, rotary=True, **config):
    return getattr(diffusers, stock)(
        **t5(),
        vae=diffusers.AutoencoderKLCogVideoX(
            block_out_channels=(8,) * 4, latent_channels=4, layers_per_block=1, norm_num_groups=2
        ),
        scheduler=diffusers.CogVideoXDDIMScheduler(prediction_type="v_prediction", timestep_spacing="trailing"),
        transformer=diffusers.CogVideoXTransformer3DModel(
            num_attention_heads=2,
            attention_head_dim=16,
            in_channels=in_channels,
            out_channels=4,
            time_embed_dim=8,
            text_embed_dim=TEXT,
            num_layers=3,
            sample_width=4,
            sample_height=4,
            sample_frames=17,
            max_text_seq_length=12,
            use_rotary_positional_embeddings=rotary,
            **config,
        ),
    )


def ltx(stock="LTXPipeline"):
    return getattr(diffusers, stock)(
        **t5(),
        vae=diffusers.AutoencoderKLLTXVideo(
            latent_channels=8,
            block_out_channels=(8,) * 4,
            decoder_block_out_channels=(8,) * 4,
            layers_per_block=(1,) * 5,
            decoder_layers_per_block=(1,) * 5,
            spatio_temporal_scaling=(True, True, False, False),
            decoder_spatio_temporal_scaling=(True, True, False, False),
            patch_size=2,
        ),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
        transformer=diffusers.LTXVideoTransformer3DModel(
            in_channels=8,
            out_channels=8,
            num_attention_heads=2,
            attention_head_dim=12,
            cross_attention_dim=24,
            num_layers=3,
            caption_channels=TEXT,
        ),
    )


def hunyuan(condition=None):
    llama = transformers.LlamaConfig(hidden_size=TEXT, num_hidden_layers=3, **DECODER)
    stock = diffusers.HunyuanVideoImageToVideoPipeline if condition else diffusers.HunyuanVideoPipeline
    return stock(
        **llava(llama) if condition else {"text_encoder": transformers.LlamaModel(llama), "tokenizer": tokenizer()},
        text_encoder_2=transformers.CLIPTextModel(
            transformers.CLIPTextConfig(hidden_size=8, num_hidden_layers=1, **DECODER)
        ),
        tokenizer_2=tokenizer(),
        vae=diffusers.AutoencoderKLHunyuanVideo(
            latent_channels=4, block_out_channels=(8,) * 4, layers_per_block=1, norm_num_groups=4
        ),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=7),
        transformer=diffusers.HunyuanVideoTransformer3DModel(
            in_channels=9 if condition == "latent_concat" else 4,
            image_condition_type=condition,
            out_channels=4,
            num_attention_heads=2,
            attention_head_dim=10,
            num_layers=2,
            num_single_layers=1,
            num_refiner_layers=1,
            text_embed_dim=TEXT,
            pooled_projection_dim=8,
            rope_axes_dim=(2, 4, 4),
        ),
    )


def clip_processor():
    return transformers.CLIPImageProcessor(size={"shortest_edge": 8}, crop_size={"height": 8, "width": 8})


def llava(llama):
    marks = ["<image>", "<|end_header_id|>"]
    llama.vocab_size += len(marks)
    vision = transformers.CLIPVisionConfig(**VISION | {"patch_size": 2})
    config = transformers.LlavaConfig(vision_config=vision, text_config=llama, image_token_index=len(WORDS))
    config.pad_token_id = 0
    words = tokenizer()
    words.add_tokens(marks)
    return {
        "text_encoder": transformers.LlavaForConditionalGeneration(config),
        "tokenizer": words,
        "image_processor": clip_processor(),
    }


def wan_image():
    return wan(
        "WanImageToVideoPipeline",
        {"in_channels": 36, "image_dim": 8},
        image_encoder=transformers.CLIPVisionModel(transformers.CLIPVisionConfig(**VISION)),
        image_processor=clip_processor(),
    )


def wan_22_image():
    config = {"in_channels": 36}
    return wan("WanImageToVideoPipeline", config, transformer_2=wan_transformer(**config), boundary_ratio=0.85)


def ltx2(stock="LTX2Pipeline"):
    gemma = transformers.Gemma3TextConfig(
        hidden_size=TEXT, num_hidden_layers=1, num_key_value_heads=1, head_dim=8, **DECODER
    )
    heads = {"num_attention_heads": 2, "attention_head_dim": 8}
    connector = {**heads, "num_layers": 1, "num_learnable_registers": 2}
    return getattr(diffusers, stock)(
        text_encoder=transformers.Gemma3ForCausalLM(gemma),
        tokenizer=tokenizer(),
        connectors=diffusers.LTX2TextConnectors(
            caption_channels=TEXT,
            text_proj_in_factor=2,
            **{f"{stream}_connector_{name}": size for stream in ("video", "audio") for name, size in connector.items()},
        ),
        vae=diffusers.AutoencoderKLLTX2Video(
            latent_channels=8,
            block_out_channels=(8, 16),
            down_block_types=("LTX2VideoDownBlock3D",) * 2,
            decoder_block_out_channels=(16, 32),
            layers_per_block=(1,) * 3,
            decoder_layers_per_block=(1,) * 3,
            spatio_temporal_scaling=(True,) * 2,
            decoder_spatio_temporal_scaling=(True,) * 2,
            downsample_type=("spatiotemporal",) * 2,
            patch_size=2,
        ),
        audio_vae=diffusers.AutoencoderKLLTX2Audio(base_channels=4, num_res_blocks=1, latent_channels=2, mel_bins=8),
        vocoder=diffusers.LTX2Vocoder(
            in_channels=16, hidden_channels=32, resnet_kernel_sizes=[3], resnet_dilations=[[1]]
        ),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
        transformer=diffusers.LTX2VideoTransformer3DModel(
            in_channels=8,
            out_channels=8,
            audio_in_channels=4,
            audio_out_channels=4,
            **heads,
            **{f"audio_{name}": size for name, size in heads.items()},
            cross_attention_dim=TEXT,
            audio_cross_attention_dim=TEXT,
            caption_channels=TEXT,
            num_layers=2,
        ),
    )


def hunyuan_15(from_image=False):
    qwen = transformers.Qwen2Config(hidden_size=TEXT, num_hidden_layers=3, num_key_value_heads=1, **DECODER)
    # The pipeline cuts off the 108 tokens of its system message.
    template = "{{ 'a ' * 108 }}{{ messages[-1].content }}"
    seeing = {
        "image_encoder": transformers.SiglipVisionModel(transformers.SiglipVisionConfig(**VISION)),
        "feature_extractor": transformers.SiglipImageProcessor(size={"height": 8, "width": 8}),
    }
    stock = diffusers.HunyuanVideo15ImageToVideoPipeline if from_image else diffusers.HunyuanVideo15Pipeline
    pipe = stock(
        **seeing if from_image else {},
        text_encoder=transformers.Qwen2Model(qwen),
        tokenizer=tokenizer(chat_template=template),
        **{f"{name}_2": part for name, part in t5().items()},
        guider=diffusers.ClassifierFreeGuidance(guidance_scale=6),
        vae=diffusers.AutoencoderKLHunyuanVideo15(
            latent_channels=4, block_out_channels=(16,) * 4, layers_per_block=1, spatial_compression_ratio=8
        ),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=7),
        transformer=diffusers.HunyuanVideo15Transformer3DModel(
            in_channels=9,
            out_channels=4,
            num_attention_heads=2,
            attention_head_dim=10,
            num_layers=2,
            num_refiner_layers=1,
            text_embed_dim=TEXT,
            text_embed_2_dim=TEXT,
            image_embed_dim=8,
            rope_axes_dim=(2, 4, 4),
            target_size=32,
        ),
    )
    pipe.tokenizer_max_length, pipe.tokenizer_2_max_length, pipe.vision_num_semantic_tokens = 12, 4, 4  # for speed
    return pipe


FROM_IMAGE = {
    "wan image": wan_image,
    "wan 2.2 image": wan_22_image,
    "wan 5b image": partial(wan, "WanImageToVideoPipeline", expand_timesteps=True),
    "cogvideox image": partial(cogvideox, "CogVideoXImageToVideoPipeline", in_channels=8),
    "cogvideox 1.5 image": partial(cogvideox, "CogVideoXImageToVideoPipeline", in_channels=8, patch_size_t=2),
    "ltx image": partial(ltx, "LTXImageToVideoPipeline"),
    "ltx2 image": partial(ltx2, "LTX2ImageToVideoPipeline"),
    "hunyuan image": partial(hunyuan, "token_replace"),
    "hunyuan concat image": partial(hunyuan, "latent_concat"),
    "hunyuan 1.5 image": partial(hunyuan_15, from_image=True),
}
VARIANTS = {
    "wan 5b": partial(wan, expand_timesteps=True),
    "cogvideox 1.5": partial(cogvideox, patch_size_t=2),
    "ltx2": ltx2,
    "hunyuan 1.5": hunyuan_15,
    **FROM_IMAGE,
}
BUILDERS = {"wan": wan, "mochi": mochi, "cogvideox": cogvideox, "ltx": ltx, "hunyuan": hunyuan}


MODULAR_BLOCKS = {
    "wan": "WanBlocks",
    "wan 2.2 image": "Wan22Image2VideoBlocks",
    "ltx": "LTXAutoBlocks",
    "ltx image": "LTXAutoBlocks",
    "hunyuan 1.5": "HunyuanVideo15AutoBlocks",
}


def modular(name):
    """The stock modular pipeline of the same parts, up to its latents."""
    standard = build(name)
    blocks = getattr(diffusers, MODULAR_BLOCKS[name])()
    for unused in ("decode", *(() if name in FROM_IMAGE else ("vae_encoder", "image_encoder"))):
        blocks.sub_blocks.pop(unused, None)
    pipe = blocks.init_pipeline()
    pipe.update_components(**{part: value for part, value in standard.components.items() if part in pipe.components})
    pipe.vae = standard.vae  # it sets the latent's size, also where no block uses it
    pipe.set_progress_bar_config(disable=True)
    return pipe


def build(name, **extra):
    torch.manual_seed(0)
    pipe = (BUILDERS | VARIANTS)[name](**extra)
    for component in pipe.components.values():
        if isinstance(component, torch.nn.Module):
            component.eval()
    for parameter in pipe.transformer.parameters():  # some start at zero, which would hide the text
        parameter.data = torch.randn_like(parameter) * 0.2 if parameter.ndim > 1 else parameter.data
    pipe.set_progress_bar_config(disable=True)
    return pipe
