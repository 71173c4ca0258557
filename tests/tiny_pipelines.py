"""Tiny instances of diffusers' real video pipelines, with random weights and real text encoders."""

import diffusers
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = ["<pad>", "<unk>", "a", "calm", "bay", "where", "storm", "rolls", "in", "blurry"]
TEXT = 16


def tokenizer():
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("$A <unk>", special_tokens=[("<unk>", 1)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", unk_token="<unk>")


def t5(config=transformers.T5Config, model=transformers.T5EncoderModel):
    encoder = model(config(vocab_size=len(WORDS), d_model=TEXT, d_kv=8, d_ff=16, num_layers=1, num_heads=2))
    return {"text_encoder": encoder, "tokenizer": tokenizer()}


def wan_transformer():
    return diffusers.WanTransformer3DModel(
        num_attention_heads=2, attention_head_dim=12, text_dim=TEXT, freq_dim=16, ffn_dim=32, num_layers=3
    )


def wan(**extra):
    return diffusers.WanPipeline(
        **t5(transformers.UMT5Config, transformers.UMT5EncoderModel),
        vae=diffusers.AutoencoderKLWan(base_dim=3, dim_mult=[1, 1, 1, 1], num_res_blocks=1),
        scheduler=diffusers.UniPCMultistepScheduler(
            prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=3
        ),
        transformer=wan_transformer(),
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


def cogvideox():
    return diffusers.CogVideoXPipeline(
        **t5(),
        vae=diffusers.AutoencoderKLCogVideoX(
            block_out_channels=(8,) * 4, latent_channels=4, layers_per_block=1, norm_num_groups=2
        ),
        scheduler=diffusers.CogVideoXDDIMScheduler(prediction_type="v_prediction", timestep_spacing="trailing"),
        transformer=diffusers.CogVideoXTransformer3DModel(
            num_attention_heads=2,
            attention_head_dim=16,
            in_channels=4,
            out_channels=4,
            time_embed_dim=8,
            text_embed_dim=TEXT,
            num_layers=3,
            sample_width=4,
            sample_height=4,
            sample_frames=17,
            max_text_seq_length=12,
            use_rotary_positional_embeddings=True,
        ),
    )


def ltx():
    return diffusers.LTXPipeline(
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


def hunyuan():
    sizes = {
        "vocab_size": len(WORDS),
        "intermediate_size": 16,
        "num_attention_heads": 2,
        "bos_token_id": 1,
        "eos_token_id": 1,
    }
    return diffusers.HunyuanVideoPipeline(
        text_encoder=transformers.LlamaModel(transformers.LlamaConfig(hidden_size=TEXT, num_hidden_layers=3, **sizes)),
        text_encoder_2=transformers.CLIPTextModel(
            transformers.CLIPTextConfig(hidden_size=8, num_hidden_layers=1, **sizes)
        ),
        tokenizer=tokenizer(),
        tokenizer_2=tokenizer(),
        vae=diffusers.AutoencoderKLHunyuanVideo(
            latent_channels=4, block_out_channels=(8,) * 4, layers_per_block=1, norm_num_groups=4
        ),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=7),
        transformer=diffusers.HunyuanVideoTransformer3DModel(
            in_channels=4,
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


BUILDERS = {"wan": wan, "mochi": mochi, "cogvideox": cogvideox, "ltx": ltx, "hunyuan": hunyuan}


def build(name, **extra):
    torch.manual_seed(0)
    pipe = BUILDERS[name](**extra)
    for component in pipe.components.values():
        if isinstance(component, torch.nn.Module):
            component.eval()
    for parameter in pipe.transformer.parameters():  # some start at zero, which would hide the text
        parameter.data = torch.randn_like(parameter) * 0.2 if parameter.ndim > 1 else parameter.data
    pipe.set_progress_bar_config(disable=True)
    return pipe
