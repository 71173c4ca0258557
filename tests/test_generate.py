"""`tpd generate`, on tiny pipelines saved to folders."""

import json

import av
import diffusers
import pytest
import tiny_pipelines
import torch

from tpd_core import Plan, Settings, decompose
from tpd_core.cli import main
from tpd_core.pipelines.generation import Sampling, generate
from tpd_core.pipelines.loading import load_pipeline

PROMPT = "a calm bay where a storm rolls in"
SMALL = ["--width", "32", "--height", "32", "--frames", "25", "--steps", "2"]


@pytest.fixture(autouse=True)
def offline_in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture
def wan(tmp_path):
    tiny_pipelines.build("wan").save_pretrained(tmp_path / "wan")
    return tmp_path / "wan"


@pytest.mark.parametrize(("name", "cfg"), [("wan", 5), ("mochi", 4.5), ("cogvideox", 6), ("ltx", 3), ("hunyuan", 1)])
def test_a_clip_and_its_record(name, cfg, tmp_path, capsys):
    tiny_pipelines.build(name).save_pretrained(tmp_path / name)
    assert main(["generate", PROMPT, "--pipeline", name, "--bound", "literal", "--gamma", "0.3", "--json", *SMALL]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record == json.loads((tmp_path / "tpd-1.json").read_text())
    assert Plan.from_dict(record["plan"]) == decompose(PROMPT, gamma=0.3)
    assert record["sampling"]["cfg"] == cfg and record["alpha0"][0] > 0
    with av.open(record["file"]) as video:
        assert [(frame.width, frame.height) for frame in video.decode(video=0)] == [(32, 32)] * record["sampling"][
            "frames"
        ]


def test_strength_zero_is_the_pipelines_own_clip_and_steps_are_reported(wan):
    pipe, steps = load_pipeline(str(wan)), []
    sampling = Sampling(seed=5, width=32, height=32, frames=9, steps=2, cfg=3, negative="blurry")
    off = generate(pipe, decompose(PROMPT), Settings(strength=0), sampling, lambda *step: steps.append(step))
    stock = pipe(PROMPT, "blurry", 32, 32, 9, 2, 3, generator=torch.Generator().manual_seed(5)).frames[0]
    assert torch.equal(off.frames, torch.from_numpy(stock)) and steps == [(1, 2), (2, 2)]
    assert not torch.equal(generate(pipe, decompose(PROMPT), Settings(strength=5), sampling).frames, off.frames)


def test_no_file_is_overwritten(wan, tmp_path, capsys):
    (tmp_path / "tpd-1.mp4").write_text("mine")
    assert main(["generate", PROMPT, "--pipeline", "wan", "--output", "tpd-1.mp4"]) == 1
    assert main(["generate", PROMPT, "--pipeline", "wan", *SMALL]) == 0
    assert capsys.readouterr().out == "tpd-2.mp4\n" and (tmp_path / "tpd-1.mp4").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"_class_name": ["payload", "Pipeline"]}, "TPD knows MochiPipeline"),
        ({"_class_name": "FluxPipeline"}, "is a FluxPipeline"),
        ({"vae": ["payload", "Model"]}, "runs no code"),
        ({"tokenizer": ["transformers", "AutoTokenizer"]}, "runs no code"),
    ],
)
def test_code_in_a_models_folder_is_never_run(wan, tmp_path, change, message):
    for folder in (wan, wan / "vae"):
        (folder / "payload.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (wan / "model_index.json").write_text(json.dumps(json.loads((wan / "model_index.json").read_text()) | change))
    with pytest.raises(ValueError, match=message):
        load_pipeline(str(wan))
    assert not (tmp_path / "ran").exists()


def test_pickled_weights_are_refused(wan):
    (wan / "vae" / "diffusion_pytorch_model.safetensors").unlink()
    torch.save(tiny_pipelines.build("wan").vae.state_dict(), wan / "vae" / "diffusion_pytorch_model.bin")
    with pytest.raises(OSError, match="safetensors"):
        load_pipeline(str(wan))


def test_a_missing_pipeline_is_named():
    with pytest.raises(ValueError, match=r"pipeline is 'nowhere', but no model_index\.json"):
        load_pipeline("nowhere")


def test_a_diffusers_without_mochi_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "model_index.json").write_text('{"_class_name": "MochiPipeline"}')
    monkeypatch.delitem(vars(diffusers), "MochiPipeline", raising=False)
    monkeypatch.delitem(diffusers._class_to_module, "MochiPipeline")
    with pytest.raises(ValueError, match=r'pip install "diffusers==0\.44\.\*"'):
        load_pipeline(str(tmp_path))
