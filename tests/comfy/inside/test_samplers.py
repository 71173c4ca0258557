"""TPD acts under every sampler and guider, or says truly why not."""

import sys

import comfy.samplers
import pytest
import tiny_models
import torch
from comfy_execution.utils import CurrentNodeContext
from host import node, outputs
from rig import Rig, flat

import nodes

pytestmark = pytest.mark.usefixtures("either_rule")


def traced(rig, **controls):
    """The patched model, and a function that gives the trace of a latent."""
    model, handle = outputs("TPDApply", model=rig.base, **rig.controls(**{"schedule": "standard", **controls}))
    find = sys.modules[type(handle).__module__].find
    return model, lambda latent: find(handle, latent)[0]


def sigmas_of(rig, scheduler="simple", steps=10, denoise=1.0):
    return node("BasicScheduler", model=rig.base, scheduler=scheduler, steps=steps, denoise=denoise)


@pytest.mark.parametrize("steps", [4, 8, 10])
def test_ddim_uniform_starts_below_pure_noise_and_is_guided(steps):
    rig = Rig("wan21")
    model, trace = traced(rig)
    sigmas = sigmas_of(rig, "ddim_uniform", steps)
    assert sigmas[0] < 0.99 and "changed the result" in trace(rig.run(model, sigmas=sigmas)).outcome


@pytest.mark.parametrize("fill", [0.0, 1.0])
def test_a_first_sigma_of_0_999_is_guided_whatever_the_latent_holds(fill):
    rig = Rig("wan21")
    rig.sigmas, rig.latent = torch.tensor([0.999, 0.9375, 0.8333, 0.625, 0]), {"samples": rig.latent["samples"] + fill}
    model, trace = traced(rig)
    assert "changed the result" in trace(rig.run(model)).outcome
    rig.run(rig.apply())
    rig.check()


def test_a_start_image_under_a_mask_does_not_make_ddim_uniform_a_partial_run():
    rig = Rig("wan22")
    mask = (torch.arange(5) > 0).float().view(1, 1, 5, 1, 1).expand(1, 1, 5, 4, 4)
    rig.latent = {"samples": (1 - mask).repeat(1, 48, 1, 1, 1), "noise_mask": mask}
    model, trace = traced(rig)
    assert "changed the result" in trace(rig.run(model, sigmas=sigmas_of(rig, "ddim_uniform", 4))).outcome


@pytest.mark.parametrize("fill", [0.0, 1.0])
def test_fast_with_a_partial_denoise_is_stock(fill):
    rig = Rig("wan21")
    rig.sigmas, rig.latent = sigmas_of(rig, denoise=0.6), {"samples": rig.latent["samples"] + fill}
    model, trace = traced(rig, schedule="fast")
    latent = rig.run(model)
    assert torch.equal(latent["samples"], rig.run(rig.base)["samples"]) and "starts 3" in trace(latent).outcome


class ScheduledGuider(comfy.samplers.CFGGuider):
    def predict_noise(self, x, timestep, model_options, seed=None):
        step = int((model_options["transformer_options"]["sample_sigmas"] - timestep[0]).abs().argmin())
        negative, positive = self.conds["negative"], self.conds["positive"]
        return comfy.samplers.sampling_function(
            self.inner_model, x, timestep, negative, positive, self.cfg[step], model_options, seed
        )


def test_a_cfg_for_each_step():
    def guider(model):
        made = ScheduledGuider(model)
        made.set_conds(rig.positive, rig.negative)
        made.set_cfg(rig.cfg)
        return made

    rig = Rig("wan21", cfg=[5.0, 1.0, 3.0, 2.0, 4.0])
    rig.run_guider(guider(rig.watched(rig.apply())))
    rig.check(stock=guider)
    fast = guider(rig.watched(rig.apply(schedule="fast")))
    rig.run_guider(fast)
    assert rig.passes == 7 and fast.cfg == [5, 1, 3, 2, 4]


@pytest.mark.skipif("LTXVDualCFGGuider" not in nodes.NODE_CLASS_MAPPINGS, reason="ComfyUI 0.29 lacks it")
def test_the_audios_cfg_does_not_change_the_push_and_fast_still_saves():
    def guider(model):
        conds = {"positive": rig.positive, "negative": rig.negative}
        return node("LTXVDualCFGGuider", model=model, video_cfg=3.0, audio_cfg=7.0, **conds)

    rig = Rig("ltx2", cfg=3.0)
    rig.run_guider(guider(rig.watched(rig.apply())))
    rig.check(stock=guider)
    fast = guider(rig.watched(rig.apply(schedule="fast")))
    rig.run_guider(fast)
    assert rig.passes == 7 and (fast.video_cfg, fast.audio_cfg) == (3, 7)


def test_a_node_that_samples_tiles_as_whole_runs_is_refused(request):
    rig = Rig("wan21")
    model = rig.apply()
    with CurrentNodeContext(request.node.name, "tiles"):
        rig.run(model)
        with pytest.raises(ValueError, match="starts from noise more than once"):
            rig.run(model)
    for list_index in (0, 1):
        with CurrentNodeContext(request.node.name, "separate clips", list_index):
            rig.run(model)


@pytest.mark.parametrize("adds_noise_again", [False, True])
def test_the_trace_covers_both_experts_of_one_node(request, adds_noise_again):
    rig = Rig("wan21", steps=10)
    (high, trace), low = traced(rig), rig.apply(tiny_models.model("wan21", seed=1), schedule="standard")
    with CurrentNodeContext(request.node.name, "experts"):
        first = rig.run(high, sigmas=torch.cat([rig.sigmas[:5], rig.sigmas[-1 if adds_noise_again else 5].view(1)]))
        first_passes, noise = rig.passes, None if adds_noise_again else node("DisableNoise")
        found = trace(rig.run(low, sigmas=rig.sigmas[5:], latent=first, noise=noise))
    assert (len(found.steps), found.passes) == (10, first_passes + rig.passes)
    assert found.corrected_steps == trace(first).corrected_steps > 0 and "changed the result" in found.outcome


def test_an_event_past_the_token_limit_costs_no_pass_and_is_named():
    rig = Rig("wan21")
    rig.encode_every_text_as_the_prompt()
    model, trace = traced(rig)
    latent = rig.run(model)
    assert rig.passes == 10 and "token limit" in trace(latent).outcome
    assert all(map(torch.equal, flat(latent), flat(rig.run(rig.base))))


def test_nan_from_the_model_is_named():
    rig = Rig("wan21")
    model, trace = traced(rig)
    with rig.base.model.diffusion_model.register_forward_hook(lambda *call: call[2] * torch.nan):
        assert "NaN" in trace(rig.run(model)).outcome


def test_cfg_0_is_named_where_it_stops_the_push():
    rig = Rig("wan21", cfg=0.0)
    model, trace = traced(rig, method="always_add", alpha0="")
    assert "cfg 0" in trace(rig.run(model)).outcome
