// Keeps what TPD's nodes reported in each open workflow's latest run. It lives outside the nodes, because undo and a
// change of tab build them anew.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const OUR_FILES = /[\\/](tpd_core|nodes[\\/](adapter|miniature\.py))/;

// A run is { active, stopped, reports }, and `reports` has a { status, text } for each node's execution id.
const latestRuns = new WeakMap();
// By prompt id. A run's first events can come before the server's answer says whose it is.
const unfinished = new Map();

const activeWorkflow = () => app.extensionManager.workflow.activeWorkflow;
const isOurs = (type) => type?.startsWith("TPD");

export const latestRun = () => latestRuns.get(activeWorkflow());

export function toast(severity, summary, detail) {
  app.extensionManager.toast.add({ severity, summary, detail, life: 15000 });
}

function runOf(promptId) {
  if (!unfinished.has(promptId)) unfinished.set(promptId, { reports: new Map() });
  return unfinished.get(promptId);
}

function update(promptId, changes) {
  const run = Object.assign(runOf(promptId), changes);
  if (run.workflow && run.active !== undefined) latestRuns.set(run.workflow, run);
  if (run.workflow && run.active === false) unfinished.delete(promptId);
  return run;
}

function refuse(workflow, nodeErrors) {
  const reports = new Map();
  for (const [id, { class_type: type, errors }] of Object.entries(nodeErrors ?? {})) {
    if (!isOurs(type)) continue;
    reports.set(id, { status: "failed", text: errors[0].details });
    toast("error", "TPD", errors[0].details);
  }
  latestRuns.set(workflow, { active: false, stopped: true, reports });
}

const queuePrompt = api.queuePrompt;
api.queuePrompt = async function (...parameters) {
  const workflow = activeWorkflow();
  try {
    const answer = await queuePrompt.apply(this, parameters);
    update(answer.prompt_id, { workflow });
    return answer;
  } catch (error) {
    refuse(workflow, error.response?.node_errors);
    throw error;
  }
};

api.addEventListener("execution_start", ({ detail }) => update(detail.prompt_id, { active: true }));

api.addEventListener("executed", ({ detail }) => {
  const report = detail.output?.tpd?.[0] ?? { text: detail.output?.text?.join?.("\n") };
  if (report.text) runOf(detail.prompt_id).reports.set(String(detail.display_node ?? detail.node), report);
});

api.addEventListener("execution_success", ({ detail }) => {
  const reports = [...update(detail.prompt_id, { active: false }).reports.values()];
  // One node's late stage is expected when another guided the first.
  const missed = reports.some(({ status }) => status === "guided") ? ["idle"] : ["idle", "late", "unused"];
  const report = reports.find(({ status }) => missed.includes(status));
  if (report) toast("warn", "TPD did nothing", report.text.split("\nScene")[0]);
});

api.addEventListener("execution_interrupted", ({ detail }) => update(detail.prompt_id, { active: false, stopped: true }));

api.addEventListener("execution_error", ({ detail }) => {
  const run = update(detail.prompt_id, { active: false, stopped: true });
  const text = detail.exception_message.trim();
  if (isOurs(detail.node_type)) run.reports.set(String(detail.node_id), { status: "failed", text });
  if (isOurs(detail.node_type) || OUR_FILES.test(detail.traceback?.at(-1))) toast("error", "TPD", text);
});
