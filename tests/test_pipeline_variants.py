"""`attach` on image-to-video, LTX-2 and HunyuanVideo 1.5, and without a text encoder."""

from functools import cache

import pytest
import tiny_pipelines
import torch
from pipeline_steps import (
    EVERY_STEP,
    HUNYUAN_TEMPLATES,
    PAPER,
    PLAN,
    WITH_REFERENCE,
    as_video,
    assert_matches_reference,
    call,
    guided_steps,
    stock_predictions,
)
from tiny_pipelines import FROM_IMAGE, PICTURE, VARIANTS

from tpd_core import Settings
from tpd_core.pipelines import attach

shared = cache(tiny_pipelines.build)
LTX2_GUIDANCE = {"stg_scale": 1, "spatio_temporal_guidance_blocks": [1], "modality_scale": 3, "guidance_rescale": 0.7}


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize(("settings", "cfg"), [(EVERY_STEP, 4), (PAPER, 4), (PAPER, 1)], ids=["ours", "paper", "cfg 1"])
def test_each_step_matches_the_reference(name, settings, cfg):
    pipe = shared(name)
    steps = guided_steps(pipe, settings, cfg=cfg, steps=3)
    stock = stock_predictions(pipe, PLAN.prompt, steps, cfg) if cfg > 1 else None
    assert_matches_reference(name, pipe, steps, [cfg] * 3, settings=settings, stock=stock)


@pytest.mark.parametrize("name", VARIANTS)
def test_strength_zero_is_stock(name):
    pipe = shared(name)
    with attach(pipe, PLAN, Settings(strength=0, schedule="fast")):
        off = call(pipe, steps=2)
    assert torch.equal(off, call(pipe, steps=2))


@pytest.mark.parametrize("name", [*FROM_IMAGE, "cogvideox 1.5"])
def test_a_given_or_reference_frame_is_untouched_and_only_a_given_one_counts(name):
    pipe = shared(name)
    with attach(pipe, PLAN) as attachment:
        guided = as_video(name, call(pipe, steps=1))
    stock, pushes = as_video(name, call(pipe, steps=1)), attachment.trace.as_tensor()[0, 0, 0]
    assert attachment.trace.guided and not torch.equal(guided[:, :, -1], stock[:, :, -1])
    if name == "hunyuan concat image":  # it cuts its reference from the latents too
        assert len(pushes) == guided.shape[2] == 4
    else:
        assert torch.equal(guided[:, :, 0], stock[:, :, 0]) and len(pushes) == 5
    assert (pushes[0] == 0) == (name not in WITH_REFERENCE)


def test_cogvideox_15_has_no_reference_where_it_needs_no_padding():
    with attach(shared("cogvideox 1.5"), PLAN) as attachment:
        call(shared("cogvideox 1.5"), steps=1, num_frames=21)
    assert attachment.trace.as_tensor().shape[-1] == 6


def test_wan_22_has_two_scales_and_a_last_image():
    name, last = "wan 2.2 image", PICTURE.rotate(90)
    pipe = shared(name)
    steps = guided_steps(pipe, PAPER, guidance_scale_2=2.0, last_image=last, steps=3)
    scales = [4 if timestep >= 850 else 2 for timestep in pipe.scheduler.timesteps]
    assert set(scales) == {4, 2}
    assert_matches_reference(name, pipe, steps, scales, last_image=last)


@pytest.mark.parametrize("name", ["ltx2", "ltx2 image"])
def test_ltx2_keeps_its_other_guidance_and_its_audio(name):
    pipe = shared(name)
    steps = guided_steps(pipe, EVERY_STEP, steps=3, **LTX2_GUIDANCE)
    stock = stock_predictions(pipe, PLAN.prompt, steps, cfg=4, **LTX2_GUIDANCE)
    assert_matches_reference(name, pipe, steps, [4] * 3, settings=EVERY_STEP, stock=stock)
    assert all(torch.equal(ours.audio[0].output, own.audio[0].output) for ours, own in zip(steps, stock, strict=True))


def test_a_second_stage_of_ltx2_is_left_alone():
    pipe, stage = tiny_pipelines.build("ltx2"), {"sigmas": [0.7, 0.4], "steps": 2}
    with attach(pipe, PLAN) as attachment:
        refined = call(pipe, **stage)
    assert torch.equal(refined, call(pipe, **stage)) and "past TPD's window" in attachment.outcome


@pytest.mark.parametrize("name", ["ltx2 image", "hunyuan 1.5 image"])
def test_fast_drops_the_negative_in_a_batch_under_offload(name):
    pipe = tiny_pipelines.build(name)
    pipe.enable_model_cpu_offload(device="cpu")
    with attach(pipe, PLAN, Settings(schedule="fast")) as attachment:
        generators = [torch.Generator().manual_seed(seed) for seed in (1, 2)]
        images = {"image": [PICTURE] * 2} if "ltx" in name else {}
        both = call(pipe, [PLAN.prompt] * 2, steps=4, generator=generators, **images)
        assert attachment.trace.passes == 4 + 1 + 1
        torch.testing.assert_close(both[:1], call(pipe, steps=4), rtol=1e-3, atol=1e-3)


def test_the_text_encoder_is_done_before_the_image_encoder_starts():
    """Offload would leave a text encoder that came back on the device, beside the transformer."""
    pipe, order = shared("wan image"), []
    with (
        pipe.text_encoder.register_forward_hook(lambda *_: order.append("text")),
        pipe.image_encoder.register_forward_hook(lambda *_: order.append("image")),
        attach(pipe, PLAN),
    ):
        call(pipe, steps=1)
    assert order == ["text"] * 3 + ["image"]


def without_text_encoder(name, texts):
    """The pipeline, the arguments of a call with ready embeddings, and the encodings of `texts`."""
    pipe = tiny_pipelines.build(name)
    options = {} if "1.5" in name else {"max_sequence_length": 12}
    if template := HUNYUAN_TEMPLATES.get(type(pipe).__name__):
        options |= {"image": PICTURE, "prompt_template": template, "image_embed_interleave": 4}
    with torch.no_grad():
        encodings = {text: pipe.encode_prompt(prompt=text, **options) for text in (PLAN.prompt, *texts)}
    names = {
        "wan": ["prompt_embeds"],
        "ltx2": ["prompt_embeds", "prompt_attention_mask"],
        "hunyuan image": ["prompt_embeds", "pooled_prompt_embeds", "prompt_attention_mask"],
        "hunyuan 1.5": ["prompt_embeds", "prompt_embeds_mask", "prompt_embeds_2", "prompt_embeds_mask_2"],
    }[name]
    ready = dict(zip(names, encodings.pop(PLAN.prompt), strict=False))
    pipe.text_encoder = None
    return pipe, {"prompt": None, "cfg": 1, "steps": 2, **ready}, encodings


@pytest.mark.parametrize("name", ["wan", "ltx2", "hunyuan image", "hunyuan 1.5"])
@pytest.mark.parametrize("settings", [Settings(), PAPER], ids=["ours", "paper"])
def test_ready_embeddings_need_no_text_encoder(name, settings):
    pipe, arguments, embeds = without_text_encoder(name, [PLAN.early, *[""] * settings.is_from_paper])
    with attach(pipe, PLAN, settings, counterfactual_embeds=embeds) as attachment:
        from_embeds = call(pipe, **arguments)
    with attach(shared(name), PLAN, settings):
        assert attachment.trace.guided and torch.equal(from_embeds, call(shared(name), cfg=1, steps=2))


def test_what_is_wrong_with_ready_embeddings_is_named():
    pipe, arguments, embeds = without_text_encoder("wan", [PLAN.early])
    scene = embeds[PLAN.early][0]
    for settings, given, message in [
        (Settings(), None, r"'a calm bay' encoded too.*counterfactual_embeds"),
        (PAPER, embeds, r"prompt '' encoded too"),
        (Settings(), {PLAN.early: scene[:, :5]}, r"\[\[1, 5, 16\]\].*max_sequence_length"),
        (Settings(), [scene], "is a list; give a dict"),
    ]:
        with pytest.raises(ValueError, match=message), attach(pipe, PLAN, settings, counterfactual_embeds=given):
            call(pipe, **arguments)


def test_with_a_negative_the_papers_rule_needs_only_the_scenes_embedding():
    pipe, arguments, embeds = without_text_encoder("wan", [PLAN.early, "blurry"])
    arguments |= {"cfg": 4, "negative_prompt_embeds": embeds["blurry"][0]}
    with attach(pipe, PLAN, PAPER, counterfactual_embeds={PLAN.early: embeds[PLAN.early][0]}):
        from_embeds = call(pipe, **arguments)
    with attach(shared("wan"), PLAN, PAPER):
        assert torch.equal(from_embeds, call(shared("wan"), steps=2, negative_prompt="blurry"))
