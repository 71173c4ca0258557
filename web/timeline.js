// Puts the timeline editor on TPD Timeline, and keeps it in step with the node's prompt, which alone is saved.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { Clip } from "./timeline_clip.js";
import { TimelineEditor } from "./timeline_editor.js";

const FRESH_WIDTH = 560;
const EDITOR_HEIGHT = 230;
const PROMPT_HEIGHT = 70;
const REFRESH_MS = 100;
const RETRY_MS = 3000;
const NUMBER_NODES = ["PrimitiveInt", "PrimitiveFloat", "PrimitiveNode"];
const SHORTCUTS_FOR_COMFYUI = ["enter", "s"];

const bindings = new WeakMap();
// Undo builds the nodes anew, so the keyboard's place is kept here for the new editor.
let placeBeforeUndo;

// The marks have one parser, on the server. Gives { timeline } or { error }.
async function readTimeline(body) {
  const headers = { "Content-Type": "application/json" };
  const response = await api.fetchApi("/tpd/timeline", { method: "POST", headers, body });
  const answer = await response.json();
  if (!response.ok) return { error: answer.error };
  return { timeline: { ...answer, events: answer.events.map(([share, text]) => ({ share, text })) } };
}

function endUndoStep() {
  app.canvas.emitBeforeChange();
  app.canvas.emitAfterChange();
}

class Binding {
  #node;
  #editor = new TimelineEditor({ onWrite: (prompt) => this.#write(prompt), onFinish: endUndoStep });
  #shownPrompt = "";
  #lastRequest;
  #error = "";

  constructor(node) {
    this.#node = node;
    const { element } = this.#editor;
    const options = { serialize: false, getMinHeight: () => EDITOR_HEIGHT };
    // Kept out of saved workflows, whose values are stored by position.
    node.addDOMWidget("timeline", "tpd_timeline", element, options).serialize = false;
    const promptHeights = { getMinHeight: () => PROMPT_HEIGHT, getMaxHeight: () => 2 * PROMPT_HEIGHT };
    Object.assign(this.#widget("prompt").options, promptHeights);
    node.setSize([FRESH_WIDTH, node.computeSize()[1]]);

    element.addEventListener("keydown", (press) => this.#onKey(press));
    for (const type of ["copy", "paste"]) element.addEventListener(type, (event) => event.stopPropagation());
    element.addEventListener("wheel", (turn) => {
      const scrollsText = !turn.ctrlKey && turn.target.matches("textarea:focus, .tpd-timeline-notice");
      if (!LiteGraph.vueNodesMode && !scrollsText) app.canvas.processMouseWheel(turn);
    });
  }

  refresh() {
    const editor = this.#editor;
    // After an undo, Nodes 2.0 goes on showing the editor of the node that this one replaced.
    const mounted = document.querySelector(`[data-node-id="${CSS.escape(this.#node.id)}"] .tpd-timeline-editor`);
    if (mounted && mounted !== editor.element) mounted.replaceWith(editor.element);

    const prompt = this.#widget("prompt").value;
    const [frames, fps] = ["frames", "fps"].map((name) => this.#linkedNumber(name) ?? this.#widget(name).value);
    if (frames >= 2 && fps > 0) editor.setClip(new Clip(Math.round(frames), fps));
    const request = JSON.stringify({ prompt, frames, fps });
    if (request !== this.#lastRequest && !this.#wouldInterrupt(prompt)) this.#read(request, prompt);

    // Editing blocks that do not stand for the prompt would overwrite it.
    const isLocked = prompt !== this.#shownPrompt || this.#isLinked("prompt");
    editor.setState({ isLocked, notice: this.#error || this.#linkNotice(), isError: Boolean(this.#error) });
    if (!isLocked) this.#restorePlaceAfterUndo();
  }

  #widget(name) {
    return this.#node.widgets.find((widget) => widget.name === name);
  }

  #isLinked(name) {
    return this.#node.isInputConnected(this.#node.findInputSlot(name));
  }

  #linkedNumber(name) {
    const source = this.#isLinked(name) && this.#node.getInputNode(this.#node.findInputSlot(name));
    return NUMBER_NODES.includes(source?.type) ? source.widgets?.[0]?.value : undefined;
  }

  #linkNotice() {
    if (this.#isLinked("prompt")) return "prompt comes from a link. Disconnect it to edit the timeline.";
    const unknown = ["frames", "fps"].filter((name) => this.#isLinked(name) && this.#linkedNumber(name) === undefined);
    const assumed = unknown.map((name) => `${this.#widget(name).value} ${name}`).join(" at ");
    return assumed && `Linked values are unknown until the run, so the ruler assumes ${assumed}.`;
  }

  // The editor's own prompt is read back, in case a text holds a mark, but only once the edit is finished.
  #wouldInterrupt(prompt) {
    return this.#editor.isBeingEdited && prompt === this.#shownPrompt;
  }

  async #read(request, prompt) {
    this.#lastRequest = request;
    const { timeline, error = "" } = await readTimeline(request).catch(() => {
      setTimeout(() => (this.#lastRequest = undefined), RETRY_MS);
      return { error: "The server did not read the prompt. Trying again…" };
    });
    if (request !== this.#lastRequest) return;
    if (this.#wouldInterrupt(prompt)) {
      this.#lastRequest = undefined;
      return;
    }
    this.#error = error;
    if (timeline) {
      this.#editor.show(timeline);
      this.#shownPrompt = prompt;
    }
    this.refresh();
  }

  #write(prompt) {
    this.#widget("prompt").value = this.#shownPrompt = prompt;
    this.#lastRequest = undefined; // an answer on its way is for the former prompt
  }

  // ComfyUI sees Ctrl+Z before this does, and undoes unless the focus is in a text.
  #onKey(press) {
    const shortcut = (press.ctrlKey || press.metaKey) && press.key.toLowerCase();
    if (SHORTCUTS_FOR_COMFYUI.includes(shortcut)) return;
    press.stopPropagation();
    if (press.target.matches("textarea")) return;
    if (shortcut === "a") press.preventDefault();
    if (shortcut === "z" || shortcut === "y") {
      press.preventDefault();
      const index = this.#editor.blocks.findIndex(({ slider }) => slider === press.target);
      placeBeforeUndo = { node: this.#node, index };
    }
  }

  #restorePlaceAfterUndo() {
    const former = placeBeforeUndo?.node;
    if (former?.id !== this.#node.id || former === this.#node || !this.#editor.element.offsetWidth) return;
    if (document.activeElement === document.body) this.#editor.focusNear(placeBeforeUndo.index);
    placeBeforeUndo = undefined;
  }
}

app.registerExtension({
  name: "tpd.timeline",
  nodeCreated(node) {
    if (node.comfyClass === "TPDTimeline") bindings.set(node, new Binding(node));
  },
  setup() {
    const href = new URL("timeline.css", import.meta.url);
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
    // No event covers all that can change the inputs: typing, links, undo, pasted nodes and other extensions.
    setInterval(() => app.canvas?.graph?.nodes.forEach((node) => bindings.get(node)?.refresh()), REFRESH_MS);
  },
});
