"""TPD beside other nodes, guiders and samplers."""

import comfy.samplers
import pytest
import tiny_models
import torch
from comfy.patcher_extension import WrappersMP
from host import node
from rig import Rig, with_wrapper

SKIP = {"start_percent": 0.0, "end_percent": 1.0, "double_layers": "1"}
PATCHES = {
    "APG": ("APG", {"eta": 0.5, "norm_threshold": 2.0, "momentum": 0.0}),
    "CFGZeroStar": ("CFGZeroStar", {}),
    "CFGNorm": ("CFGNorm", {"strength": 1.0}),
    "CFGNorm before CFG": ("CFGNorm", {"strength": 1.0, "pre_cfg": True}),
    "RescaleCFG": ("RescaleCFG", {"multiplier": 0.7}),
    "skip-layer": ("SkipLayerGuidanceDiT", {"scale": 2.0, **SKIP}),
}


def patched(model, patch):
    node_id, inputs = PATCHES[patch]
    return node(node_id, model=model, **inputs)


@pytest.mark.parametrize("patch", PATCHES)
@pytest.mark.usefixtures("either_rule")
def test_cfg_nodes_compose_in_either_order(patch):
    rig = Rig("wan21")
    host = patched(rig.base, patch)
    after = rig.run(rig.apply(host))["samples"]
    rig.check(host=host)
    assert torch.equal(rig.run(patched(rig.apply(), patch))["samples"], after)
    assert not torch.allclose(rig.run(rig.apply())["samples"], after, atol=1e-3)
    assert torch.equal(rig.run_route("wire", host)["samples"], after)


@pytest.mark.parametrize("patch", PATCHES)
@pytest.mark.parametrize("route", ["guider", "apply"])
def test_strength_zero_keeps_other_cfg_nodes_to_the_bit(patch, route):
    rig = Rig("wan21", steps=3)
    stock = rig.run_route("stock", patched(rig.base, patch))
    assert torch.equal(rig.run_route(route, patched(rig.base, patch), strength=0.0)["samples"], stock["samples"])


@pytest.mark.parametrize("patch", [patch for patch in PATCHES if patch != "skip-layer"])
def test_past_its_windows_fast_is_the_prompts_own_prediction(patch):
    rig = Rig("wan21")
    rig.run(rig.apply(patched(rig.base, patch), schedule="fast"))
    torch.testing.assert_close(rig.calls[-1].denoised, rig.alone(rig.positive)[-1])


@pytest.mark.usefixtures("papers_rule")
def test_simple_skip_layer_keeps_its_slot_and_its_negative_is_the_reference():
    rig = Rig("wan21")
    host = node("SkipLayerGuidanceDiTSimple", model=rig.base, **SKIP)
    rig.run(rig.apply(host))
    rig.check(
        host=host,
        uncond=rig.replay(
            lambda m: node("CFGGuider", model=m, positive=rig.positive, negative=rig.negative, cfg=0.0), host
        ),
    )


@pytest.mark.parametrize("cfg", [1.0, 3.0])
@pytest.mark.usefixtures("either_rule")
def test_nag_stays_in_the_result_and_out_of_the_direction(cfg):
    rig = Rig("hunyuan", negative="blurry dull grey flat ugly dark noisy mess", cfg=cfg)  # NAG needs equal lengths
    host = node("NAGuidance", model=rig.base, nag_scale=5.0, nag_alpha=0.5, nag_tau=1.5)
    with_nag = rig.run(rig.apply(host))["samples"]
    rig.check(host=host)
    assert not torch.allclose(rig.run(rig.apply())["samples"], with_nag, atol=1e-3)


@pytest.mark.parametrize("name", ["wan21", "ltx2"])
@pytest.mark.usefixtures("either_rule")
def test_context_windows_are_corrected_as_one_clip(name):
    rig = Rig(name)
    rig.latent = tiny_models.latent(name, frames=9)
    windows = {"context_length": 4, "context_overlap": 1, "context_schedule": "standard_static", "context_stride": 1}
    plain = node(
        "ContextWindowsManual",
        model=rig.base,
        closed_loop=False,
        fuse_method="pyramid",
        dim=2,
        freenoise=False,
        **windows,
    )
    rig.run(rig.apply(plain))
    assert rig.passes > 20
    rig.check(plain=plain)


@pytest.mark.parametrize(
    "sampler",
    ["euler_cfg_pp", "dpmpp_2m_cfg_pp", "euler_ancestral", "heun", "dpm_2", "dpmpp_sde", "uni_pc", "res_multistep"],
)
@pytest.mark.usefixtures("either_rule")
def test_other_samplers_find_their_step_from_sigma(sampler):
    rig = Rig("wan21", cfg=1.5)
    rig.sampler = sampler
    rig.run(rig.apply())
    rig.check()


def test_fast_keeps_cfg_for_a_sampler_that_needs_the_negative():
    rig = Rig("wan21", cfg=1.5)
    rig.sampler = "euler_cfg_pp"
    assert torch.equal(*(rig.run(rig.apply(schedule=name))["samples"] for name in ("fast", "standard")))


def dual_cfg(rig, model):
    conds = {"cond1": rig.positive, "cond2": rig.positive, "negative": rig.negative}
    return node("DualCFGGuider", model=model, cfg_conds=1.0, cfg_cond2_negative=rig.cfg, style="regular", **conds)


def dual_model(rig, model):
    conds = {"positive": rig.positive, "negative": rig.negative}
    return node("DualModelGuider", model=model, model_negative=tiny_models.model("wan21"), cfg=rig.cfg, **conds)


@pytest.mark.parametrize("guider", [dual_cfg, dual_model])
@pytest.mark.usefixtures("either_rule")
def test_guiders_with_their_own_formula(guider):
    # Both are wired to equal plain CFG, which TPD must find out from their result.
    rig = Rig("wan21")
    rig.run_guider(guider(rig, rig.watched(rig.apply())))
    rig.check()


def cached(model, cache):
    return node(cache, model=model, reuse_threshold=3.0, start_percent=0.0, end_percent=1.0, verbose=False)


@pytest.mark.parametrize("cache", ["EasyCache", "LazyCache"])
@pytest.mark.parametrize("schedule", ["standard", "fast"])
@pytest.mark.parametrize("cache_first", [True, False])
@pytest.mark.usefixtures("either_rule")
def test_a_cache_stays_out_of_the_window_and_skips_after_it(cache, schedule, cache_first):
    rig = Rig("wan21", steps=20)
    rig.latent = tiny_models.latent("wan21", frames=2, side=28)  # a smaller one has a longer window
    rig.run(rig.apply(schedule=schedule))
    fresh, computed = rig.calls, []
    model = (
        rig.apply(cached(rig.base, cache), schedule=schedule)
        if cache_first
        else cached(rig.apply(schedule=schedule), cache)
    )
    with rig.base.model.diffusion_model.head.register_forward_hook(lambda *_: computed.append(len(rig.calls) - 1)):
        rig.run(model)
    assert all(torch.equal(a.denoised, b.denoised) for a, b in zip(rig.calls[:4], fresh, strict=False))
    assert len(set(computed)) < 15


@pytest.mark.usefixtures("papers_rule")
def test_a_cache_keyed_on_branch_index_is_switched_off_in_the_window_and_ends_on_the_positive():
    # TeaCache sets this flag in a function wrapper, and keeps one slot each for indices 0 and 1.
    rig, seen = Rig("wan21"), []

    def set_flag(apply_model, call):
        call["c"]["transformer_options"]["enable_teacache"] = True
        return apply_model(call["input"], call["timestep"], **call["c"])

    def note(run, *args, **kwargs):
        seen.append((args[-1]["cond_or_uncond"], args[-1]["enable_teacache"]))
        return run(*args, **kwargs)

    model = with_wrapper(rig.base, WrappersMP.DIFFUSION_MODEL, note)
    model.set_model_unet_function_wrapper(set_flag)
    rig.run(rig.apply(model, schedule="standard"))
    assert seen[:3] == [([0], False), ([1, 0], False), ([1, 0], True)]


def test_arguments_that_a_later_comfyui_adds_are_passed_on():
    rig, arrived = Rig("wan21"), []

    def add(run, *args, **kwargs):
        return run(*args, novelty=1, **kwargs)

    def take(run, *args, novelty, **kwargs):
        arrived.append(novelty)
        return run(*args, **kwargs)

    model = rig.apply(with_wrapper(rig.base, WrappersMP.OUTER_SAMPLE, add))
    model.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, "after", take)
    rig.run(model)
    assert arrived == [1]


def test_an_image_latent_is_refused_by_name():
    rig = Rig("wan21")
    guider = node("BasicGuider", model=rig.apply(), conditioning=rig.positive)
    image = torch.zeros(14, 4, 8, 8)
    with pytest.raises(ValueError, match=r"WAN21 samples \[14, 4, 8, 8\]"):
        guider.sample(image, image, comfy.samplers.sampler_object("euler"), rig.sigmas)


def test_a_sampler_that_works_in_blocks_of_frames_is_refused():
    rig = Rig("wan21")
    in_blocks = comfy.samplers.KSAMPLER(
        lambda model, x, sigmas, extra_args, **_: model(x[:, :, :2], sigmas[:1], **extra_args)
    )
    guider = node("BasicGuider", model=rig.apply(), conditioning=rig.positive)
    with pytest.raises(ValueError, match="cannot tell early frames from late"):
        guider.sample(rig.latent["samples"], rig.latent["samples"], in_blocks, rig.sigmas)


def test_tpd_twice_is_refused_and_the_input_model_is_untouched():
    rig = Rig("wan21")
    with pytest.raises(ValueError, match="already has TPD"):
        rig.run_route("guider", rig.apply())
    assert not rig.base.wrappers
