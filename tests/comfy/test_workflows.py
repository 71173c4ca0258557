"""The bundled workflows and help pages, on a real ComfyUI server."""

import json
import re
from importlib import import_module

import pytest
import tiny_pipelines
from comfy_install import PACK
from comfy_server import message, node, workflow

from tpd_core import decompose
from tpd_core.evaluation import read_frames
from tpd_core.miniature.rule import score_miniature

FOLDER = PACK / "workflows"
NAMES = sorted(path.stem for path in FOLDER.glob("*.json"))
PAPERS = [name for name in NAMES if name.startswith("paper_")]


def test_both_forms_are_what_their_one_definition_gives(server, monkeypatch):
    monkeypatch.syspath_prepend(PACK / "scripts")
    graphs, forms = import_module("workflows").all_workflows(), import_module("workflows.forms")
    assert sorted(graph.name for graph in graphs) == NAMES == sorted(path.stem for path in FOLDER.glob("api/*.json"))
    for graph in graphs:
        stale = f"{graph.name} differs from scripts/workflows; run `make workflows`"
        for folder, form in ((FOLDER, forms.template_form), (FOLDER / "api", forms.api_form)):
            assert (folder / f"{graph.name}.json").read_text() == form(graph, server.first_info), stale
        assert (FOLDER / f"{graph.name}.jpg").is_file()
    assert [sorted(names) for names in server.ask("/workflow_templates").values()] == [NAMES]


def test_every_node_has_a_help_page_that_names_its_inputs_and_outputs(server):
    for name, info in server.first_info.items():
        if info["category"] == "TPD":
            page = (PACK / "web" / "docs" / f"{name}.md").read_text()
            sockets = [*info["input"].get("required", ()), *info["input"].get("optional", ()), *info["output_name"]]
            assert not [s for s in sockets if f"`{s}`" not in page], name


@pytest.mark.parametrize("name", NAMES)
def test_the_server_accepts_it(server, chat, model_files, name):
    chat.script = ["0.5 0.8 0.2"]
    answer = server.ask("/prompt", {"prompt": workflow(name)})
    server.ask("/interrupt", {"prompt_id": answer["prompt_id"]})
    server.result(answer["prompt_id"])
    assert answer["node_errors"] == {}


def shrunk(name, **replaced):
    """With tiny random models for its loaders, and a small clip."""
    graph = workflow(name)
    for node_id, entry in graph.items():
        kind, inputs = entry["class_type"], entry["inputs"]
        if kind in ("UNETLoader", "CLIPLoader", "DualCLIPLoader", "VAELoader"):
            graph[node_id] = node(f"Tiny{kind}", file=next(iter(inputs.values())))
        elif kind == "LoraLoaderModelOnly":
            graph[node_id] = node("ModelSamplingSD3", model=inputs["model"], shift=5)
        small = {"width": 32, "height": 32, "length": 13, **replaced} | (
            {} if "start_at_step" in inputs else {"steps": 4}
        )
        inputs |= {key: value for key, value in small.items() if key in inputs}
        if kind == "TPDDiffusersSampler":
            inputs["frames"] = 9
    return graph


def shown(server, graph):
    """Each output node's part of the history, by its class."""
    result = server.run(graph)
    assert result["status"]["completed"], message(result, "execution_error")
    return {graph[node_id]["class_type"]: output for node_id, output in result["outputs"].items()}


@pytest.fixture(scope="module")
def cogvideox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cogvideox")
    tiny_pipelines.build("cogvideox").save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("name", PAPERS)
def test_the_papers_nine_run_through_to_their_scores(server, chat, extras, models, model_files, cogvideox, name):
    chat.script = [lambda request: "SCORE: 1" if "image_url" in json.dumps(request) else "0.5 0.8 0.2"]
    outputs = shown(server, shrunk(name, pipeline=cogvideox, **models))
    (scores,) = outputs["TPDSaveScores"]["scores"]
    assert len(PAPERS) == 9 and all(
        scores[key] is not None for key in ("clip_score", "clip_early", "blip", "tcs", "tvr", "eps")
    )
    is_baseline = name.removeprefix("paper_") in ("mochi", "hunyuanvideo", "cogvideox", "cfg_scale_up")
    assert ("the method is cfg" if is_baseline else "12 model passes in 4 steps") in outputs["TPDTrace"]["text"][0]
    assert is_baseline or re.search(r"the paper's rule, \w+, paper schedule\)\.$", outputs["TPDApply"]["text"][0])


# LTX-2's audio VAE and upscaler have no stand-ins. Its sampling is checked in inside/.
@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("tpd_") and name != "tpd_ltx2"])
def test_the_everyday_ones_run_with_no_key(server, chat, extras, model_files, cogvideox, name):
    chat.requests = []
    outputs = shown(server, shrunk(name, pipeline=cogvideox))
    assert outputs["SaveVideo"]["images"] and not chat.requests
    assert name == "tpd_strength_sweep" or "changed the result" in outputs["TPDTrace"]["text"][0]


def test_the_miniatures_two_events_come_when_they_are_asked_for(server):
    graph = workflow("miniature_events")
    by_class = {entry["class_type"]: entry["inputs"] for entry in graph.values()}
    by_class["CreateVideo"]["images"] = by_class["TPDCompare"]["clip_2"]
    outputs = shown(server, graph)
    (file,) = outputs["SaveVideo"]["images"]
    plan = decompose(by_class["TPDDecompose"]["prompt"], onsets=by_class["TPDDecompose"]["onsets"], frames=29, fps=12)
    found = score_miniature(read_frames(server.base / "output" / file["subfolder"] / file["filename"]), plan)
    assert [event["onset"] for event in found.details["events"]] == pytest.approx(
        [e.gamma for e in plan.events], abs=0.2
    )
    assert "48 model passes" in outputs["TPDTrace"]["text"][0] and outputs["TPDDecompose"]["images"]
