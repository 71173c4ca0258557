// ComfyUI bypasses a node by passing an input on to the output of the same type. TPD Guider has no guider coming in, so
// a bypassed one is queued at strength 0 instead, which is the stock CFG Guider.
import { app } from "../../scripts/app.js";

const ACTIVE = 0;
const BYPASSED = 4;

function bypassedGuiders(graph, path = "") {
  return graph.nodes.flatMap((node) => {
    if (node.subgraph) return bypassedGuiders(node.subgraph, `${path}${node.id}:`);
    return node.comfyClass === "TPDGuider" && node.mode === BYPASSED ? [{ node, id: `${path}${node.id}` }] : [];
  });
}

const graphToPrompt = app.graphToPrompt;
app.graphToPrompt = async function (graph = app.rootGraph, ...rest) {
  const prompt = await graphToPrompt.call(this, graph, ...rest);
  const guiders = bypassedGuiders(graph);
  if (!guiders.length) return prompt;
  for (const { node } of guiders) node.mode = ACTIVE;
  try {
    const { output } = await graphToPrompt.call(this, graph, ...rest);
    for (const { id } of guiders) if (output[id]) output[id].inputs.strength = 0;
    return { ...prompt, output };
  } finally {
    for (const { node } of guiders) node.mode = BYPASSED;
  }
};
