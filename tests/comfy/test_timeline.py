"""TPD Timeline: the node and its route on a real server, and its editor in Chromium, in both renderers."""

import io
import json
import os
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from comfy_server import ComfyServer, node
from editor import RECT, RENDERERS, open_editor
from PIL import Image

from tpd_core import decompose
from tpd_core.evaluation import read_frames
from tpd_core.miniature.rule import score_miniature

NODE, ROUTE = "TPDTimeline", "/api/tpd/timeline"
STORY = "dusk [0%] a bay [25%] a storm rolls in [75%] hail falls"
STORY_BLOCKS = [(20, "a storm rolls in"), (60, "hail falls")]
browser = pytest.mark.browser


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("dusk [0%] a bay", "dusk, a bay"),
        ("At dusk. [0%] A bay", "At dusk. A bay"),
        ("dusk [0%]", "dusk"),
        *((same, same) for same in (STORY, "", " a {calm|wild} bay\n", "a bay | a storm", "a bay [9s] past the ruler")),
    ],
)
def test_the_output_is_the_prompt_and_has_no_mark_without_an_event(server, prompt, expected):
    graph = {"1": node(NODE, prompt=prompt, frames=81, fps=16), "2": node("PreviewAny", source=["1", 0])}
    assert server.run(graph)["outputs"]["2"]["text"] == [expected]


@pytest.mark.parametrize(
    ("prompt", "whole", "scene", "events"),
    [
        (STORY, "dusk", "a bay", [[0.25, "a storm rolls in"], [0.75, "hail falls"]]),
        ("a bay [2s] a storm [frame 60] hail", "", "a bay", [[0.4, "a storm"], [0.75, "hail"]]),
        ("a bay | a storm", "", "a bay", [[0.5, "a storm"]]),
        ("[37.5%] a storm", "", "", [[0.375, "a storm"]]),
        ("dusk [0%] [100%] a storm", "dusk", "", [[1, "a storm"]]),
        ("a bay where a storm rolls in", "", "a bay where a storm rolls in", []),
        (" ", "", "", []),
    ],
)
def test_the_route_reads_marks(server, prompt, whole, scene, events):
    answer = server.ask(ROUTE, {"prompt": prompt, "frames": 81, "fps": 16})
    assert answer == {"whole": whole, "scene": scene, "events": events}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"{not json", "must be a JSON object"),
        (b"\xff", "must be a JSON object"),
        (b"[]", "must be a JSON object"),
        ({"prompt": 3}, "prompt must be a string"),
        ({"frames": "81"}, "frames must be a number from 2"),
        ({"frames": 1}, "frames must be a number from 2"),
        ({"fps": True}, "fps must be a number"),
        ({"fps": float("nan")}, "fps must be a number"),
        ({"prompt": "a bay [9s] a storm"}, "past the clip's end"),
    ],
)
def test_the_route_says_what_is_wrong(server, body, expected):
    data = body if isinstance(body, bytes) else json.dumps({"prompt": "a bay", "frames": 81, "fps": 16} | body).encode()
    with pytest.raises(urllib.error.HTTPError) as refused:
        urllib.request.urlopen(server.url + ROUTE, data, timeout=60)
    with refused.value as response:
        assert response.code == 400 and expected in json.load(response)["error"]


class Timeline:
    """The one timeline on screen, worked with the mouse and the keyboard."""

    def __init__(self, editor):
        self.editor, self.page = editor, editor.page
        self.mouse, self.keyboard = self.page.mouse, self.page.keyboard
        self.root = self.page.locator(".tpd-timeline-editor:visible")

    def part(self, name):
        return self.root.locator(f".tpd-timeline-{name}")

    def field(self, label):
        return self.root.get_by_role("textbox", name=label, exact=True)

    def slider(self, number):
        return self.root.get_by_role("slider", name=f"Start of event {number}")

    @property
    def prompt(self):
        self.editor.settle()
        return self.editor.on(NODE, "node.widgets[0].value")

    @property
    def blocks(self):
        """Each event's frame and text, in the order of the Tab key."""
        self.editor.settle()
        read = "b => [+b.querySelector('[role=slider]').ariaValueNow, b.querySelector('textarea').value]"
        return [tuple(block) for block in self.part("block").evaluate_all(f"blocks => blocks.map({read})")]

    def press(self, *keys):
        for key in keys:
            self.keyboard.press(key)
            self.page.wait_for_timeout(150)

    def click(self, target):
        box = target.bounding_box()
        self.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def paste(self, text):
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.page.locator("textarea:visible:not(.tpd-timeline-text)").click()
        self.press("Control+a", "Control+v")
        self.editor.settle()

    def on_ruler(self, share):
        box = self.part("ruler").bounding_box()
        return box["x"] + share * box["width"], box["y"] + box["height"] / 2

    def drag(self, handle, share):
        """Drags a block by its time or its text, until its left edge is at this share of the ruler."""
        box, grip = handle.bounding_box(), 4
        self.mouse.move(box["x"] + grip, box["y"] + 8)
        self.mouse.down()
        self.mouse.move(self.on_ruler(share)[0] + grip + 1, box["y"] + 20, steps=6)
        self.mouse.up()
        self.editor.settle()

    def click_title(self):
        x, y, width, _ = self.editor.on(NODE, f"({RECT})(node)")
        self.mouse.click(x + width / 2, y + 12)


@pytest.fixture(scope="module")
def web_server(comfy_install, tmp_path_factory):
    """ComfyUI serves no scripts from a folder with a space in its name, as the other tests' has."""
    base = tmp_path_factory.mktemp("comfy")
    with ComfyServer(comfy_install, base, "ComfyUI-TPD", TPD_HOME=str(base)) as started:
        yield started


@pytest.fixture(scope="module", params=RENDERERS)
def opened(request, web_server):
    with open_editor(web_server, request.param) as editor:
        editor.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        editor.page.set_default_timeout(15_000)
        yield editor


@pytest.fixture
def timeline(opened, request, tmp_path):
    """A fresh node in a blank workflow. Each test leaves a screenshot, in SCREENSHOTS if that names a folder."""
    opened.command("Comfy.NewBlankWorkflow")
    opened.page.evaluate(f"app.graph.add(LiteGraph.createNode('{NODE}')).pos = [400, 200]")
    opened.change(NODE, "Object.assign(app.canvas.ds, {scale: 1.2, offset: [0, 0]})")
    yield Timeline(opened)
    opened.page.screenshot(path=Path(os.environ.get("SCREENSHOTS", tmp_path), f"{request.node.name}.png"))


@pytest.fixture
def story(timeline):
    timeline.editor.set(NODE, prompt=STORY)
    assert timeline.blocks == STORY_BLOCKS
    return timeline


@browser
def test_adding_typing_and_deleting_with_the_mouse(timeline):
    timeline.click(timeline.field("Scene"))
    timeline.keyboard.type("a bay")
    timeline.click(timeline.part("add"))
    assert timeline.blocks == [(40, "")] and timeline.prompt == "a bay"
    timeline.keyboard.type("hail")
    timeline.mouse.click(*timeline.on_ruler(0.375))
    timeline.keyboard.type("a storm")
    timeline.click(timeline.field("Whole clip"))
    timeline.keyboard.type("dusk")
    timeline.click(timeline.field("Event 2"))
    timeline.keyboard.type(" falls")
    assert timeline.prompt == "dusk [0%] a bay [37.5%] a storm [50%] hail falls"
    timeline.click(timeline.root.get_by_label("Delete event 2"))
    assert timeline.prompt == "dusk [0%] a bay [37.5%] a storm"


@browser
def test_a_drag_snaps_to_a_free_frame_after_the_first(story):
    place = story.editor.on(NODE, "[...node.pos]")
    story.drag(story.slider(1), 30.2 / 80)
    assert story.prompt == "dusk [0%] a bay [37.5%] a storm rolls in [75%] hail falls"
    story.drag(story.field("Event 2"), -0.2)
    assert story.prompt == "dusk [0%] a bay [1.25%] hail falls [37.5%] a storm rolls in"
    story.drag(story.slider(1), 30 / 80)
    assert story.blocks == [(30, "a storm rolls in"), (31, "hail falls")]
    story.drag(story.slider(2), 1.2)
    assert story.prompt == "dusk [0%] a bay [37.5%] a storm rolls in [100%] hail falls"
    assert story.editor.on(NODE, "[...node.pos]") == place


@browser
def test_a_narrow_block_is_dragged_by_its_pin_and_opens_to_be_typed_in_and_deleted(story):
    story.editor.set(NODE, prompt="a bay [25%] a storm [26.25%] hail [100%] fog")
    story.click(story.part("block").first)
    assert story.field("Event 1").bounding_box()["width"] > 150
    story.click(story.root.get_by_label("Delete event 1"))
    story.part("pin").last.hover()
    story.mouse.down()
    story.mouse.move(*story.on_ruler(0.75), steps=6)
    story.mouse.up()
    assert story.blocks == [(21, "hail"), (60, "fog")]


@browser
def test_it_catches_up_once_the_server_answers_again(story):
    story.page.route(f"**{ROUTE}", lambda route: route.abort(), times=1)
    story.paste("a bay | fog")
    assert "Trying again" in story.part("notice").inner_text()
    story.slider(2).wait_for(state="detached")
    assert story.blocks == [(40, "fog")] and story.prompt == "a bay | fog"


@browser
def test_it_works_inside_a_subgraph(story):
    story.click_title()
    story.editor.command("Comfy.Graph.ConvertToSubgraph")
    story.page.evaluate("{ const [node] = app.graph.nodes; app.canvas.openSubgraph(node.subgraph, node) }")
    story.editor.settle()
    story.editor.settle()
    story.drag(story.slider(1), 0.5)
    assert [entry["inputs"]["prompt"] for entry in story.editor.exported().values()] == [STORY.replace("25%", "50%")]


@browser
def test_the_keyboard_does_it_all_and_leaves_the_selected_node_alone(story):
    story.click_title()
    place = story.editor.on(NODE, "[...node.pos]")
    story.click(story.field("Scene"))
    story.press("Tab", "ArrowRight", "ArrowRight", "ArrowLeft", "Shift+ArrowRight")
    assert story.blocks[0] == (37, "a storm rolls in")
    story.press("End", "Control+a", "Control+b", "r", "Enter", "Control+a")
    story.keyboard.type("fog")
    story.press("Enter")
    assert story.prompt == "dusk [0%] a bay [75%] hail falls [100%] fog"
    story.press("Delete", "Home", "Tab", "Tab", "Tab", "Enter")
    story.keyboard.type("sun")
    assert story.prompt == "dusk [0%] a bay [1.25%] hail falls [51.25%] sun"
    assert story.editor.on(NODE, "[[...node.pos], node.mode]") == [place, 0]


@browser
def test_a_pasted_prompt_fills_it_and_stays_as_pasted_until_an_edit(timeline):
    pasted = "a bay [2s] a storm\n[frame 60] hail"
    timeline.paste(pasted)
    assert timeline.blocks == [(32, "a storm"), (60, "hail")] and timeline.field("Scene").input_value() == "a bay"
    timeline.editor.set(NODE, fps=8)
    assert timeline.blocks == [(16, "a storm"), (60, "hail")] and timeline.prompt == pasted
    timeline.drag(timeline.slider(2), 0.5)
    assert timeline.prompt == "a bay [20%] a storm [50%] hail"


@browser
def test_a_bad_paste_is_explained_and_cannot_be_overwritten(story):
    bad = "a bay [9s] a storm"
    story.paste(bad)
    story.drag(story.part("time").first, 0.5)
    assert "past the clip's end" in story.part("notice").inner_text() and story.prompt == bad
    story.editor.set(NODE, frames=161)
    assert story.blocks == [(144, "a storm")] and not story.part("notice").inner_text()


@browser
def test_a_mark_typed_in_a_block_shows_as_the_event_that_it_is(story):
    story.click(story.field("Event 2"))
    story.keyboard.type(" [90%] fog")
    story.press("Enter")
    assert story.blocks == [*STORY_BLOCKS, (72, "fog")]


@browser
def test_each_finished_edit_is_one_undo_step(story):
    states = [story.prompt]
    story.drag(story.slider(1), 0.5)
    states.append(story.prompt)
    story.click(story.field("Event 1"))
    story.keyboard.type(" Fast", delay=80)
    story.press("Enter")
    states.append(story.prompt)
    for _ in range(4):  # a held key
        story.keyboard.down("ArrowRight")
        story.page.wait_for_timeout(80)
    story.keyboard.up("ArrowRight")
    states.append(story.prompt)
    story.press("Delete")
    assert len({*states, story.prompt}) == 5
    for state in reversed(states):
        story.press("Control+z")
        assert story.prompt == state
    assert story.blocks == STORY_BLOCKS
    story.press("Control+y")
    assert story.blocks[0] == (40, "a storm rolls in")
    story.press("ArrowLeft")
    assert story.prompt == STORY.replace("25%", "48.75%")


@browser
def test_it_survives_saving_and_reloading(story):
    story.editor.set(NODE, frames=124, fps=24)
    story.drag(story.slider(1), 36 / 123)
    blocks, saved = story.blocks, story.page.evaluate("JSON.stringify(app.graph.serialize())")
    values = {"prompt": "dusk [0%] a bay [29.27%] a storm rolls in [74.8%] hail falls", "frames": 124, "fps": 24}
    assert json.loads(saved)["nodes"][0]["widgets_values"] == list(values.values())
    assert [entry["inputs"] for entry in story.editor.exported().values()] == [values]
    story.page.on("dialog", lambda dialog: dialog.accept())
    story.editor.load()
    story.editor.open(json.loads(saved))
    assert story.blocks == blocks and story.field("Whole clip").input_value() == "dusk"


@browser
def test_a_copy_has_the_same_events_and_is_edited_alone(story):
    story.click_title()
    story.press("Control+c")
    story.mouse.move(1200, 300)
    story.press("Control+v")
    assert story.blocks == STORY_BLOCKS * 2
    story.root = story.root.last
    story.drag(story.slider(1), 0.5)
    prompts = story.page.evaluate("app.graph.nodes.map(node => node.widgets[0].value)")
    assert sorted(prompts) == [STORY, STORY.replace("25%", "50%")]


@browser
def test_users_text_stays_text(timeline):
    html = '<img src=x onerror="window.ran = 1"><b>雨</b> &amp; {a}'
    timeline.paste(f"{html} [0%] {html} [50%] {html}")
    timeline.click(timeline.field("Event 1"))
    timeline.keyboard.type(html)
    timeline.press("Enter")
    assert timeline.blocks == [(40, html * 2)] and timeline.field("Scene").input_value() == html
    assert [entry["inputs"]["prompt"] for entry in timeline.editor.exported().values()] == [timeline.prompt]
    assert not timeline.root.locator("img, b").count() and not timeline.page.evaluate("window.ran")


@browser
def test_linked_inputs(story):
    def link(kind, name):
        source = f"Object.assign(app.graph.add(LiteGraph.createNode('{kind}')), {{pos: [80, 200]}})"
        story.editor.change(NODE, f"{source}.connect(0, node, node.findInputSlot('{name}'))")

    link("PrimitiveInt", "frames")
    story.editor.set("PrimitiveInt", value=41)
    assert [frame for frame, _ in story.blocks] == [10, 30] and not story.part("notice").inner_text()
    link("GetImageSize", "frames")
    assert story.blocks == STORY_BLOCKS and "assumes 81 frames" in story.part("notice").inner_text()
    link("PrimitiveString", "prompt")
    story.drag(story.part("time").first, 0.5)
    assert story.prompt == STORY and "Disconnect it" in story.part("notice").inner_text()


@browser
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_it_follows_the_theme_and_fits_its_node(story, theme):
    story.page.evaluate("theme => app.extensionManager.setting.set('Comfy.ColorPalette', theme)", theme)
    story.click(story.slider(1))
    story.editor.settle()
    red = Image.open(io.BytesIO(story.root.screenshot())).getpixel((6, 60))[0]
    assert (red > 128) == (theme == "light")
    (x, y, width, height), box = story.editor.on(NODE, f"({RECT})(node)"), story.root.bounding_box()
    assert box["x"] + box["width"] <= x + width and box["y"] + box["height"] <= y + height and box["width"] > 600


def onsets_in(editor, result):
    (saver,) = (node_id for node_id, entry in result["prompt"][2].items() if entry["class_type"] == "SaveVideo")
    plan = decompose(editor.on(NODE, "node.widgets[0].value"))
    found = score_miniature(read_frames(editor.server.saved(result, saver)), plan)
    return [event["onset"] for event in found.details["events"]]


@browser
def test_dragged_events_come_at_those_times_in_the_miniatures_clip(timeline):
    editor = timeline.editor
    editor.open("miniature_timeline")
    editor.settle()
    one_key_frame = 4.01 / 28  # the rule looks at every fourth frame
    assert onsets_in(editor, editor.run()) == pytest.approx([8 / 28, 20 / 28], abs=one_key_frame)
    timeline.click(timeline.root.get_by_label("Delete event 1"))
    onsets = []
    for frame in (8, 20):
        timeline.drag(timeline.slider(1), frame / 28)
        assert timeline.blocks == [(frame, "a red ball rolls in")]
        onsets += onsets_in(editor, editor.run())
    assert onsets == pytest.approx([8 / 28, 20 / 28], abs=one_key_frame)


@browser
def test_ctrl_enter_runs_what_is_being_typed(timeline):
    timeline.editor.open("miniature_timeline")
    timeline.editor.settle()
    timeline.click(timeline.field("Scene"))
    timeline.press("Control+a")
    timeline.keyboard.type("a quiet lake")
    with timeline.page.expect_response(lambda response: response.url.endswith("/prompt")) as sent:
        timeline.press("Control+Enter")
    result = timeline.editor.server.result(sent.value.json()["prompt_id"])
    assert "a quiet lake [28.57%]" in json.dumps(result["prompt"][2])
