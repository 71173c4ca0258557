// Gives a fresh TPD node room for its text and its picture, and folds its rarely used inputs away.
import { app } from "../../scripts/app.js";

const FRESH_SIZES = {
  TPDGuidance: [360, 300],
  TPDDecompose: [460, 740],
  TPDTrace: [620, 480],
  TPDCompare: [620, 480],
  TPDEvaluateCLIP: [520, 620],
};
const LEAST_WIDTH = 320;

// Nodes 2.0 folds advanced inputs by itself. The older renderer gets "Show Advanced" in the node's menu.
function foldWhileUnused(node, widget) {
  const initial = widget.value;
  const isLinked = () => node.inputs.some((input) => input.widget?.name === widget.name && input.link != null);
  const isFoldable = () => !LiteGraph.vueNodesMode && widget.value === initial && !isLinked();
  let hiddenByOthers = widget.hidden;
  Object.defineProperties(widget, {
    advanced: { get: isFoldable, set() {} },
    hidden: {
      get: () => hiddenByOthers || (isFoldable() && !node.showAdvanced),
      set: (value) => (hiddenByOthers = value),
    },
  });
}

app.registerExtension({
  name: "tpd.appearance",
  nodeCreated(node) {
    if (!node.comfyClass?.startsWith("TPD")) return;
    for (const widget of node.widgets ?? []) if (widget.options?.advanced) foldWhileUnused(node, widget);
    node.setSize(FRESH_SIZES[node.comfyClass] ?? [Math.max(node.size[0], LEAST_WIDTH), node.computeSize()[1]]);
  },
});
