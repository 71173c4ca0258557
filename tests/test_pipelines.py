"""`attach` on diffusers' stock pipelines."""

import functools
from contextlib import contextmanager

import diffusers
import pytest
import reference
import tiny_pipelines
import torch

from tpd_core import Settings, decompose
from tpd_core.pipelines import attach

PLAN = decompose("a calm bay where a storm rolls in")
ALPHA = 5 * 0.4
NAMES = list(tiny_pipelines.BUILDERS)


def firm(**options):
    """Random weights can meet the default bound unaided, and a test of nothing happening would prove nothing."""
    return Settings(alpha0=8, **options)


def call(pipe, prompt=PLAN.prompt, cfg=4.0, steps=5, **options):
    if isinstance(pipe, diffusers.HunyuanVideoPipeline):
        template = {"template": "{}", "crop_start": 0}
        options = {"true_cfg_scale": cfg, "negative_prompt": "", "prompt_template": template, **options}
    else:
        options["guidance_scale"] = cfg
    defaults = {
        "height": 32,
        "width": 32,
        "num_frames": 25 if "Mochi" in type(pipe).__name__ else 17,
        "output_type": "latent",
    }
    defaults |= {"max_sequence_length": 12, "generator": torch.Generator().manual_seed(1)}
    return pipe(prompt=prompt, num_inference_steps=steps, **defaults | options).frames


@contextmanager
def recorded_steps(pipe):
    """What the scheduler is given at each step: the guided prediction and the latent."""
    steps, step = [], pipe.scheduler.step

    @functools.wraps(step)
    def record(model_output, timestep, sample, **options):
        steps.append((model_output.clone(), sample.clone()))
        return step(model_output, timestep, sample, **options)

    pipe.scheduler.step = record
    yield steps
    del pipe.scheduler.step


def stock_predictions(pipe, prompt, trajectory):
    """The stock pipeline's unguided predictions for one prompt, along another run's latents."""
    latents = [latent for _, latent in trajectory]

    def steer(_pipe, index, _timestep, _tensors):
        return {"latents": latents[min(index + 1, len(latents) - 1)]}

    with recorded_steps(pipe) as steps:
        call(pipe, prompt, cfg=1, steps=len(latents), callback_on_step_end=steer)
    return [output for output, _ in steps]


def as_video(name, tensor):
    if name == "ltx":
        return tensor.unflatten(1, (5, 4, 4)).movedim(-1, 1)
    return tensor.transpose(1, 2) if name == "cogvideox" else tensor


def assert_matches_reference(name, pipe, trajectory, cfgs, negative="", window=None, gain=1, tolerance=2e-3, **options):
    branches = [stock_predictions(pipe, text, trajectory) for text in (negative, PLAN.prompt, PLAN.early)]
    for step, ((output, _), cfg) in enumerate(list(zip(trajectory, cfgs, strict=True))[:window]):
        u, t, e = (as_video(name, branch[step].float()) for branch in branches)
        fix = reference.correction(u, t, e, cfg, step / len(trajectory), alpha=ALPHA * gain, **options)
        assert step or fix.norm() > 0.01 * (t - u).norm()
        assert (as_video(name, output) - (u + cfg * (t - u) + fix)).norm() < tolerance * (t - u).norm()


def guided_steps(pipe, settings, **options):
    with recorded_steps(pipe) as steps, attach(pipe, PLAN, settings):
        call(pipe, **options)
    return steps


@contextmanager
def counted(module):
    rows = []

    def count(_module, _inputs, output):
        rows.append(len(output))

    with module.register_forward_hook(count):
        yield rows


def model_passes(pipe, **options):
    with counted(pipe.transformer.proj_out) as rows:
        call(pipe, **options)
    return sum(rows)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("cfg", "bound", "negative"), [(4, "relative", "blurry"), (4, "literal", ""), (1, "relative", "")]
)
def test_each_step_matches_the_reference(name, cfg, bound, negative):
    pipe = tiny_pipelines.build(name)
    strength = 20 if bound == "literal" else 1
    settings = Settings(schedule="paper", alpha0=5, bound=bound, strength=strength)
    steps = guided_steps(pipe, settings, cfg=cfg, negative_prompt=negative)
    assert_matches_reference(name, pipe, steps, [cfg] * 5, negative, bound=bound, gain=strength)


@pytest.mark.parametrize("name", NAMES)
def test_a_negative_that_is_the_prompt_again_gives_way_to_the_empty_one(name):
    pipe = tiny_pipelines.build(name)
    steps = guided_steps(pipe, Settings(schedule="paper", alpha0=5), negative_prompt=PLAN.prompt)
    assert_matches_reference(name, pipe, steps, [1] * 5)


# The tiny HunyuanVideo gives all events nearly one direction, and the solver then softens their constraints.
@pytest.mark.parametrize("name", [name for name in NAMES if name != "hunyuan"])
def test_each_of_several_events_has_its_own_pass_and_constraint(name):
    pipe, plan = tiny_pipelines.build(name), decompose("a calm bay | a storm | it rolls in", rho_late="0.3, 0.1")
    with recorded_steps(pipe) as steps, attach(pipe, plan, Settings(alpha0=5, schedule="paper")) as attachment:
        call(pipe, plan.prompt)
    texts = ("", "a calm bay", "a calm bay, a storm", plan.prompt)
    u, *chain = (as_video(name, stock_predictions(pipe, text, steps)[1]) for text in texts)
    fix = reference.several_events(u, chain, 4, 0.2, alphas=[2, 3], gammas=[1 / 3, 2 / 3])
    assert (as_video(name, steps[1][0]) - (u + 4 * (chain[-1] - u) + fix)).norm() < 0.01 * fix.norm()
    assert attachment.trace.passes == 20


def test_mochis_slow_start_gets_the_window_gain():
    pipe = tiny_pipelines.build("mochi")
    steps = guided_steps(pipe, Settings(alpha0=5), steps=10)
    assert_matches_reference("mochi", pipe, steps, [4] * 10, window=1, gain=10)


def test_cogvideox_dynamic_cfg_uses_this_steps_scale():
    pipe, scales = tiny_pipelines.build("cogvideox"), []

    def note(pipe, *_):
        scales.append(pipe.guidance_scale)
        return {}

    steps = guided_steps(pipe, Settings(schedule="paper", alpha0=5), use_dynamic_cfg=True, callback_on_step_end=note)
    assert len(set(scales)) == 5
    assert_matches_reference("cogvideox", pipe, steps, scales)


def test_cogvideox_dpm_scheduler_keeps_its_generator():
    pipe = tiny_pipelines.build("cogvideox")
    pipe.scheduler = diffusers.CogVideoXDPMScheduler.from_config(pipe.scheduler.config)
    with attach(pipe, PLAN, firm()):
        first, second = call(pipe), call(pipe)
    assert torch.equal(first, second) and not torch.equal(first, call(pipe))


def test_wan_22_uses_each_stages_transformer_and_scale():
    pipe = tiny_pipelines.build("wan", transformer_2=tiny_pipelines.wan_transformer(), boundary_ratio=0.85)
    steps = guided_steps(pipe, Settings(schedule="paper", alpha0=5), guidance_scale_2=2.0)
    scales = [4 if timestep >= 850 else 2 for timestep in pipe.scheduler.timesteps]
    assert set(scales) == {4, 2}
    assert_matches_reference("wan", pipe, steps, scales)


@pytest.mark.parametrize("name", NAMES)
def test_schedules_save_their_passes(name):
    pipe, found = tiny_pipelines.build(name), {}
    for schedule in ("paper", "standard", "fast"):
        with attach(pipe, PLAN, Settings(schedule=schedule)):
            found[schedule] = model_passes(pipe, steps=20)
    with attach(pipe, PLAN, firm()):
        found["cfg 1"] = model_passes(pipe, steps=4, cfg=1)
    assert found == {"paper": 60, "standard": 42, "fast": 27, "cfg 1": 6}


@pytest.mark.parametrize("name", NAMES)
def test_past_its_windows_fast_is_the_prompts_own_prediction(name):
    pipe = tiny_pipelines.build(name)
    steps = guided_steps(pipe, firm(schedule="fast"))
    torch.testing.assert_close([output for output, _ in steps[1:]], stock_predictions(pipe, PLAN.prompt, steps)[1:])


@pytest.mark.parametrize("name", NAMES)
def test_strength_zero_is_stock(name):
    pipe = tiny_pipelines.build(name)
    with attach(pipe, PLAN, Settings(strength=0, schedule="fast")):
        off, passes = call(pipe), model_passes(pipe)
    assert passes == 10 and torch.equal(off, call(pipe))


@pytest.mark.parametrize("name", NAMES)
def test_a_batch_of_two_equals_two_single_runs(name):
    pipe = tiny_pipelines.build(name)
    with attach(pipe, PLAN, firm(schedule="fast")):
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
    with pytest.raises(KeyboardInterrupt), attach(pipe, PLAN, firm()):
        guided = call(pipe)
        with pytest.raises(KeyboardInterrupt):
            call(pipe, callback_on_step_end=fail)
        assert torch.equal(call(pipe), guided) and not torch.equal(guided, stock)
        call(pipe, callback_on_step_end=fail)
    assert attributes(pipe) == before and torch.equal(call(pipe), stock)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("offload", ["whole models", "groups of layers"])
def test_cpu_offload(name, offload):
    pipe = tiny_pipelines.build(name)
    stock = call(pipe)
    with attach(pipe, PLAN, firm()):
        expected = call(pipe)
    if offload == "whole models":
        pipe.enable_model_cpu_offload(device="cpu")
    else:
        pipe.transformer.enable_group_offload(torch.device("cpu"), num_blocks_per_group=1)
    with attach(pipe, PLAN, firm()):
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
    pipe, settings = tiny_pipelines.build(name), firm(schedule=schedule, tpd_until=0.3)
    fresh = guided_steps(tiny_pipelines.build(name), settings, steps=10)
    pipe.transformer.enable_cache(CACHES[cache](pipe))
    cached = guided_steps(pipe, settings, steps=10)
    torch.testing.assert_close(cached[:3], fresh[:3])
    assert not torch.allclose(cached[-1][0], fresh[-1][0], atol=1e-4)


def test_mag_cache_keeps_its_place_in_the_schedule():
    pipe = tiny_pipelines.build("wan")
    ratios = [9.0] * 6 + [1.0] + [9.0] * 3  # only step 6 may be skipped
    pipe.transformer.enable_cache(
        diffusers.MagCacheConfig(retention_ratio=0, num_inference_steps=10, mag_ratios=ratios)
    )
    totals = []
    with attach(pipe, PLAN, firm()), counted(pipe.transformer.blocks[-1].ffn) as rows:
        call(pipe, steps=10, callback_on_step_end=lambda *_: totals.append(len(rows)) or {})
    assert [b - a for a, b in zip([0, *totals], totals, strict=False)] == [3, 2, 2, 2, 2, 2, 0, 2, 2, 2]


def test_faster_cache_is_refused():
    pipe = tiny_pipelines.build("cogvideox")
    pipe.transformer.enable_cache(diffusers.FasterCacheConfig(attention_weight_callback=lambda _: 0.5))
    with pytest.raises(ValueError, match="FasterCache"), attach(pipe, PLAN, firm()):
        call(pipe)


def test_prompts_may_come_encoded():
    pipe = tiny_pipelines.build("wan")
    with attach(pipe, PLAN, firm()), torch.no_grad():
        positive, negative = pipe.encode_prompt(PLAN.prompt, max_sequence_length=12)
        assert torch.equal(
            call(pipe, None, prompt_embeds=positive, negative_prompt_embeds=negative, max_sequence_length=512),
            call(pipe),
        )


def test_a_users_own_encode_prompt_is_used_and_put_back():
    pipe, prompts = tiny_pipelines.build("wan"), []
    stock = pipe.encode_prompt
    pipe.encode_prompt = own = lambda **options: prompts.append(options["prompt"]) or stock(**options)
    with attach(pipe, PLAN, firm()):
        call(pipe)
    assert prompts == [PLAN.prompt, "", PLAN.early] and pipe.encode_prompt is own


def test_bfloat16():
    pipe = tiny_pipelines.build("wan").to(torch.bfloat16)
    steps = guided_steps(pipe, Settings(schedule="paper", alpha0=5))
    assert steps[0][0].dtype == torch.bfloat16
    assert_matches_reference("wan", pipe, steps, [4] * 5, tolerance=0.1)


@pytest.mark.parametrize("name", ["wan", "hunyuan"])
def test_another_prompt_is_refused(name):
    pipe = tiny_pipelines.build(name)
    with pytest.raises(ValueError, match=r"prompt=plan\.prompt"), attach(pipe, PLAN, firm()):
        call(pipe, "a calm bay")


def test_unknown_pipelines_and_nesting_are_refused():
    with pytest.raises(ValueError, match=r"cannot attach to object.*WanPipeline"), attach(object(), PLAN):
        pass
    pipe = tiny_pipelines.build("wan")
    with attach(pipe, PLAN, firm()), pytest.raises(ValueError, match="already attached"), attach(pipe, PLAN, firm()):
        pass
