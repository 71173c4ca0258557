"""CLIP and BLIP under the host's memory management."""

import comfy.model_management
import tiny_scorers
import torch
from host import node


def test_models_stay_loaded_between_clips_and_give_way_when_asked(tmp_path):
    def managed():
        held = (loaded.model.model for loaded in comfy.model_management.current_loaded_models if loaded.model)
        return [model[0] for model in held if isinstance(model, torch.nn.ModuleList)]

    names = {"clip_model": tiny_scorers.save_clip(tmp_path / "c"), "blip_model": tiny_scorers.save_blip(tmp_path / "b")}
    inputs = {"frames": torch.rand(9, 32, 32, 3), "plan": node("TPDDecompose", prompt="a bay | a storm"), **names}
    first, loaded = node("TPDEvaluateBLIP", **inputs), managed()
    assert {type(model).__name__ for model in loaded} == {"CLIPModel", "BlipForConditionalGeneration"}
    comfy.model_management.unload_all_models()
    assert not managed()
    assert node("TPDEvaluateBLIP", **inputs) == first and set(managed()) == set(loaded)
