"""`tpd evaluate` against a real vision model that is held to its schema, on loopback. Run with `make test-judge`."""

import json

import clips
import llama_cpp
import pytest

from tpd_core.cli import main
from tpd_core.evaluation.rubrics import RUBRICS
from tpd_core.miniature import world

pytestmark = pytest.mark.real_model


def test_a_real_vision_model_gives_numeric_verdicts(own_home, tmp_path, capsys):
    frames = (world.draw_clip(1, {0: 4}).movedim(0, -1) * 255).byte().numpy()
    video = clips.save(frames.repeat(4, 1).repeat(4, 2), tmp_path / "clip.mp4")
    with llama_cpp.serving("HuggingFaceTB/SmolVLM-256M-Instruct", tmp_path) as config:
        (own_home / "endpoints.ini").write_text(config)
        options = ["--metrics", "judge", "--judge", "real", "--samples", "4", "--json"]
        assert main(["evaluate", str(video), "--prompt", "a meadow where a red ball rolls in", *options]) == 0
    (record,) = json.loads(capsys.readouterr().out)
    print({name: (record[name], record["details"]["judge"]["queries"][name]["replies"]) for name in RUBRICS})
    assert all(record[name] in rubric.levels for name, rubric in RUBRICS.items())
