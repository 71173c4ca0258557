// Shows the text that a TPD node reports (its plan, or whether TPD acts) on the node itself.
import { app } from "../../scripts/app.js";

const REPORTING_NODES = new Set(["TPDDecompose", "TPDApply", "TPDGuider", "TPDDiffusersSampler"]);

app.registerExtension({
  name: "tpd.status",
  nodeCreated(node) {
    if (!REPORTING_NODES.has(node.comfyClass)) return;
    const box = document.createElement("textarea");
    box.className = "comfy-multiline-input";
    box.readOnly = true;
    box.placeholder = "Run the workflow to see what TPD does.";
    box.style.opacity = "0.8";
    const height = node.comfyClass === "TPDDecompose" ? 110 : 60;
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
