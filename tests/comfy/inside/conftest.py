"""Starts the real ComfyUI in this process, on the CPU, and loads the pack as its server would."""

import pytest
from host import load_host

load_host()


@pytest.fixture(autouse=True)
def inference_mode():
    import torch

    with torch.inference_mode():
        yield


@pytest.fixture(params=["relative", "literal"])
def either_rule(request, monkeypatch):
    monkeypatch.setattr("rig.Rig.bound", request.param)


@pytest.fixture
def papers_rule(monkeypatch):
    monkeypatch.setattr("rig.Rig.bound", "literal")
