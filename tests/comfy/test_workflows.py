"""The bundled workflows and help pages, on a real ComfyUI server."""

import json
import re
from importlib import import_module

import pytest
import tiny_pipelines
from comfy_install import PACK
from comfy_server import message, with_tiny_models, workflow

from tpd_core import decompose
from tpd_core.evaluation import read_frames
from tpd_core.miniature.rule import score_miniature

FOLDER = PACK / "workflows"
NAMES = sorted(path.stem for path in FOLDER.glob("*.json"))
PAPERS = [name for name in NAMES if name.startswith("paper_")]


def require_its_nodes(server, name):
    if "h3" in name and "MiniMaxH3ImageToVideo" not in server.first_info:
        pytest.skip("this ComfyUI has no MiniMax H3")


def test_both_forms_are_what_their_one_definition_gives(server, monkeypatch):
    require_its_nodes(server, "tpd_h3_text")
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
    require_its_nodes(server, name)
    chat.script = ["0.5 0.8 0.2"]
    answer = server.ask("/prompt", {"prompt": workflow(name)})
    server.ask("/interrupt", {"prompt_id": answer["prompt_id"]})
    server.result(answer["prompt_id"])
    assert answer["node_errors"] == {}


def shrunk(server, name, **replaced):
    """With tiny random models for its loaders, and a small clip."""
    graph = with_tiny_models(server, workflow(name))
    for entry in graph.values():
        kind, inputs = entry["class_type"], entry["inputs"]
        side = 64 if "LTX" in kind or "H3" in kind else 32
        small = {"width": side, "height": side, **({} if "H3" in kind else {"length": 17}), **replaced}
        small |= {} if "start_at_step" in inputs else {"steps": 4}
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
    def answer(request):
        if "image_url" in json.dumps(request):
            return '{"can_judge": true, "score": 1}'
        if "response_format" in request:
            return '{"events": ["a wave rushes in and washes it away"], "first_state": ""}'
        return "0.5 0.8 0.2"

    chat.script = [answer]
    outputs = shown(server, shrunk(server, name, pipeline=cogvideox, **models))
    (scores,) = outputs["TPDSaveScores"]["scores"]
    assert len(PAPERS) == 9 and all(
        scores[key] is not None for key in ("clip_score", "clip_early", "blip", "tcs", "tvr", "eps")
    )
    is_baseline = name.removeprefix("paper_") in ("mochi", "hunyuanvideo", "cogvideox", "cfg_scale_up")
    assert ("the method is cfg" if is_baseline else "12 model passes in 4 steps") in outputs["TPDTrace"]["text"][0]
    assert is_baseline or re.search(r"the paper's rule, \w+, paper schedule\.$", outputs["TPDApply"]["text"][0])


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("tpd_")])
def test_the_everyday_ones_run_with_no_key(server, chat, model_files, name):
    require_its_nodes(server, name)
    chat.requests, graph = [], shrunk(server, name)
    result = server.run(graph)
    assert result["status"]["completed"], message(result, "execution_error")
    statuses = [output["tpd"][0]["status"] for output in result["outputs"].values() if "tpd" in output]
    assert sorted(statuses) == (["guided"] * 3 + ["off"] if name == "tpd_strength_sweep" else ["guided"])
    (saver,) = (node_id for node_id, entry in graph.items() if entry["class_type"] == "SaveVideo")
    assert read_frames(server.saved(result, saver)).total > 1 and not chat.requests


def test_the_miniatures_two_events_come_when_they_are_asked_for(server):
    graph = workflow("miniature_events")
    by_class = {entry["class_type"]: entry["inputs"] for entry in graph.values()}
    by_class["CreateVideo"]["images"] = by_class["TPDCompare"]["clip_2"]
    outputs = shown(server, graph)
    (file,) = outputs["SaveVideo"]["images"]
    plan = decompose(**{name: by_class["TPDDecompose"][name] for name in ("prompt", "onsets")}, frames=29, fps=12)
    found = score_miniature(read_frames(server.base / "output" / file["subfolder"] / file["filename"]), plan)
    assert [event["onset"] for event in found.details["events"]] == pytest.approx(
        [e.gamma for e in plan.events], abs=0.2
    )
    assert "48 model passes" in outputs["TPDTrace"]["text"][0] and outputs["TPDDecompose"]["images"]
