import weakref

import comfy.model_management
import pytest
from host import node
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
