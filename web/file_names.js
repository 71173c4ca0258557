// Fills in %date:yyyy-MM-dd% and %Node.widget% in TPD Save Scores, which ComfyUI does only for its own saving nodes.
import { app } from "../../scripts/app.js";

app.registerExtension({
  name: "tpd.file_names",
  nodeCreated(node) {
    if (node.comfyClass !== "TPDSaveScores") return;
    const prefix = node.widgets.find(({ name }) => name === "filename_prefix");
    prefix.serializeValue = () => window.comfyAPI.utils.applyTextReplacements(app, prefix.value);
  },
});
