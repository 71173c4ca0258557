// Shows what a TPD node reported in the latest run (its plan, its scores, or what TPD did) in a box on the node.
import { app } from "../../scripts/app.js";
import { latestRun, toast } from "./runs.js";

const LEAST_HEIGHTS = {
  TPDGuidance: 130,
  TPDDecompose: 110,
  TPDPromptSuite: 110,
  TPDApply: 70,
  TPDGuider: 70,
  TPDDiffusersSampler: 70,
  TPDEvaluateCLIP: 70,
  TPDEvaluateBLIP: 70,
  TPDEvaluateJudge: 100,
  TPDSaveScores: 110,
};
const COLOURS = { guided: "#3fa45b", idle: "#e0a030", late: "#e0a030", unused: "#e0a030", failed: "#e05252" };
const MUTED = 2;
const BYPASSED = 4;
const REFRESH_MS = 200;

const boxes = new WeakMap();
let endpointsError;

function addBox(node, leastHeight) {
  const box = document.createElement("textarea");
  box.className = "comfy-multiline-input tpd-status";
  box.readOnly = true;
  box.ariaLabel = "What this node reported in the last run";
  Object.assign(box.style, { fontSize: "13px", borderLeft: "4px solid transparent", minHeight: `${leastHeight - 20}px` });
  const widget = node.addDOMWidget("status", "tpd_status", box, { serialize: false, getMinHeight: () => leastHeight });
  // Kept out of saved workflows, whose values are stored by position.
  widget.serialize = false;
  boxes.set(node, box);
}

// An execution id is the path to a node through its subgraphs, such as "105:13".
function nodeAt(executionId) {
  return executionId.split(":").reduce((node, id) => node?.subgraph?.getNodeById(id), { subgraph: app.rootGraph });
}

function reportFor(node, run) {
  if (node.mode === BYPASSED || node.mode === MUTED) return { text: "This node is switched off." };
  if (!run) {
    const hasLLM = node.widgets.some(({ name }) => name === "llm");
    return hasLLM && endpointsError ? { status: "failed", text: endpointsError } : { text: "Not run yet." };
  }
  const own = [...run.reports].filter(([id]) => nodeAt(id) === node).map(([, report]) => report);
  const reports = own.filter(({ status }) => status !== "unused" || !(run.active || run.stopped));
  if (reports.length) return { status: reports[0].status, text: reports.map(({ text }) => text).join("\n\n") };
  if (run.active) return { text: "Running…" };
  return { text: run.stopped ? "The last run stopped with no result here." : "The last run did not use this node." };
}

// No event covers all that can change a box: runs, undo, tabs, subgraphs, bypassing and the choice of renderer.
function refresh() {
  for (const node of app.canvas?.graph?.nodes ?? []) {
    const box = boxes.get(node);
    if (!box) continue;
    // After an undo, Nodes 2.0 goes on showing the box of the node that this one replaced.
    const mounted = document.querySelector(`[data-node-id="${CSS.escape(node.id)}"] .tpd-status`);
    if (mounted && mounted !== box) mounted.replaceWith(box);
    const { status, text } = reportFor(node, latestRun());
    if (box.value !== text) box.value = text;
    box.style.borderLeftColor = COLOURS[status] ?? "transparent";
  }
}

app.registerExtension({
  name: "tpd.status",
  beforeRegisterNodeDef(_, definition) {
    if (definition.name === "TPDGuidance") endpointsError = definition.input.optional.llm[1].endpoints_error;
  },
  nodeCreated(node) {
    if (node.comfyClass in LEAST_HEIGHTS) addBox(node, LEAST_HEIGHTS[node.comfyClass]);
  },
  setup() {
    if (endpointsError) toast("error", "TPD", endpointsError);
    setInterval(refresh, REFRESH_MS);
  },
});
