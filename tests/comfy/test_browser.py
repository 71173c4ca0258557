"""The templates in a real browser. Run with `make test-browser`."""

import shutil

import pytest
from comfy_server import ComfyServer, workflow
from test_workflows import NAMES

pytestmark = pytest.mark.browser

OPEN = """async ([pack, name]) => {
  const template = await (await fetch(`/api/workflow_templates/${pack}/${name}.json`)).json();
  await app.loadGraphData(template);
  const missing = template.nodes.map(node => node.type).filter(type => !LiteGraph.registered_node_types[type]);
  return [missing, (await app.graphToPrompt()).output];
}"""


@pytest.fixture(scope="session")
def server(comfy_install, tmp_path_factory):
    """ComfyUI serves no templates from a folder with a space in its name, as the other tests' has."""
    base = tmp_path_factory.mktemp("comfy")
    with ComfyServer(comfy_install, base, "ComfyUI-TPD", TPD_HOME=str(base)) as started:
        yield started


@pytest.fixture(scope="module")
def page(server, model_files):
    from playwright.sync_api import sync_playwright

    server.ask("/settings", {"Comfy.TutorialCompleted": True})
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opened.set_viewport_size({"width": 1920, "height": 1080})
        opened.route(lambda url: url.startswith("http") and not url.startswith(server.url), lambda route: route.abort())
        opened.goto(server.url)
        opened.wait_for_function("window.app?.vueAppReady && 'TPDApply' in LiteGraph.registered_node_types")
        opened.wait_for_timeout(3000)
        opened.open_template = lambda name: opened.evaluate(OPEN, [*server.ask("/workflow_templates"), name])
        yield opened


@pytest.mark.parametrize("name", NAMES)
def test_it_opens_whole_and_the_editor_exports_its_api_form(page, name):
    missing, exported = page.open_template(name)
    expected = workflow(name)
    assert not missing and exported.keys() == expected.keys()
    for node_id, entry in expected.items():
        assert exported[node_id]["class_type"] == entry["class_type"]
        assert exported[node_id]["inputs"].items() >= entry["inputs"].items()


@pytest.mark.parametrize("name", ["miniature_side_by_side", "miniature_events"])
def test_the_run_button_gives_a_video(page, name, tmp_path):
    page.open_template(name)
    page.get_by_test_id("queue-button").click()
    playable = f"v => v.currentSrc.includes('{name}') && v.videoWidth && v.checkVisibility()"
    page.wait_for_function(f"[...document.querySelectorAll('video')].some({playable})", timeout=120_000)
    assert "Event 1" in page.evaluate(
        "[...document.querySelectorAll('textarea[readonly]')].map(box => box.value).join()"
    )
    page.wait_for_timeout(2000)
    page.screenshot(path=tmp_path / f"{name}.png")
