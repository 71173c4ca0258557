"""TPDSaveScores."""

import json
from itertools import count
from pathlib import Path

import folder_paths
from comfy_api.latest import io

from ..tpd_core.evaluation.scores import Scores
from .evaluation import shown
from .sockets import CATEGORY, ScoresSocket


class TPDSaveScores(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="TPDSaveScores",
            display_name="TPD Save Scores",
            category=CATEGORY,
            description="Writes a clip's scores, and how they were made, to a JSON file in the output folder.",
            is_output_node=True,
            inputs=[
                ScoresSocket.Input("scores", tooltip="From the last evaluation node."),
                io.String.Input(
                    "filename_prefix",
                    default="scores/tpd",
                    tooltip="A name within the output folder. A counter is added, so nothing is overwritten.",
                ),
            ],
        )

    @classmethod
    def execute(cls, scores: Scores, filename_prefix: str) -> io.NodeOutput:
        output = Path(folder_paths.get_output_directory()).resolve()
        if output not in (output / filename_prefix).resolve().parents:
            raise ValueError(f"filename_prefix is {filename_prefix!r}; give a name within the output folder.")
        size = scores.frames["size"]  # for %width% and %height%
        folder, name, first, subfolder, _ = folder_paths.get_save_image_path(filename_prefix, str(output), *size)
        path = next(free for n in count(first) if not (free := Path(folder, f"{name}_{n:05}_.json")).exists())
        with path.open("x", encoding="utf-8") as file:
            json.dump(scores.to_dict(), file, indent=2)
        saved = {"filename": path.name, "subfolder": subfolder, "type": "output"}
        text = f"Saved as {Path(subfolder, path.name)}\n{scores.describe()}"
        return io.NodeOutput(ui=shown(scores) | {"text": [text], "files": [saved]})
