"""The counterfactual inherits everything but the text."""

import comfy.controlnet
import comfy.hooks
import comfy.sampler_helpers
import comfy.supported_models
import pytest
import tiny_models
import torch
from host import node, outputs
from rig import PROMPT, Rig, flat


def picture(frames=1, side=32, seed=0):
    return torch.rand(frames, side, side, 3, generator=torch.Generator().manual_seed(seed))


def wan_image_to_video():
    return wan_rig("wan_i2v", "WanImageToVideo", start_image=picture())


def wan_22_image_to_video():
    return wan_rig("wan22_i2v", "WanImageToVideo", start_image=picture())


def vace():
    return wan_rig(
        "vace", "WanVaceToVideo", range(1, 6), strength=1.0, control_video=picture(17), reference_image=picture(seed=1)
    )


def vace_without_a_reference():
    return wan_rig("vace", "WanVaceToVideo", strength=1.0, control_video=picture(17))


def wan_animate():
    inputs = {
        "reference_image": picture(),
        "pose_video": picture(17),
        "continue_motion_max_frames": 5,
        "video_frame_offset": 0,
    }
    return wan_rig("animate", "WanAnimateToVideo", range(1, 6), **inputs)


def wan_animate_2():
    inputs = {"reference_image": picture(), "pose_video": picture(17), "video_frame_offset": 0}
    inputs["positive_pose"] = Rig("animate2").encode("a dancer")
    return wan_rig("animate2", "WanAnimate2ToVideo", range(1, 6), **inputs)


def wan_rig(name, node_id, frames=None, **inputs):
    rig = Rig(name)
    inputs |= {"vae": outputs("TPDLoadMiniature")[2], "width": 32, "height": 32, "length": 17, "batch_size": 1}
    rig.latent = outputs(node_id, positive=rig.positive, negative=rig.negative, **inputs)[2]
    rig.shape = lambda c: node(node_id, positive=c, negative=c, **inputs)
    return rig, frames


def ltx_guide():
    class PoolingVAE:
        downscale_index_formula = (8, 32, 32)

        def encode(self, pixels):
            return torch.nn.functional.adaptive_avg_pool2d(pixels.mean(-1), 4).expand(1, 128, 1, 4, 4).clone()

    rig = Rig("ltxv")
    inputs = {"vae": PoolingVAE(), "latent": rig.latent, "image": picture(side=128), "frame_idx": 16, "strength": 0.7}
    rig.latent = outputs("LTXVAddGuide", positive=rig.positive, negative=rig.negative, **inputs)[2]
    rig.shape = lambda c: node("LTXVAddGuide", positive=c, negative=c, **inputs)
    return rig, range(5)


def ltx_frame_rate():
    rig = Rig("ltx2")
    rig.shape = lambda c: node("LTXVConditioning", positive=c, negative=c, frame_rate=3.0)
    return rig, None


def controlnet():
    class Ripple(comfy.controlnet.ControlBase):
        def get_control(self, x, *_):
            return {
                "input": [self.strength * torch.arange(20 * 32.0).view(1, 20, 32).sin().expand(len(x), -1, -1)],
                "output": [],
            }

        def copy(self):
            return Ripple()

    rig = Rig("hunyuan")
    inputs = {"control_net": Ripple(), "image": picture(), "strength": 1.0, "start_percent": 0.0, "end_percent": 1.0}
    rig.shape = lambda c: node("ControlNetApplyAdvanced", positive=c, negative=c, **inputs)
    return rig, None


def weight_hook():
    rig = Rig("wan21")
    hooks = comfy.hooks.create_hook_model_as_lora(
        comfy.hooks.get_patch_weights_from_model(tiny_models.model("wan21", 7)), None, 0.5, 0
    )
    rig.shape = lambda c: node(
        "ConditioningSetProperties", cond_NEW=c, strength=1.0, set_cond_area="default", hooks=hooks
    )
    return rig, None


def masked_beside_another_prompt():
    rig = Rig("wan21")
    other, mask = rig.encode("green cliffs"), (torch.arange(4) < 2).float().expand(1, 4, 4)

    def masked(c, mask):
        return node("ConditioningSetMask", conditioning=c, mask=mask, set_cond_area="default", strength=1.0)

    rig.shape_negative = rig.shape
    rig.shape = lambda c: node(
        "ConditioningCombine", conditioning_1=masked(other, 1 - mask), conditioning_2=masked(c, mask)
    )
    return rig, None


def timed(conditioning, start, end):
    return node("ConditioningSetTimestepRange", conditioning=conditioning, start=start, end=end)


def giving_way_to_another_prompt():
    rig = Rig("wan21")
    other = timed(rig.encode("green cliffs"), 0.5, 1.0)
    rig.bound = "relative"  # the paper's rule would push along the rounding noise that is left of the direction
    rig.shape_negative = rig.shape
    rig.shape = lambda c: node("ConditioningCombine", conditioning_1=timed(c, 0.0, 0.5), conditioning_2=other)
    return rig, None


def concatenated():
    rig = Rig("hunyuan")
    style = rig.encode("oil painting")
    rig.shape = lambda c: node("ConditioningConcat", conditioning_to=c, conditioning_from=style)
    return rig, None


def inpainted():
    rig = Rig("wan22")
    rig.latent = {
        "samples": torch.ones(1, 48, 5, 4, 4),
        "noise_mask": (torch.arange(5) > 0).float().view(1, 1, 5, 1, 1).expand(1, 1, 5, 4, 4),
    }
    return rig, None


GRAPHS = [
    *(
        wan_image_to_video,
        wan_22_image_to_video,
        vace,
        vace_without_a_reference,
        wan_animate,
        ltx_guide,
        ltx_frame_rate,
    ),
    *(controlnet, weight_hook, masked_beside_another_prompt, giving_way_to_another_prompt, concatenated, inpainted),
    *[wan_animate_2] * hasattr(comfy.supported_models, "WAN_Animate2"),  # ComfyUI 0.29 lacks it
]


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.usefixtures("either_rule")
def test_each_step_matches_the_reference_and_the_same_text_gives_no_direction(graph, monkeypatch):
    rig, frames = graph()
    rig.run_route("apply")
    rig.check(frames=frames)
    assert all(map(torch.equal, flat(rig.run_route("wire")), flat(rig.run_route("apply"))))
    if graph is not inpainted:
        shaped, bare = (rig.alone(c)[-1] for c in (rig.positive, rig.counterfactual.prompt))
        assert not torch.allclose(shaped, bare, atol=1e-3), "this graph must change the prediction"

    stock = flat(rig.run_route("stock"))
    rig.encode_every_text_as_the_prompt()
    monkeypatch.setattr(type(rig.counterfactual), "equals_prompt", lambda *_: False)  # so that the pass is made
    torch.testing.assert_close(
        flat(rig.run_route("guider", method="always_add", alpha0=12)), stock, atol=1e-3, rtol=1e-3
    )


@pytest.mark.usefixtures("either_rule")
@pytest.mark.parametrize(("skipped", "frames"), [("2", range(2, 6)), ("-2", range(1, 4))])
def test_skip_frames_overrides_the_count(skipped, frames):
    rig, _ = vace()
    rig.run_route("guider", skip_frames=skipped)
    rig.check(frames=frames)


@pytest.mark.usefixtures("papers_rule")
def test_a_negative_outside_its_range_gives_way_to_the_empty_prompt():
    rig = Rig("wan21", cfg=1.0)
    rig.shape_negative = lambda c: timed(c, 0.95, 1.0)
    rig.run(rig.apply())
    rig.check(uncond=rig.encode(""))


@pytest.mark.parametrize("stopgap", ["without the image", "zeroed"])
@pytest.mark.usefixtures("papers_rule")
def test_at_cfg_1_a_negative_that_only_fills_its_socket_gives_way_to_the_empty_prompt(stopgap):
    rig, _ = wan_image_to_video()
    rig.cfg = 1.0
    rig.shape_negative = lambda c: node("ConditioningZeroOut", conditioning=rig.shape(c)) if stopgap == "zeroed" else c
    rig.run(rig.apply())
    rig.check(uncond=rig.encode(""))


def test_an_encoder_option_that_only_the_whole_prompt_has_is_not_inherited():
    # HunyuanVideo 1.5 adds an encoding only for text in quotes.
    rig = Rig("wan21")
    rig.counterfactual.prompt[0][1]["conditioning_byt5small"] = torch.ones(1)
    conds = comfy.sampler_helpers.convert_cond(rig.positive)
    assert "conditioning_byt5small" in conds[0]
    assert "conditioning_byt5small" not in rig.counterfactual.swap_prompt(conds, rig.early)[0]


def test_a_separate_encoding_of_the_same_prompt_serves_and_another_prompt_is_refused():
    rig = Rig("wan21")
    expected = rig.run_route("apply")["samples"]
    rig.shape_negative, rig.shape = rig.shape, lambda _: node("CLIPTextEncode", clip=rig.clip, text=PROMPT)
    assert torch.equal(rig.run_route("apply")["samples"], expected)
    rig.shape = lambda _: node("CLIPTextEncode", clip=rig.clip, text=f"{PROMPT} cinematic")
    with pytest.raises(ValueError, match="positive does not hold the plan's prompt"):
        rig.run_route("apply")
