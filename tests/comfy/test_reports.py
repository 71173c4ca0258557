"""What the history says that TPD did, as a server caches some nodes and runs others."""

import json

import pytest
from comfy_server import message, node, workflow

NO_EVENT = "a quiet lake"


def one_wire(prompt=None, **changes):
    """start_here as far as its sampler, with a name for each node."""
    graph = workflow("start_here")
    names = {entry.get("_meta", {}).get("title", entry["class_type"]): node_id for node_id, entry in graph.items()}
    kept = {name: graph[names[name]] for name in ("TPDLoadMiniature", "TPDGuidance", "Prompt", "Negative", "KSampler")}
    by_id = {node_id: name for name, node_id in names.items()}
    for name, entry in kept.items():
        links = {key: [by_id[value[0]], value[1]] for key, value in entry["inputs"].items() if isinstance(value, list)}
        entry["inputs"] |= links | changes.get(name, {})
    kept["KSampler"]["inputs"]["steps"] = 10
    if prompt is not None:
        kept["Prompt"]["inputs"]["text"] = prompt
    return kept | {"keep": node("PreviewAny", source=["KSampler", 0])}


def report(result, node_id="TPDGuidance"):
    (found,) = result["outputs"][node_id]["tpd"]
    return found


def test_each_entry_keeps_its_own_run_while_the_node_stays_cached(server):
    graphs = [one_wire(), one_wire(KSampler={"seed": 6}), one_wire(NO_EVENT), one_wire(KSampler={"denoise": 0.5})]
    ids = [server.queue(graph) for graph in [*graphs, one_wire(), one_wire()]]
    server.result(ids[-1])
    for history in ({prompt_id: server.result(prompt_id) for prompt_id in ids}, server.ask("/history")):
        reports = [report(history[prompt_id]) for prompt_id in ids]
        assert [found["status"] for found in reports] == ["guided", "guided", "idle", "late", "guided", "guided"]
    assert all("TPDGuidance" in message(history[prompt_id], "execution_cached")["nodes"] for prompt_id in ids[1:])
    assert "KSampler" in message(history[ids[-1]], "execution_cached")["nodes"]
    assert "TPD ran on steps 1 to 5 of 10" in reports[0]["text"] and "Event 1: a red ball" in reports[0]["text"]
    assert "No event found" in reports[2]["text"] and "TPD ran" not in reports[2]["text"] + reports[3]["text"]


def test_a_cached_first_stage_still_counts_when_only_the_second_runs_again(server):
    graph = one_wire()
    for seed in (1, 2):
        second = {"latent_image": ["KSampler", 0], "denoise": 0.4, "seed": seed}
        graph |= {"second": node("KSampler", **graph["KSampler"]["inputs"] | second)}
        result = server.run(graph | {"keep": node("PreviewAny", source=["second", 0])})
        assert report(result)["status"] == "guided"
    assert "KSampler" in message(result, "execution_cached")["nodes"]


def test_a_renumbered_node_reports_its_own_run(server):
    server.run(one_wire())
    renumbered = json.loads(json.dumps(one_wire(NO_EVENT)).replace('"TPDGuidance", 0', '"7:2", 0'))
    renumbered["7:2"] = renumbered.pop("TPDGuidance")
    assert report(server.run(renumbered), "7:2")["status"] == "idle"


def test_a_node_that_no_sampler_used_says_so(server):
    graph = one_wire()
    server.run(graph)
    del graph["KSampler"]
    found = report(server.run(graph | {"keep": node("PreviewAny", source=["Prompt", 0])}))
    assert found["status"] == "unused" and "reached no sampler" in found["text"]


def test_an_error_at_the_sampler_is_the_nodes_too_and_does_not_outlast_its_cause(server):
    result = server.run(one_wire("a quiet lake [9s] a red ball rolls in", TPDGuidance={"strength": 1.5}))
    assert report(result)["status"] == "failed"
    assert report(result)["text"] == message(result, "execution_error")["exception_message"].strip()
    assert report(server.run(one_wire(TPDGuidance={"strength": 1.5})))["status"] == "guided"


@pytest.mark.parametrize("name", ["miniature_ksampler", "miniature_guider"])
def test_apply_and_guider_report_the_run_and_not_the_wish(server, name):
    assert report(server.run(workflow(name)), "5")["status"] == "guided"
    partial = {"n6" if name == "miniature_ksampler" else "n13": {"denoise": 0.5}}
    found = report(server.run(workflow(name, **partial)), "5")
    assert found["status"] == "late" and "past TPD's window" in found["text"]
    assert report(server.run(workflow(name, n2={"prompt": NO_EVENT})), "5")["status"] == "idle"
    assert report(server.run(workflow(name, n5={"strength": 0})), "5")["status"] == "off"


def test_the_llm_is_asked_about_the_positive_alone_and_once(server, chat, extras):
    chat.script, chat.requests = ["0.25 0.9 0.1"], []
    changes = {"TPDGuidance": {"llm": "local"}, "Negative": {"text": "a busy street where a red ball rolls in"}}
    for seed in (1, 2):
        result = server.run(
            one_wire("a quiet snowfield | a pink balloon floats up", KSampler={"seed": seed}, **changes)
        )
        assert "gamma 0.25 (llm)" in report(result)["text"]
    assert len(chat.requests) == 1
