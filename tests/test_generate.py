"""`tpd generate`, on tiny pipelines saved to folders."""

import json

import av
import diffusers
import pytest
import tiny_pipelines
import torch
from PIL import Image
from tiny_pipelines import PICTURE

from tpd_core import Plan, Settings, decompose
from tpd_core.cli import main
from tpd_core.miniature import pipeline as miniature
from tpd_core.pipelines import attach
from tpd_core.pipelines.generation import Sampling, generate
from tpd_core.pipelines.loading import load_pipeline, require_pipeline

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
        ({"tokenizer": ["transformers", "AutoProcessor"]}, "runs no code"),
        ({"vae": ["ltx2", "LTX2Vocoder"]}, "runs no code"),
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


def test_a_file_that_poses_as_diffusers_is_refused(wan):
    (wan / "vae" / "diffusers.py").write_text("raise SystemExit")
    with pytest.raises(ValueError, match="runs no code"):
        require_pipeline(str(wan))


@pytest.mark.parametrize(
    ("name", "fps"),
    [("wan image", 16), ("wan 5b", 24), ("cogvideox 1.5 image", 16), ("ltx", 25), ("hunyuan 1.5 image", 24)],
)
def test_a_clip_from_an_image(name, fps, tmp_path, capsys):
    tiny_pipelines.build(name).save_pretrained(tmp_path / "model")
    PICTURE.convert("P").resize((70, 70)).save("start.png")
    size = ["--frames", "9", "--steps", "1", *([] if "hunyuan" in name else ["--width", "32", "--height", "32"])]
    assert main(["generate", PROMPT, "--pipeline", "model", "--image", "start.png", "--json", *size]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["image"] == "start.png" and "changed the result" in record["outcome"]
    with av.open(record["file"]) as video:
        assert video.streams.video[0].average_rate == fps == record["sampling"]["fps"] and not video.streams.audio


def test_the_image_is_cropped_and_not_stretched():
    pipe, wide = tiny_pipelines.build("ltx image"), Image.new("RGB", (96, 32), "red")
    wide.paste(PICTURE, (32, 0))
    sampling = Sampling(width=32, height=32, frames=5, steps=1)
    clips = [generate(pipe, decompose(PROMPT), Settings(), sampling, image=i) for i in (wide, PICTURE, wide.rotate(9))]
    assert torch.equal(clips[0].frames, clips[1].frames) and not torch.equal(clips[0].frames, clips[2].frames)


@pytest.mark.parametrize(
    ("saved_as", "from_image", "message"),
    [
        ("WanPipeline", True, "takes no image"),
        ("MochiPipeline", True, "takes no image"),
        ("CogVideoXImageToVideoPipeline", False, "needs an image"),
        ("MiniaturePipeline", False, "TPD knows"),
    ],
)
def test_a_model_of_the_wrong_kind_is_refused_without_its_weights(saved_as, from_image, message, tmp_path):
    (tmp_path / "model_index.json").write_text(json.dumps({"_class_name": saved_as}))
    with pytest.raises(ValueError, match=message):
        require_pipeline(str(tmp_path), from_image)


def test_an_image_that_does_not_fit_the_call_is_named(tmp_path, capsys):
    for name, image, sampling, message in [
        ("wan", PICTURE, Sampling(), "takes no image.*from_image=True"),
        ("ltx image", None, Sampling(), "needs an image"),
        ("ltx image", "start.png", Sampling(), "give a PIL image"),
        ("hunyuan 1.5 image", PICTURE, Sampling(width=32), "leave width and height unset"),
    ]:
        with pytest.raises(ValueError, match=message):
            generate(tiny_pipelines.build(name), decompose(PROMPT), Settings(), sampling, image=image)
    (tmp_path / "notes.png").write_text("no picture")
    assert main(["generate", PROMPT, "--pipeline", "nowhere", "--image", "notes.png"]) == 1
    assert "notes.png cannot be read" in capsys.readouterr().err


def test_ltx2_saves_its_audio_at_the_clips_length(tmp_path, capsys):
    tiny_pipelines.build("ltx2").save_pretrained(tmp_path / "ltx2")
    assert main(["generate", PROMPT, "--pipeline", "ltx2", *SMALL, "--steps", "1", "--fps", "12.5"]) == 0
    with av.open(capsys.readouterr().out.strip()) as clip:
        sound = list(clip.decode(audio=0))
    assert sum(frame.samples / frame.sample_rate for frame in sound) == pytest.approx(25 / 12.5, abs=0.1)
    assert sound[0].layout.name == "stereo" and any(frame.to_ndarray().any() for frame in sound)


def test_hunyuan_15_takes_its_cfg_from_a_guider_and_reports_steps():
    pipe, steps = tiny_pipelines.build("hunyuan 1.5"), []
    guider, plan = pipe.guider, decompose(PROMPT)
    own = generate(pipe, plan, Settings(), Sampling(frames=5, steps=2), lambda *step: steps.append(step))
    unguided = generate(pipe, plan, Settings(), Sampling(frames=5, steps=2, cfg=1))
    assert own.record["sampling"]["cfg"] == 6 and steps == [(1, 2), (2, 2)] and pipe.guider is guider
    assert (own.trace.passes, unguided.trace.passes) == (4 + 1, 2 + 2)


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("cogvideox", {"rotary": False}, {"transformer": torch.float16, "text_encoder": torch.float16}),
        ("cogvideox", {}, {"transformer": torch.bfloat16}),
        ("wan image", {}, {"transformer": torch.bfloat16, "vae": torch.float32, "image_encoder": torch.float32}),
        ("hunyuan", {}, {"transformer": torch.bfloat16, "vae": torch.float16}),
    ],
)
def test_each_model_has_its_own_precision_on_an_accelerator(name, changes, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(diffusers.DiffusionPipeline, "enable_model_cpu_offload", lambda *_, **__: None)
    tiny_pipelines.build(name, **changes).save_pretrained(tmp_path / "model")
    pipe = load_pipeline("model", torch.device("cuda"), from_image="image" in name)
    assert {part: getattr(pipe, part).dtype for part in expected} == expected


@pytest.mark.parametrize(("name", "tokens"), [("wan", 512), ("cogvideox", 12)])
def test_the_prompt_and_the_scene_get_the_models_token_limit(name, tokens):
    pipe, lengths = tiny_pipelines.build(name), []
    pipe.text_encoder.register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].shape[1]))
    generate(pipe, decompose(PROMPT), Settings(), Sampling(width=32, height=32, frames=5, steps=1))
    assert lengths == [tokens] * 3


def test_the_miniature_is_a_name():
    plan = decompose("a quiet lake where a red ball rolls in")
    clip = generate(pipe := load_pipeline("miniature"), plan, Settings(), Sampling(seed=3))
    with attach(direct := miniature.load_pipeline(), plan):
        assert torch.equal(clip.frames, direct.render(plan.prompt, [3], steps=20, cfg=4.5)[0])
    assert clip.frames.shape == (29, 64, 64, 3) and clip.fps == 12 and clip.trace.guided
    with pytest.raises(ValueError, match="knows only 64"):
        generate(pipe, plan, Settings(), Sampling(width=128))
    with pytest.raises(ValueError, match="from text alone"):
        require_pipeline("miniature", from_image=True)
    assert main(["generate", plan.prompt, "--pipeline", "miniature", "--steps", "2"]) == 0
