"""ComfyUI's editor in Chromium, as a user works it."""

import json
import shutil
from contextlib import contextmanager

from comfy_install import PACK

RENDERERS = ["LiteGraph", "Nodes 2.0"]
RECT = """(node) => {
  const element = LiteGraph.vueNodesMode && document.querySelector(`[data-node-id="${node.id}"]`);
  if (element) { const {x, y, width, height} = element.getBoundingClientRect(); return [x, y, width, height]; }
  const [x, y, width, height] = node.boundingRect, {scale, offset} = app.canvas.ds;
  const canvas = app.canvas.canvas.getBoundingClientRect();
  return [canvas.x + (x + offset[0]) * scale, canvas.y + (y + offset[1]) * scale, width * scale, height * scale];
}"""


class Editor:
    def __init__(self, page, server):
        self.page, self.server = page, server

    def load(self):
        self.page.goto(self.server.url)
        self.page.wait_for_function("window.app?.vueAppReady && 'TPDApply' in LiteGraph.registered_node_types")
        self.page.wait_for_timeout(3000)

    def settle(self):
        self.page.wait_for_timeout(700)

    def open(self, template):
        """One of ours by name, or any as a dict, as the template browser opens it."""
        if isinstance(template, str):
            template = json.loads((PACK / "workflows" / f"{template}.json").read_text())
        self.page.evaluate("graph => app.loadGraphData(graph, true, true, null, {openSource: 'template'})", template)
        self.settle()

    def on(self, kind, expression, argument=None):
        """Evaluates `expression` with `node` as the first of this type or title in the graph on screen."""
        find = "app.canvas.graph.nodes.find(node => node.type === kind || node.title === kind)"
        return self.page.evaluate(
            f"([kind, argument]) => {{ const node = {find}; return {expression} }}", [kind, argument]
        )

    def change(self, kind, expression, argument=None):
        """The same, as one step that can be undone."""
        self.on(kind, f"void ({expression})", argument)
        self.page.evaluate("app.extensionManager.workflow.activeWorkflow.changeTracker.checkState()")
        self.page.evaluate("app.canvas.setDirty(true, true)")
        self.settle()

    def set(self, kind, **values):
        self.change(kind, "node.widgets.forEach(w => w.name in argument && (w.value = argument[w.name]))", values)

    def command(self, name):
        self.page.evaluate("name => app.extensionManager.command.execute(name)", name)
        self.settle()

    def bypass(self, kind):
        self.on(kind, "app.canvas.selectItems([node])")
        self.command("Comfy.Canvas.ToggleSelectedNodes.Bypass")

    def exported(self):
        return self.page.evaluate("async () => (await app.graphToPrompt()).output")

    def run(self):
        """Presses Run, and gives the history's entry."""
        self.page.evaluate("document.querySelectorAll('.p-toast-close-button').forEach(button => button.click())")
        with self.page.expect_response(
            lambda response: response.url.endswith("/prompt") and response.request.post_data
        ) as sent:
            self.page.get_by_test_id("queue-button").click()
        answer = sent.value.json()
        result = self.server.result(answer["prompt_id"]) if "prompt_id" in answer else answer
        self.settle()
        return result

    def box(self, kind):
        """The status box that is really on screen inside this node."""
        x, y, width, height = self.on(kind, f"({RECT})(node)")
        for box in self.page.locator(".tpd-status:visible").all():
            place = box.bounding_box()
            if x <= place["x"] <= x + width and y <= place["y"] <= y + height:
                return box
        raise AssertionError(f"{kind} shows no box")

    def says(self, kind):
        return self.box(kind).input_value()

    def toasts(self):
        return " ".join(self.page.locator(".p-toast-message:visible").all_inner_texts())

    def rectangles(self):
        return self.page.evaluate(f"app.canvas.graph.nodes.map(node => [node.title, ({RECT})(node)])")


@contextmanager
def open_editor(server, renderer=RENDERERS[0]):
    from playwright.sync_api import sync_playwright

    settings = {"Comfy.TutorialCompleted": True, "Comfy.Minimap.Visible": False, "Comfy.Workflow.Persist": False}
    server.ask("/settings", settings | {"Comfy.VueNodes.Enabled": renderer == "Nodes 2.0"})
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.route(lambda url: url.startswith("http") and not url.startswith(server.url), lambda route: route.abort())
        editor = Editor(page, server)
        editor.load()
        yield editor
