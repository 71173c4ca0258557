"""The pack in a real ComfyUI server, over HTTP."""

import json
import re

import av
import numpy as np
import pytest
import tiny_pipelines
import torch
from comfy_server import KEY, message, node, wait_for, workflow
from llm_server import HANG, failure
from PIL import Image

from tpd_core import Settings, decompose
from tpd_core.miniature.pipeline import load_pipeline
from tpd_core.miniature.rule import judge
from tpd_core.pipelines import attach, generation, loading

WORKFLOWS = ["miniature_ksampler", "miniature_guider"]
DECOMPOSE, TPD, SAMPLER, DECODE, SAVE = "2", "5", "6", "7", "10"


def test_the_pack_loads_beside_others_and_imports_nothing_heavy(server):
    assert "TPDApply" in server.first_info
    assert not {"diffusers", "openai"} & set(server.first_info["LoadedModules"]["input"]["required"]["names"][0])


def test_ids_and_widget_order_are_as_released(server):
    # Saved workflows depend on these. New inputs and outputs go at the end.
    controls = "strength schedule settings"
    released = {
        "TPDGuidance": (f"clip {controls} llm llm_model fps plan", "clip trace"),
        "TPDTimeline": ("prompt frames fps", "prompt"),
        "TPDDecompose": (
            "prompt llm llm_model early event gamma rho_early rho_late onsets frames fps clip plan_json",
            "plan prompt early event gamma rho_early rho_late timeline plan_json",
        ),
        "TPDCounterfactualConditioning": ("clip plan negative", "positive counterfactual negative"),
        "TPDGuider": (f"model positive negative counterfactual cfg {controls}", "guider trace"),
        "TPDApply": (f"model counterfactual {controls}", "model trace"),
        "TPDSettings": ("method bound beta q alpha0 tpd_until cfg_until skip_frames hold", "settings"),
        "TPDDiffusersSampler": (
            f"plan pipeline negative seed width height frames steps cfg {controls} image",
            "frames fps trace audio",
        ),
        "TPDLoadMiniature": ("", "model clip vae latent"),
        "TPDTrace": ("trace latent", "picture"),
        "TPDCompare": ("clip_1 clip_2 labels clip_3 clip_4 clip_5 clip_6 plan", "side_by_side strip"),
        "TPDEvaluateCLIP": ("frames plan clip_model samples scores", "scores plot"),
        "TPDEvaluateBLIP": ("frames plan blip_model clip_model samples scores", "scores"),
        "TPDEvaluateJudge": ("frames plan llm llm_model samples scores", "scores"),
        "TPDSaveScores": ("scores filename_prefix", ""),
        "TPDPromptSuite": ("entry", "plan prompt category"),
    }
    ours = {name: info for name, info in server.first_info.items() if info["category"] == "TPD"}
    found = {name: (" ".join(input_specs(info)), " ".join(info["output_name"])) for name, info in ours.items()}
    assert found == released
    assert all(spec[1]["tooltip"] for info in ours.values() for spec in input_specs(info).values())


def input_specs(info):
    order = info["input_order"]
    return {name: info["input"][part][name] for part in ("required", "optional") for name in order.get(part, [])}


def watch(path):
    with av.open(path) as video:
        frames = [frame.to_ndarray(width=64, height=64, format="rgb24") for frame in video.decode(video=0)]
    return torch.from_numpy(np.stack(frames)) / 255


@pytest.mark.parametrize("name", WORKFLOWS)
def test_the_event_happens_in_the_saved_video_and_not_at_strength_zero(server, name):
    prompt = workflow(name)[DECOMPOSE]["inputs"]["prompt"]
    guided, plain = server.run(workflow(name)), server.run(workflow(name, n5={"strength": 0}))
    assert judge(watch(server.saved(guided, SAVE)), prompt).success
    verdict = judge(watch(server.saved(plain, SAVE)), prompt)
    assert verdict.scene_survives and verdict.onsets == (None,)
    assert "TPD ran on steps 1 to 10 of 20 and changed" in server.log.read_text(errors="replace")
    assert "Event 1: a red ball rolls in" in guided["outputs"][DECOMPOSE]["text"][0]
    assert "TPD is off, because strength is 0" in plain["outputs"][TPD]["text"][0]


@pytest.mark.parametrize(
    ("strength", "schedule", "cfg"), [(0, "standard", 4.5), (1, "standard", 4.5), (1, "fast", 4.5), (1, "standard", 1)]
)
def test_comfyui_and_diffusers_give_the_same_clip(server, strength, schedule, cfg):
    graph, pipe = (
        workflow("miniature_guider", n5={"strength": strength, "schedule": schedule, "cfg": cfg}),
        load_pipeline(),
    )
    plan = decompose(graph[DECOMPOSE]["inputs"]["prompt"])
    with attach(pipe, plan, Settings(strength=strength, schedule=schedule)):
        expected = pipe.render(plan.prompt, [graph["11"]["inputs"]["noise_seed"]], cfg=cfg)[0]
    graph["13"] = node("ManualSigmas", sigmas=", ".join(f"{sigma:.9f}" for sigma in pipe.scheduler.sigmas))
    graph[SAVE] = node("SaveImage", images=[DECODE, 0], filename_prefix=f"parity-{strength}-{schedule}-{cfg}")
    assert (saved_images(server, server.run(graph), SAVE) - expected).abs().max() < 1.5 / 255


def saved_images(server, result, node_id):
    assert result["status"]["completed"], message(result, "execution_error")
    paths = (server.base / "output" / image["filename"] for image in result["outputs"][node_id]["images"])
    return torch.from_numpy(np.stack([np.array(Image.open(path)) for path in paths])) / 255


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"n2": {"prompt": " "}}, "prompt is empty; describe"),
        ({"n2": {"gamma": "1.5"}}, "gamma is 1.5; give a finite number from 0 to 1"),
        ({"n2": {"gamma": "half"}}, "gamma is 'half'; give a number"),
        ({"n2": {"rho_late": "nan"}}, "rho_late is 'nan'"),
        ({"n2": {"plan_json": "[1"}}, "plan_json is not one JSON object"),
        ({"n5": {"strength": "nan"}}, "strength is nan"),
        ({"n2": {"prompt": "a quiet lake where a whale jumps"}}, "does not know the prompt"),
    ],
)
def test_bad_values_are_named(server, changes, expected):
    assert expected in message(server.run(workflow(**changes)), "execution_error")["exception_message"]


def test_a_prompt_with_no_event_says_so(server):
    outputs = server.run(workflow(n2={"prompt": "a quiet lake", "gamma": 0.3}))["outputs"]
    assert "No event found" in outputs[DECOMPOSE]["text"][0] and "has no event" in outputs[TPD]["text"][0]


def planning(prompt, llm="local"):
    return {"1": node("TPDDecompose", prompt=prompt, llm=llm), "2": node("PreviewAny", source=["1", 4])}


def test_a_plan_travels_whole_from_one_decompose_to_another(server):
    graph = {
        "1": node("TPDDecompose", prompt="[0s-1s] a bay. [1s-2s] hail. [2s-4s] hail. Audio: wind.", rho_late="10%")
    }
    graph["2"] = node("TPDDecompose", prompt="", plan_json=["1", 8])
    outputs = server.run(graph | {name: node("PreviewAny", source=[name[-1], 8]) for name in ("a1", "a2")})["outputs"]
    assert (
        outputs["a1"] == outputs["a2"] and "[1s-2s] hail. Audio" in json.loads(outputs["a2"]["text"][0])["prefixes"][0]
    )


def test_a_workflow_cannot_give_an_address(server, chat):
    with pytest.raises(ValueError, match="choose one of openai, local"):
        server.queue(planning("a | b", llm=chat.url))


def test_a_slip_in_the_endpoints_file_is_named_before_the_run(server):
    path = server.home / "endpoints.ini"
    sound = path.read_text()
    try:
        path.write_text(sound.replace("[local]", "[local"))
        with pytest.raises(ValueError, match=r"endpoints.ini, line \d"):
            server.queue(planning("a | b"))
        assert server.run(planning("a | b", llm="none"))["status"]["completed"]
    finally:
        path.write_text(sound)


def test_a_new_endpoint_needs_no_restart(server, chat):
    with (server.home / "endpoints.ini").open("a") as config:
        config.write(f"[added]\nurl = {chat.url}\n")
    info = server.ask("/object_info/TPDDecompose")["TPDDecompose"]
    assert input_specs(info)["llm"][1]["options"] == ["none", "openai", "local", "added", "text encoder"]


def test_the_same_request_is_not_asked_or_run_again_but_a_fallback_is(server, chat, extras):
    chat.script, chat.requests = ["no idea", "no idea", "0.25 0.9 0.1"], []
    results = [server.run(planning("a bay | a storm")) for _ in range(3)]
    assert "FALLBACK" in results[0]["outputs"]["1"]["text"][0]
    assert "gamma 0.25 (llm)" in results[1]["outputs"]["1"]["text"][0]
    assert "1" in message(results[2], "execution_cached")["nodes"] and len(chat.requests) == 3


def test_cancel_works_during_a_call(server, chat, extras):
    chat.script, chat.requests = [HANG], []
    prompt_id = server.queue(planning("a bay | a hang"))
    wait_for(lambda: chat.requests)
    server.ask("/interrupt", {})
    assert message(server.result(prompt_id), "execution_interrupted")


@pytest.mark.parametrize("llm", ["local", "openai"])
def test_the_key_is_in_no_file_history_log_or_error(server, chat, extras, llm):
    chat.script = ['{"events": ["a red ball rolls in"]}', "0.5 0.7 0.3", failure(401, f"Incorrect API key: {KEY}")]
    server.saved(server.run(workflow(n2={"llm": llm})), SAVE)
    assert (
        "refused the key"
        in message(server.run(planning("a bay | a refusal", llm)), "execution_error")["exception_message"]
    )
    assert chat.headers[-1]["authorization"] == f"Bearer {KEY}"
    files = [
        server.log,
        *server.base.glob("output/**/*.*"),
        *server.base.glob("user/**/*.*"),
        *server.home.glob("cache/**/*.*"),
    ]
    served = [server.ask(path) for path in ("/history", "/object_info", "/internal/logs/raw")]
    assert KEY not in json.dumps(served) and not any(
        KEY.encode() in file.read_bytes() for file in files if file.is_file()
    )


def diffusers_graph(pipeline, **sampling):
    sampling = {"negative": "", "seed": 3, "width": 32, "height": 32, "frames": 9, "steps": 3, "cfg": 0, **sampling}
    return {
        "1": node("TPDDecompose", prompt="a calm bay where a storm rolls in"),
        "2": node("TPDDiffusersSampler", plan=["1", 0], pipeline=pipeline, strength=4, schedule="paper", **sampling),
        "3": node("SaveImage", images=["2", 0], filename_prefix="diffusers"),
    }


def test_the_diffusers_sampler_matches_the_library_after_a_cancel_and_a_change_of_pipeline(server, extras):
    for name in ("wan", "ltx"):
        tiny_pipelines.build(name).save_pretrained(server.base / "models" / "diffusers" / name)
    prompt_id = server.queue(diffusers_graph("wan", steps=900))
    wait_for(lambda: re.search(r"/900\b", server.log.read_text(errors="replace")))
    server.ask("/interrupt", {})
    assert message(server.result(prompt_id), "execution_interrupted")

    plan, sampling = (
        decompose("a calm bay where a storm rolls in"),
        generation.Sampling(seed=3, width=32, height=32, frames=9, steps=3),
    )
    for name in ("wan", "ltx"):
        pipe = loading.load_pipeline(str(server.base / "models" / "diffusers" / name))
        expected = generation.generate(pipe, plan, Settings(strength=4, schedule="paper"), sampling).frames
        assert (saved_images(server, server.run(diffusers_graph(name)), "3") - expected).abs().max() < 2 / 255


def test_a_latent_of_real_size(server):
    graph = workflow(n4={"width": 832, "height": 480, "length": 81}, n6={"steps": 3})
    graph["model"], graph["clip"] = node("TinyUNETLoader", file="wide"), node("TinyCLIPLoader", file="wide")
    graph[TPD]["inputs"]["model"], graph["3"]["inputs"]["clip"] = ["model", 0], ["clip", 0]
    graph = {key: entry for key, entry in graph.items() if key not in ("1", "7", "8", "9", SAVE)}
    graph["trace"] = node("TPDTrace", trace=[TPD, 1], latent=["6", 0])
    result = server.run(graph)
    assert result["status"]["completed"], message(result, "execution_error")
    assert result["outputs"]["trace"]["text"] == [
        "TPD ran on step 1 of 3 and changed the result. 7 model passes in 3 steps."
    ]
