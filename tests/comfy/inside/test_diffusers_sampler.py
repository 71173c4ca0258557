import weakref

import comfy.model_management
import pytest
import torch
from host import node, outputs
from rig import PROMPT, Rig


def test_it_frees_comfyuis_models_and_the_last_pipeline_before_loading(tmp_path, monkeypatch):
    diffusers = pytest.importorskip("diffusers")
    import tiny_pipelines

    for name in ("first", "second"):
        tiny_pipelines.build("wan").save_pretrained(tmp_path / name)
    load, loaded = diffusers.WanPipeline.from_pretrained, []

    def load_alone(*args, **kwargs):
        assert not comfy.model_management.current_loaded_models and not any(alive() for alive in loaded)
        pipe = load(*args, **kwargs)
        loaded.append(weakref.ref(pipe.transformer))
        return pipe

    monkeypatch.setattr(diffusers.WanPipeline, "from_pretrained", load_alone)
    rig = Rig("wan21", steps=1)
    inputs = {
        "plan": node("TPDDecompose", prompt=PROMPT),
        "negative": "",
        "seed": 0,
        "strength": 1.0,
        "schedule": "fast",
    }
    inputs |= {"width": 32, "height": 32, "frames": 5, "steps": 2, "cfg": 0.0}
    for name in ("first", "first", "second"):
        rig.run(rig.base)
        assert comfy.model_management.current_loaded_models
        assert node("TPDDiffusersSampler", pipeline=str(tmp_path / name), **inputs).shape == (5, 32, 32, 3)
    assert len(loaded) == 2


def test_a_start_image_picks_the_image_pipeline_and_ltx2_gives_its_audio(tmp_path):
    if not hasattr(pytest.importorskip("diffusers"), "LTX2Pipeline"):
        pytest.skip("This diffusers has no LTX-2.")
    import tiny_pipelines

    tiny_pipelines.build("ltx2").save_pretrained(tmp_path)
    inputs = {"plan": node("TPDDecompose", prompt=PROMPT), "pipeline": str(tmp_path), "negative": "", "seed": 0}
    inputs |= {"strength": 1.0, "schedule": "fast", "width": 32, "height": 32, "frames": 9, "steps": 1, "cfg": 0.0}
    from_text, fps, _, audio = outputs("TPDDiffusersSampler", **inputs)
    assert fps == 24 and audio["sample_rate"] == 24000 and audio["waveform"].shape[:2] == (1, 2)
    assert not torch.equal(node("TPDDiffusersSampler", **inputs, image=torch.rand(1, 40, 50, 3)), from_text)
    with pytest.raises(ValueError, match="holds 2 pictures"):
        node("TPDDiffusersSampler", **inputs, image=torch.rand(2, 32, 32, 3))
