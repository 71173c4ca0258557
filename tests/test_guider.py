"""`TPDGuidance` in diffusers' modular pipelines, and in a standard one that has a guider."""

import subprocess
import sys

import diffusers
import pytest
import tiny_pipelines
import torch
from pipeline_steps import EVERY_STEP, PAPER, PLAN, assert_matches_reference, call, counted, recorded_steps, use_guider

from tpd_core import Settings, decompose
from tpd_core.pipelines import TPDGuidance, attach


def with_tpd(pipe, settings=Settings(), plan=PLAN, guidance_scale=4, **keywords):
    return use_guider(pipe, TPDGuidance(pipe, plan, settings, guidance_scale=guidance_scale, **keywords))


def with_cfg(pipe):
    use_guider(pipe, diffusers.ClassifierFreeGuidance(guidance_scale=4))
    return pipe


@pytest.mark.parametrize("name", tiny_pipelines.MODULAR_BLOCKS)
@pytest.mark.parametrize("settings", [EVERY_STEP, PAPER], ids=["ours", "paper"])
def test_each_step_matches_the_reference(name, settings):
    pipe = tiny_pipelines.modular(name)
    guider = with_tpd(pipe, settings)
    with recorded_steps(pipe) as steps:
        call(pipe, steps=3)
    assert guider.trace.guided and guider.trace.passes == 6 + guider.trace.corrected_steps
    assert_matches_reference(name, with_cfg(pipe), steps, [4] * 3, settings=settings)


@pytest.mark.parametrize("name", tiny_pipelines.MODULAR_BLOCKS)
def test_strength_zero_is_stock(name):
    pipe = tiny_pipelines.modular(name)
    guider = with_tpd(pipe, Settings(strength=0, schedule="fast"))
    off = call(pipe, steps=2)
    assert torch.equal(off, call(with_cfg(pipe), steps=2)) and "strength is 0" in guider.outcome


def test_in_a_standard_pipeline_it_equals_attach_also_after_an_interrupted_call():
    pipe, plan = tiny_pipelines.build("hunyuan 1.5 image"), decompose("a calm bay | a storm | it rolls in")
    settings = Settings(schedule="fast")
    with attach(pipe, plan, settings) as attachment:
        expected = call(pipe, plan.prompt)
    guider = with_tpd(pipe, settings, plan)
    with pytest.raises(ZeroDivisionError), pipe.transformer.proj_out.register_forward_hook(lambda *_: 1 / 0):
        call(pipe, plan.prompt)
    for _ in range(2):
        torch.testing.assert_close(call(pipe, plan.prompt), expected, rtol=1e-4, atol=1e-4)
    assert guider.trace.passes == attachment.trace.passes and not pipe.transformer._forward_pre_hooks
    with pytest.raises(ValueError, match="not both"), attach(pipe, plan):
        pass


def test_wan_22_has_a_second_scale_and_needs_both_guiders():
    pipe = tiny_pipelines.modular("wan 2.2 image")
    guider = with_tpd(pipe, PAPER, guidance_scale_2=2)
    with recorded_steps(pipe) as steps:
        call(pipe, steps=3)
    scales = [4 if timestep >= 875 else 2 for timestep in pipe.scheduler.timesteps]
    assert set(scales) == {4, 2}
    assert_matches_reference("wan 2.2 image", with_cfg(pipe), steps, scales)
    for name in ("guider", "guider_2"):
        with_cfg(pipe).update_components(**{name: guider.new()})
        with pytest.raises(ValueError, match="both the guider and the guider_2"):
            call(pipe, steps=3)


def test_a_cache_stays_out_of_the_directions_and_works_after_them():
    pipe = tiny_pipelines.modular("wan")
    guider = with_tpd(pipe)
    pipe.transformer.enable_cache(diffusers.FirstBlockCacheConfig(threshold=1e9))
    with counted(pipe.transformer.blocks[-1].ffn) as computed:
        call(pipe, steps=5)
    assert guider.trace.passes == 11 and len(computed) == 3 + 2


def test_ready_embeddings_need_no_text_encoder():
    pipe, standard = tiny_pipelines.modular("wan"), tiny_pipelines.build("wan")
    with_tpd(pipe)
    expected = call(pipe, steps=2)
    with torch.no_grad():
        prompt, negative = standard.encode_prompt(PLAN.prompt, max_sequence_length=12)
        scene = standard.encode_prompt(PLAN.early, max_sequence_length=12)
    denoiser = pipe.blocks.sub_blocks["denoise"].init_pipeline()
    denoiser.update_components(transformer=pipe.transformer, scheduler=pipe.scheduler)
    arguments = {"prompt_embeds": prompt, "negative_prompt_embeds": negative, "steps": 2}
    guider = with_tpd(denoiser)
    with pytest.raises(ValueError, match="counterfactual_embeds"):
        call(denoiser, **arguments)
    use_guider(denoiser, guider.new(counterfactual_embeds={PLAN.early: scene}))
    assert torch.equal(call(denoiser, **arguments), expected)


def test_another_prompt_or_another_pipelines_steps_are_refused():
    pipe = tiny_pipelines.modular("wan")
    guider = with_tpd(pipe)
    with pytest.raises(ValueError, match=r"prompt=plan\.prompt"):
        call(pipe, "a storm")
    use_guider(other := tiny_pipelines.modular("wan"), guider)
    with pytest.raises(ValueError, match=r"not those of pipe\.scheduler"):
        call(other, steps=2)


class Stranger(torch.nn.Module):
    """A model of a class that TPD does not know."""

    def __init__(self, inner):
        super().__init__()
        self.inner, self.config, self.dtype, self.cache_context = inner, inner.config, inner.dtype, inner.cache_context
        self.device = inner.device

    def forward(self, **inputs):
        return self.inner(**inputs)


def test_an_unknown_model_is_guided_only_on_the_callers_word():
    for name in ("wan", "ltx"):
        pipe = tiny_pipelines.modular(name)
        with torch.no_grad():
            embeds = {PLAN.early: tiny_pipelines.build(name).encode_prompt(PLAN.early, max_sequence_length=12)}
        with_tpd(pipe)
        expected = call(pipe, steps=2)
        pipe.transformer = Stranger(pipe.transformer)
        with pytest.raises(ValueError, match=r"input of a Stranger.*assume_layout"):
            with_tpd(pipe)
        with_tpd(pipe, counterfactual_embeds=embeds, assume_layout=True)
        if name == "wan":
            assert torch.equal(call(pipe, steps=2), expected)
        else:
            with pytest.raises(ValueError, match="needs the noisy latent"):
                call(pipe, steps=2)


def test_diffusers_is_loaded_only_for_the_guider():
    script = (
        "import sys, tpd_core.pipelines.loading, tpd_core.pipelines.generation; assert 'diffusers' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
