"""The templates and the nodes' faces in a real browser, in both renderers. Run with `make test-browser`."""

import os
import time
from itertools import combinations
from pathlib import Path

import pytest
from comfy_server import KEY, ComfyServer, message, workflow
from editor import RENDERERS, open_editor
from test_workflows import NAMES, require_its_nodes

from tpd_core.evaluation import read_frames

pytestmark = pytest.mark.browser
TPD, GUIDED, NO_EVENT = "TPDGuidance", "TPD ran on steps 1 to 10 of 20", "a quiet lake"


@pytest.fixture(scope="module")
def server(comfy_install, chat, tmp_path_factory):
    """ComfyUI serves no templates from a folder with a space in its name, as the other tests' has."""
    base = tmp_path_factory.mktemp("comfy")
    (base / "endpoints.ini").write_text(f"[local]\nurl = {chat.url}\nmodel = tiny\nkey = {KEY}\n")
    with ComfyServer(comfy_install, base, "ComfyUI-TPD", TPD_HOME=str(base), OPENAI_BASE_URL=chat.url) as started:
        yield started


@pytest.fixture(scope="module", params=RENDERERS)
def opened(request, server, model_files):
    with open_editor(server, request.param) as editor:
        yield editor


@pytest.fixture
def editor(opened, request, tmp_path):
    """Each test leaves a screenshot, in SCREENSHOTS if that names a folder."""
    yield opened
    opened.page.screenshot(path=Path(os.environ.get("SCREENSHOTS", tmp_path), f"{request.node.name}.png"))
    opened.page.keyboard.press("Escape")


def overlaps(editor):
    def meet(a, b):
        return all(a[axis] + 1 < b[axis] + b[axis + 2] and b[axis] + 1 < a[axis] + a[axis + 2] for axis in (0, 1))

    return [(one, other) for (one, a), (other, b) in combinations(editor.rectangles(), 2) if meet(a, b)]


def is_all_in_view(box):
    return box.evaluate("box => box.scrollHeight <= box.clientHeight + 1")


@pytest.mark.parametrize("name", NAMES)
def test_it_opens_whole_and_readable_and_exports_its_api_form(editor, name):
    require_its_nodes(editor.server, name)
    editor.open(name)
    exported, expected = editor.exported(), workflow(name)
    assert exported.keys() == expected.keys()
    for node_id, entry in expected.items():
        assert exported[node_id]["class_type"] == entry["class_type"]
        assert exported[node_id]["inputs"].items() >= entry["inputs"].items()
    assert not overlaps(editor)
    assert editor.page.evaluate("app.canvas.ds.scale") >= 0.59  # at 8 / 14 and below, LiteGraph draws no text


@pytest.mark.parametrize("name", ["start_here", "miniature_events"])
def test_the_run_button_gives_a_video(editor, name):
    editor.open(name)
    editor.run()
    playable = f"v => v.currentSrc.includes('{name}') && v.videoWidth && v.checkVisibility()"
    editor.page.wait_for_function(f"[...document.querySelectorAll('video')].some({playable})")
    editor.settle()
    assert GUIDED in editor.says(TPD) and "Event 1" in editor.says(TPD) and not editor.toasts()
    assert not overlaps(editor)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("start_here", TPD),
        ("miniature_events", TPD),
        ("miniature_guider", "TPDGuider"),
        ("miniature_ksampler", "TPDApply"),
    ],
)
def test_bypassing_gives_the_plain_clip(editor, name, kind):
    def video():
        result = editor.run()
        assert result["status"]["completed"], message(result, "execution_error")
        (saved,) = (node_id for node_id, entry in result["prompt"][2].items() if entry["class_type"] == "SaveVideo")
        return read_frames(editor.server.saved(result, saved)).images[-1].tobytes()

    editor.open(name)
    if kind == "TPDApply":
        trace = "const trace = app.graph.add(LiteGraph.createNode('TPDTrace')); trace.pos = [1700, 0]"
        wires = "node.connect(1, trace, 0); app.graph.getNodeById(6).connect(0, trace, 1)"
        editor.change(kind, f"(() => {{ {trace}; {wires} }})()")
    guided = video()
    editor.bypass(kind)
    assert "switched off" in editor.says(kind)
    bypassed = video()
    assert editor.on(kind, "node.mode") == 4
    editor.bypass(kind)
    editor.set(kind, strength=0)
    assert bypassed == video() != guided and not editor.toasts()


def test_the_box_survives_undo_and_shows_the_run_after_it(editor):
    editor.open("start_here")
    editor.run()
    editor.set("KSampler", seed=9)
    editor.command("Comfy.Undo")
    assert editor.on("KSampler", "node.widgets[0].value") == 5 and GUIDED in editor.says(TPD)
    editor.set(TPD, strength=0)
    editor.run()
    assert editor.says(TPD).startswith("TPD is off, because strength is 0")


def test_each_tab_keeps_its_own_run(editor):
    editor.open("start_here")
    editor.run()
    editor.open("start_here")
    assert editor.says(TPD) == "Not run yet."
    editor.set("Prompt", text=NO_EVENT)
    editor.run()
    editor.command("Workspace.PreviousOpenedWorkflow")
    assert GUIDED in editor.says(TPD)
    editor.command("Workspace.NextOpenedWorkflow")
    assert "No event found" in editor.says(TPD)


def test_a_failed_run_shows_its_error_in_the_node_and_nothing_of_the_run_before(editor):
    editor.open("miniature_events")
    editor.run()
    editor.set("TPDDecompose", onsets="70%, 30%")
    editor.run()
    assert editor.says("TPDDecompose").startswith("Event 2 would start at 30%") and "order" in editor.toasts()
    assert editor.says(TPD) == "The last run stopped with no result here."


def test_an_error_at_the_sampler_shows_in_the_tpd_node(editor):
    editor.open("start_here")
    editor.set("Prompt", text="a quiet lake [9s] a red ball rolls in")
    editor.run()
    assert "past the clip's end" in editor.says(TPD) and "past the clip's end" in editor.toasts()


def test_a_slip_in_the_endpoints_file_shows_in_the_node(editor):
    editor.open("start_here")
    editor.set(TPD, llm="local")
    path = editor.server.base / "endpoints.ini"
    sound = path.read_text()
    try:
        path.write_text(sound.replace("[local]", "[local"))
        editor.run()
        assert "endpoints.ini, line 1" in editor.says(TPD) and "endpoints.ini, line 1" in editor.toasts()
        editor.page.reload()
        editor.page.get_by_text("endpoints.ini, line 1").first.wait_for(timeout=60_000)
    finally:
        path.write_text(sound)
        editor.load()


def test_a_prompt_with_no_event_is_seen_from_outside_a_subgraph(editor):
    editor.open("start_here")
    editor.set("Prompt", text=NO_EVENT)
    editor.on(TPD, "app.canvas.selectItems([node, ...app.graph.nodes.filter(n => n.type === 'CLIPTextEncode')])")
    editor.command("Comfy.Graph.ConvertToSubgraph")
    editor.run()
    assert "TPD did nothing" in editor.toasts() and "Put | before the event" in editor.toasts()
    editor.page.evaluate(
        "{ const node = app.graph.nodes.find(n => n.subgraph); app.canvas.openSubgraph(node.subgraph, node) }"
    )
    editor.settle()
    editor.settle()
    assert "No event found" in editor.says(TPD)


def test_every_score_is_in_view_and_a_taller_node_has_a_taller_box(editor, chat, extras, models):
    chat.script = ["SCORE: 1"]
    editor.open("miniature_events")
    chain = """(() => {
      const add = (type, x) => Object.assign(app.graph.add(LiteGraph.createNode(type)), {pos: [x, 1250]});
      const [clip, judge] = [add('TPDEvaluateCLIP', 0), add('TPDEvaluateJudge', 600)];
      for (const scorer of [clip, judge]) {
        app.graph.nodes.findLast(n => n.type === 'VAEDecode').connect(0, scorer, 0);
        node.connect(0, scorer, 1);
      }
      clip.connect(0, judge, judge.findInputSlot('scores'));
    })()"""
    editor.change("TPDDecompose", chain)
    editor.set("TPDEvaluateCLIP", clip_model=models["clip_model"])
    editor.set("TPDEvaluateJudge", llm="local")
    editor.change("TPDEvaluateJudge", "app.canvas.centerOnNode(node)")
    editor.run()
    box = editor.box("TPDEvaluateJudge")
    assert "TCS 1, TVR 1, EPS 1" in box.input_value().splitlines()[1]
    before = box.bounding_box()["height"]
    editor.change("TPDEvaluateJudge", "node.setSize([600, node.size[1] + 200])")
    assert box.bounding_box()["height"] > before + 100 and is_all_in_view(box)


def test_fresh_nodes_have_room_for_what_they_show(editor):
    editor.command("Comfy.NewBlankWorkflow")
    add = "([type, x]) => { app.graph.add(LiteGraph.createNode(type)).pos = [x, 60] }"
    for kind, x in (("TPDGuidance", 100), ("TPDDecompose", 500), ("TPDTrace", 1000)):
        editor.page.evaluate(add, [kind, x])
    editor.change("TPDTrace", "Object.assign(app.canvas.ds, {scale: 1, offset: [0, 100]})")
    prompt = editor.page.get_by_placeholder("a calm bay where").or_(editor.page.get_by_label("prompt")).first
    assert prompt.bounding_box()["height"] >= 150 and editor.on("TPDTrace", "node.size[0]") >= 600
    folded = "node.widgets.filter(w => LiteGraph.vueNodesMode ? !w.options.advanced : node.isWidgetVisible(w))"
    assert editor.on("TPDDecompose", f"{folded}.map(w => w.name)") == [
        "prompt",
        "llm",
        "onsets",
        "frames",
        "fps",
        "status",
    ]
    editor.set("TPDDecompose", early="a bay")
    assert editor.on("TPDDecompose", "node.widgets.some(w => w.name === 'early' && node.isWidgetVisible(w))")


def test_save_scores_fills_in_a_date_as_save_image_does(editor):
    editor.open("paper_tpd")
    for kind in ("TPDSaveScores", "SaveVideo"):
        editor.set(kind, filename_prefix="%date:yyyy-MM%/%KSampler.steps%")
    prefixes = {entry["inputs"].get("filename_prefix") for entry in editor.exported().values()} - {None}
    assert prefixes == {time.strftime("%Y-%m/30")}
