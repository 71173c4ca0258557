"""Every model family through each of the three nodes."""

import comfy.model_management
import comfy.sd
import comfy.supported_models_base
import comfy.text_encoders.genmo as genmo
import pytest
import reference
import tiny_models
import torch
from host import node, outputs
from rig import ALPHA0, PROMPT, RHO_GAP, Rig, cfg_guider, flat

NAMES = list(tiny_models.KINDS)
ROUTES = ["guider", "apply", "wire"]


@pytest.mark.parametrize("name", NAMES)
def test_the_rigs_unit_is_the_networks_own(name):
    rig = Rig(name, steps=3)
    rig.run(rig.base)
    raw = []
    with rig.base.model.diffusion_model.register_forward_hook(
        lambda *call: raw.append(call[2][0] if tiny_models.kind_of(name).audio else call[2])
    ):
        text, early = rig.alone(rig.positive), rig.alone(rig.encode(rig.early))
    for step, call in enumerate(rig.calls):
        expected = rig.unit(float(call.sigma)) * (raw[step] - raw[step + 3])
        torch.testing.assert_close(rig.video(text[step] - early[step]), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.usefixtures("either_rule")
def test_each_step_matches_the_reference(name, route):
    rig = Rig(name)
    rig.run_route(route)
    rig.check()


@pytest.mark.parametrize("name", ["mochi", "hunyuan", "wan21", "ltx2"])
@pytest.mark.parametrize("route", ROUTES)
def test_each_of_several_events_has_its_own_pass_and_push(name, route):
    rig = Rig(name, prompt="a bay | a storm | hail falls | the sun")
    rig.run_route(route, tpd_until=0.2)
    assert rig.passes == 10 + 3
    texts = ("blurry", "a bay", "a bay, a storm", "a bay, a storm, hail falls", "a bay, a storm, hail falls, the sun")
    u, *chain = (rig.video(rig.alone(rig.encode(text))[0]) for text in texts)
    guided = u + 4 * (chain[-1] - u)
    fix = sum(reference.default_correction(guided, chain[n + 1] - chain[n], 4, gamma=(n + 1) / 4) for n in range(3))
    assert (rig.video(rig.calls[0].denoised) - (guided + fix)).norm() < 0.01 * fix.norm()


def test_the_papers_bound_pushes_several_events_as_one():
    rig = Rig("wan21", prompt="a bay, a storm, then hail, then the sun")
    rig.run_route("apply", bound="literal")
    assert rig.passes == 15
    rig.check(gamma=1 / 3)


@pytest.mark.parametrize("hold", [0, 0.5])
def test_a_hold_set_by_hand(hold):
    rig = Rig("wan21")
    rig.run_route("guider", hold=str(hold))
    rig.check(hold=hold)


@pytest.mark.parametrize("method", ["always_add", "no_frame", "no_step", "no_rho"])
def test_the_other_methods(method):
    rig = Rig("mochi")
    rig.run_route("guider", method=method, strength=2.0, beta=4.0, q=2.0)
    rig.check(method=method, beta=4, q=2, alpha=2 * ALPHA0 * (1 if method == "no_rho" else RHO_GAP))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("cfg", [4.0, 1.0])
def test_strength_zero_is_stock_to_the_bit(name, route, cfg):
    rig = Rig(name, cfg=cfg, steps=3)
    stock, stock_passes = rig.run_route("stock"), rig.passes
    assert all(map(torch.equal, flat(rig.run_route(route, strength=0.0, schedule="fast")), flat(stock)))
    assert rig.passes == stock_passes == (3 if cfg == 1 else 6)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("cfg", "steps", "schedule", "passes"),
    [(4, 20, "standard", 44), (4, 20, "fast", 27), (4, 8, "standard", 17), (1, 4, "standard", 6), (1, 8, "fast", 10)],
)
def test_model_passes(route, cfg, steps, schedule, passes):
    rig = Rig("wan21", cfg=cfg, steps=steps)
    rig.run_route(route, schedule=schedule)
    assert rig.passes == passes


@pytest.mark.parametrize(
    ("name", "negative", "cfg"),
    [("wan21", "blurry", 1.0), ("hunyuan", None, 1.0), ("ltx2", PROMPT, 1.0), ("ltx2", PROMPT, 3.0)],
)
@pytest.mark.usefixtures("either_rule")
def test_without_a_cfg_update_the_bound_still_has_a_reference(name, negative, cfg):
    rig = Rig(name, negative, cfg)
    if name == "hunyuan":
        rig.shape = lambda c: node("FluxGuidance", conditioning=c, guidance=2.5)
    rig.run(rig.apply())
    rig.check()


@pytest.mark.parametrize("name", ["wan21", "hunyuan", "ltx2"])
@pytest.mark.parametrize("settings", [{}, {"bound": "literal", "alpha0": ""}])
def test_a_batch_of_two_equals_two_single_runs(name, settings):
    rig = Rig(name, steps=3)
    model = rig.apply(**settings)
    both = flat(rig.run(model, latent={**tiny_models.latent(name, batch=2), "batch_index": [0, 1]}))
    noise = node("RandomNoise", noise_seed=1).generate_noise(
        {**tiny_models.latent(name, batch=2), "batch_index": [0, 1]}
    )
    for item in range(2):
        source = type("Noise", (), {"seed": 1, "generate_noise": lambda *_, item=item: noise[item : item + 1]})()
        torch.testing.assert_close(
            flat(rig.run(model, noise=source)), [x[item : item + 1] for x in both], atol=2e-3, rtol=2e-3
        )


@pytest.mark.parametrize(
    ("schedule", "cut"), [("standard", 1), ("standard", 5), ("fast", 5), ("paper", 1), ("paper", 5)]
)
@pytest.mark.usefixtures("either_rule")
def test_a_split_run_equals_the_whole_one(schedule, cut):
    rig = Rig("wan22", steps=10)
    rig.latent = tiny_models.latent("wan22", frames=3, side=32)  # large enough for a pass on each step of the window
    model = rig.apply(schedule=schedule)
    whole, whole_passes = rig.run(model), rig.passes
    first, first_passes = rig.run(model, sigmas=rig.sigmas[: cut + 1]), rig.passes
    second = rig.run(model, sigmas=rig.sigmas[cut:], latent=first, noise=node("DisableNoise"))
    assert first_passes + rig.passes == whole_passes
    torch.testing.assert_close(second["samples"], whole["samples"], atol=2e-3, rtol=2e-3)


def test_wan_22s_stock_second_stage_makes_no_third_pass():
    rig = Rig("wan21", cfg=3.5)
    latent, passes = rig.latent, []
    for seed, (noise, leftover, start, end) in enumerate(
        [("enable", "enable", 0, 10), ("disable", "disable", 10, 10000)]
    ):
        model = node(
            "ModelSamplingSD3", model=rig.apply(tiny_models.model("wan21", seed), schedule="standard"), shift=5.0
        )
        latent = node(
            "KSamplerAdvanced",
            **{"model": rig.watched(model), "positive": rig.positive, "negative": rig.negative, "latent_image": latent},
            **{"noise_seed": 1, "steps": 20, "cfg": 3.5, "sampler_name": "euler", "scheduler": "simple"},
            **{"add_noise": noise, "return_with_leftover_noise": leftover, "start_at_step": start, "end_at_step": end},
        )
        passes.append(rig.passes)
    assert passes == [24, 20]


def test_ltx_2s_upscale_stage_makes_no_third_pass():
    rig = Rig("ltx2", PROMPT, 1.0)
    rig.run(rig.apply(schedule="standard"), sigmas=torch.tensor([0.909375, 0.725, 0.421875, 0]))
    assert rig.passes == 3


def test_one_patched_model_survives_a_change_of_size_and_an_interruption():
    rig = Rig("wan21")
    model = rig.apply(schedule="fast", bound="literal", alpha0="")
    guider = cfg_guider(model, rig.positive, rig.negative, 4.0)
    expected = rig.run_guider(guider)["samples"]
    rig.run_guider(guider, latent=tiny_models.latent("wan21", frames=9, side=6))
    for calls_left in (1, 4):  # inside the window, and where fast has lowered cfg

        def interrupt(*_):
            nonlocal calls_left
            calls_left -= 1
            if calls_left == 0:
                raise comfy.model_management.InterruptProcessingException

        hook = rig.base.model.diffusion_model.register_forward_hook(interrupt)
        with hook, pytest.raises(comfy.model_management.InterruptProcessingException):
            rig.run_guider(guider)
        assert torch.equal(rig.run_guider(guider)["samples"], expected)


def test_a_real_t5_clip():
    config = {"d_model": tiny_models.TEXT, "d_ff": 32, "d_kv": 8, "num_heads": 2, "num_layers": 1}
    target = comfy.supported_models_base.ClipTarget(genmo.MochiT5Tokenizer, genmo.mochi_te())
    clip = comfy.sd.CLIP(target, model_options={"t5xxl_model_config": config, "dtype": torch.float32})
    tiny_models.fill(clip.cond_stage_model)
    rig = Rig("mochi", clip=clip, prompt="(a calm bay:1.2) where a storm rolls in, cinematic")
    assert torch.equal(rig.positive[0][0], rig.encode(rig.prompt)[0][0])
    rig.run_route("apply")
    rig.check()


def test_the_miniature_goes_through_stock_vae_nodes():
    vae = outputs("TPDLoadMiniature")[2]
    pixels = torch.tensor([0.2, 0.4, 0.7]).expand(29, 64, 64, 3)
    latent = node("VAEEncode", vae=vae, pixels=pixels)
    assert latent["samples"].shape == (1, 16, 8, 8, 8)
    for decoded in (
        node("VAEDecode", vae=vae, samples=latent),
        node("VAEDecodeTiled", vae=vae, samples=latent, tile_size=512),
    ):
        torch.testing.assert_close(decoded, pixels, atol=0.03, rtol=0)


def test_the_papers_method_makes_three_passes_on_every_step():
    rig = Rig("wan21")
    rig.run_route("apply", bound="literal")
    assert rig.passes == 15
