"""`attach` on diffusers' stock pipelines."""

from dataclasses import replace

import diffusers
import pytest
import tiny_pipelines
import torch
from pipeline_steps import (
    EVERY_STEP,
    PAPER,
    PLAN,
    assert_matches_reference,
    call,
    counted,
    guided_steps,
    model_passes,
    recorded_steps,
    stock_predictions,
)

from tpd_core import Settings, decompose
from tpd_core.pipelines import attach
from tpd_core.pipelines.schedulers import denoising_factors, noise_levels

NAMES = list(tiny_pipelines.BUILDERS)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("settings", [EVERY_STEP, PAPER])
@pytest.mark.parametrize(("cfg", "negative"), [(4, "blurry"), (1, "")])
def test_each_step_matches_the_reference(name, cfg, settings, negative):
    pipe = tiny_pipelines.build(name)
    steps = guided_steps(pipe, settings, cfg=cfg, negative_prompt=negative)
    assert_matches_reference(name, pipe, steps, [cfg] * 5, negative, settings)


@pytest.mark.parametrize("name", NAMES)
def test_a_negative_that_is_the_prompt_again_gives_way_to_the_empty_one(name):
    pipe = tiny_pipelines.build(name)
    steps = guided_steps(pipe, PAPER, negative_prompt=PLAN.prompt)
    assert_matches_reference(name, pipe, steps, [1] * 5)


@pytest.mark.parametrize("name", NAMES)
def test_each_of_several_events_has_its_own_pass_and_push(name):
    pipe, plan = tiny_pipelines.build(name), decompose("a calm bay | a storm | it rolls in")
    with recorded_steps(pipe) as steps, attach(pipe, plan, EVERY_STEP) as attachment:
        call(pipe, plan.prompt)
    assert_matches_reference(name, pipe, steps, [4] * 5, settings=EVERY_STEP, plan=plan)
    assert attachment.trace.passes == 10 + 2 * attachment.trace.corrected_steps


@pytest.mark.parametrize("name", ["wan", "ltx"])
def test_an_event_past_the_token_limit_costs_no_pass_and_is_named(name):
    pipe, plan = tiny_pipelines.build(name), decompose("a calm bay " * 6 + "| a storm")
    plan = replace(plan, prompt=f"{plan.early} a storm")
    with attach(pipe, plan) as attachment:
        guided = call(pipe, plan.prompt)
    assert torch.equal(guided, call(pipe, plan.prompt)) and attachment.trace.passes == 10
    assert "token limit" in attachment.outcome


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction", "sample"])
def test_a_denoised_latent_is_the_schedulers_own(prediction):
    scheduler = diffusers.DDIMScheduler(prediction_type=prediction, clip_sample=False)
    scheduler.set_timesteps(5)
    output, latent = torch.randn(2, 7, generator=torch.Generator().manual_seed(0))
    kept, unit = denoising_factors(scheduler, noise_levels(scheduler)[1])
    expected = scheduler.step(output, scheduler.timesteps[1], latent).pred_original_sample
    torch.testing.assert_close(kept * latent + unit * output, expected, atol=1e-4, rtol=1e-4)


def test_cogvideox_dynamic_cfg_uses_this_steps_scale():
    pipe, scales = tiny_pipelines.build("cogvideox"), []

    def note(pipe, *_):
        scales.append(pipe.guidance_scale)
        return {}

    steps = guided_steps(pipe, PAPER, use_dynamic_cfg=True, callback_on_step_end=note)
    assert len(set(scales)) == 5
    assert_matches_reference("cogvideox", pipe, steps, scales)


def test_cogvideox_dpm_scheduler_keeps_its_generator():
    pipe = tiny_pipelines.build("cogvideox")
    pipe.scheduler = diffusers.CogVideoXDPMScheduler.from_config(pipe.scheduler.config)
    with attach(pipe, PLAN):
        first, second = call(pipe), call(pipe)
    assert torch.equal(first, second) and not torch.equal(first, call(pipe))


def test_wan_22_uses_each_stages_transformer_and_scale():
    pipe = tiny_pipelines.build("wan", transformer_2=tiny_pipelines.wan_transformer(), boundary_ratio=0.85)
    steps = guided_steps(pipe, PAPER, guidance_scale_2=2.0)
    scales = [4 if timestep >= 850 else 2 for timestep in pipe.scheduler.timesteps]
    assert set(scales) == {4, 2}
    assert_matches_reference("wan", pipe, steps, scales)


@pytest.mark.parametrize("name", NAMES)
def test_schedules_save_their_passes(name):
    pipe, found = tiny_pipelines.build(name), {}
    for schedule in ("paper", "standard", "fast"):
        with attach(pipe, PLAN, PAPER if schedule == "paper" else Settings(schedule=schedule)):
            found[schedule] = model_passes(pipe, steps=20)
    with attach(pipe, PLAN):
        found["cfg 1"] = model_passes(pipe, steps=4, cfg=1)
    assert found == {"paper": 60, "standard": 44, "fast": 27, "cfg 1": 6}


@pytest.mark.parametrize("name", NAMES)
def test_past_its_windows_fast_is_the_prompts_own_prediction(name):
    pipe = tiny_pipelines.build(name)
    steps = guided_steps(pipe, Settings(schedule="fast"))
    torch.testing.assert_close(steps[-1].output, stock_predictions(pipe, PLAN.prompt, steps)[-1].output)


@pytest.mark.parametrize("name", NAMES)
def test_strength_zero_is_stock(name):
    pipe = tiny_pipelines.build(name)
    with attach(pipe, PLAN, Settings(strength=0, schedule="fast")):
        off, passes = call(pipe), model_passes(pipe)
    assert passes == 10 and torch.equal(off, call(pipe))


@pytest.mark.parametrize("name", NAMES)
def test_a_batch_of_two_equals_two_single_runs(name):
    pipe = tiny_pipelines.build(name)
    with attach(pipe, PLAN, Settings(schedule="fast")):
        both = call(
            pipe,
            [PLAN.prompt] * 2,
            negative_prompt=["", ""],
            generator=[torch.Generator().manual_seed(s) for s in (1, 2)],
        )
        singles = [call(pipe, generator=torch.Generator().manual_seed(seed)) for seed in (1, 2)]
    torch.testing.assert_close(both, torch.cat(singles), rtol=1e-3, atol=1e-3)


def attributes(pipe):
    call(pipe)
    return [sorted(vars(part)) for part in (pipe, pipe.transformer, pipe.scheduler)]


@pytest.mark.parametrize("name", NAMES)
def test_an_exception_spoils_neither_the_next_call_nor_the_pipeline(name):
    def fail(_pipe, index, *_):
        raise KeyboardInterrupt

    pipe = tiny_pipelines.build(name)
    before, stock = attributes(pipe), call(pipe)
    with pytest.raises(KeyboardInterrupt), attach(pipe, PLAN):
        guided = call(pipe)
        with pytest.raises(KeyboardInterrupt):
            call(pipe, callback_on_step_end=fail)
        assert torch.equal(call(pipe), guided) and not torch.equal(guided, stock)
        call(pipe, callback_on_step_end=fail)
    assert attributes(pipe) == before and torch.equal(call(pipe), stock)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("offload", ["whole models", "groups of layers", *["each layer"] * torch.cuda.is_available()])
def test_cpu_offload(name, offload):
    """Where there is no GPU, the CPU stands in for one."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    pipe = tiny_pipelines.build(name).to(device)
    stock = call(pipe)
    with attach(pipe, PLAN):
        expected = call(pipe)
    if offload == "whole models":
        pipe.enable_model_cpu_offload(device=device)
    elif offload == "each layer":
        pipe.enable_sequential_cpu_offload(device=device)
    else:
        pipe.transformer.enable_group_offload(device, num_blocks_per_group=1)
    with attach(pipe, PLAN):
        torch.testing.assert_close([call(pipe), call(pipe)], [expected] * 2)
    torch.testing.assert_close(call(pipe), stock)


CACHES = {
    "first block": lambda pipe: diffusers.FirstBlockCacheConfig(threshold=1e9),
    "mag": lambda pipe: diffusers.MagCacheConfig(
        threshold=1e9, retention_ratio=0, num_inference_steps=10, mag_ratios=[1.0] * 10
    ),
    "pyramid": lambda pipe: diffusers.PyramidAttentionBroadcastConfig(
        spatial_attention_block_skip_range=3,
        spatial_attention_timestep_skip_range=(-1, 1001),
        current_timestep_callback=lambda: pipe.current_timestep,
    ),
    "taylor": lambda pipe: diffusers.TaylorSeerCacheConfig(
        cache_identifiers=[r"blocks\.\d\.attn1"], disable_cache_before_step=1, taylor_factors_dtype=torch.float32
    ),
}


@pytest.mark.parametrize("schedule", ["standard", "fast"])
@pytest.mark.parametrize(
    ("name", "cache"),
    [
        *((name, "first block") for name in NAMES),
        *(("wan", c) for c in ("mag", "pyramid", "taylor")),
        ("cogvideox", "pyramid"),
    ],
)
def test_a_cache_stays_out_of_the_window_and_works_after_it(name, cache, schedule):
    pipe, settings = tiny_pipelines.build(name), replace(PAPER, schedule=schedule, tpd_until=0.3)
    fresh = guided_steps(tiny_pipelines.build(name), settings, steps=10)
    pipe.transformer.enable_cache(CACHES[cache](pipe))
    cached = guided_steps(pipe, settings, steps=10)
    torch.testing.assert_close([step.output for step in cached[:3]], [step.output for step in fresh[:3]])
    assert not torch.allclose(cached[-1][0], fresh[-1][0], atol=1e-4)


def test_mag_cache_keeps_its_place_in_the_schedule():
    pipe = tiny_pipelines.build("wan")
    ratios = [9.0] * 6 + [1.0] + [9.0] * 3  # only step 6 may be skipped
    pipe.transformer.enable_cache(
        diffusers.MagCacheConfig(retention_ratio=0, num_inference_steps=10, mag_ratios=ratios)
    )
    totals = []
    with attach(pipe, PLAN, Settings(tpd_until=0.1)), counted(pipe.transformer.blocks[-1].ffn) as rows:
        call(pipe, steps=10, callback_on_step_end=lambda *_: totals.append(len(rows)) or {})
    assert [b - a for a, b in zip([0, *totals], totals, strict=False)] == [3, 2, 2, 2, 2, 2, 0, 2, 2, 2]


def test_faster_cache_is_refused():
    pipe = tiny_pipelines.build("cogvideox")
    pipe.transformer.enable_cache(diffusers.FasterCacheConfig(attention_weight_callback=lambda _: 0.5))
    with pytest.raises(ValueError, match="FasterCache"), attach(pipe, PLAN):
        call(pipe)


def test_prompts_may_come_encoded():
    pipe = tiny_pipelines.build("wan")
    with attach(pipe, PLAN), torch.no_grad():
        positive, negative = pipe.encode_prompt(PLAN.prompt, max_sequence_length=12)
        assert torch.equal(
            call(pipe, None, prompt_embeds=positive, negative_prompt_embeds=negative, max_sequence_length=512),
            call(pipe),
        )


def test_a_users_own_encode_prompt_is_used_and_put_back():
    pipe, prompts = tiny_pipelines.build("wan"), []
    stock = pipe.encode_prompt
    pipe.encode_prompt = own = lambda **options: prompts.append(options["prompt"]) or stock(**options)
    with attach(pipe, PLAN):
        call(pipe)
    assert prompts == [PLAN.prompt, PLAN.early] and pipe.encode_prompt is own


def test_bfloat16():
    pipe = tiny_pipelines.build("wan").to(torch.bfloat16)
    steps = guided_steps(pipe, PAPER)
    assert steps[0][0].dtype == torch.bfloat16
    assert_matches_reference("wan", pipe, steps, [4] * 5, tolerance=0.1)


@pytest.mark.parametrize("name", ["wan", "hunyuan"])
def test_another_prompt_is_refused(name):
    pipe = tiny_pipelines.build(name)
    with pytest.raises(ValueError, match=r"prompt=plan\.prompt"), attach(pipe, PLAN):
        call(pipe, "a calm bay")


def test_unknown_pipelines_and_nesting_are_refused():
    with pytest.raises(ValueError, match=r"cannot attach to object.*WanPipeline"), attach(object(), PLAN):
        pass
    pipe = tiny_pipelines.build("wan")
    with attach(pipe, PLAN), pytest.raises(ValueError, match="already attached"), attach(pipe, PLAN):
        pass


def test_a_cache_stays_out_of_a_direction_that_follows_a_reused_one():
    pipe, computed = tiny_pipelines.build("wan"), []
    pipe.transformer.enable_cache(CACHES["first block"](pipe))
    with (
        attach(pipe, PLAN),
        counted(pipe.transformer.proj_out) as passes,
        counted(pipe.transformer.blocks[-1].ffn) as rows,
    ):
        call(pipe, steps=20, callback_on_step_end=lambda *_: computed.append((len(passes), len(rows))) or {})
    by_step = torch.tensor([(0, 0), *computed]).diff(dim=0).tolist()
    assert [step for step in by_step if step[0] == 3] == [[3, 3]] * 4 and [2, 0] in by_step
