// Shows the text that a TPD node reports (its plan, its scores, or whether TPD acts) on the node itself.
import { app } from "../../scripts/app.js";

const BOX_HEIGHTS = {
  TPDDecompose: 110,
  TPDPromptSuite: 110,
  TPDApply: 60,
  TPDGuider: 60,
  TPDDiffusersSampler: 60,
  TPDEvaluateCLIP: 60,
  TPDEvaluateBLIP: 60,
  TPDEvaluateJudge: 80,
  TPDSaveScores: 100,
};

app.registerExtension({
  name: "tpd.status",
  nodeCreated(node) {
    const height = BOX_HEIGHTS[node.comfyClass];
    if (!height) return;
    const box = document.createElement("textarea");
    box.className = "comfy-multiline-input";
    box.readOnly = true;
    box.placeholder = "Run the workflow to see the result here.";
    box.style.opacity = "0.8";
    const options = { serialize: false, getMinHeight: () => height, getMaxHeight: () => height };
    const widget = node.addDOMWidget("status", "tpd_status", box, options);
    // Kept out of saved workflows, whose values are stored by position.
    widget.serialize = false;
    node.setSize([node.size[0], node.size[1] + height + 20]);

    const onExecuted = node.onExecuted;
    node.onExecuted = function (output, ...rest) {
      box.value = output?.text?.join("\n") ?? "";
      return onExecuted?.call(this, output, ...rest);
    };
  },
});
