"""`tpd evaluate` against a real vision model behind a real server, on loopback. Run with `make test-judge`."""

import json

import clips
import pytest
from real_server import serving

from tpd_core.cli import main
from tpd_core.evaluation.rubrics import RUBRICS
from tpd_core.miniature import world

pytestmark = pytest.mark.real_model


def test_a_real_vision_model_gives_verdicts_or_is_unscored(own_home, tmp_path, capsys, monkeypatch):
    # A model this small may talk until it is stopped.
    monkeypatch.setattr("tpd_core.llm.MAX_REPLY_TOKENS", 40)
    frames = (world.draw_clip(1, {0: 4}).movedim(0, -1) * 255).byte().numpy()
    # The server cuts a square picture into 17 tiles, and a wide one into 5.
    video = clips.save(frames.repeat(4, 2), tmp_path / "clip.mp4")
    with serving("HuggingFaceTB/SmolVLM-256M-Instruct") as config:
        (own_home / "endpoints.ini").write_text(config)
        options = ["--metrics", "judge", "--judge", "real", "--samples", "2", "--json"]
        assert main(["evaluate", str(video), "--prompt", "a meadow where a red ball rolls in", *options]) == 0
    (record,) = json.loads(capsys.readouterr().out)
    for name, rubric in RUBRICS.items():
        replies = record["details"]["judge"]["queries"][name]["replies"]
        print(f"{name}: {record[name]} from {replies}")
        assert all(replies)
        assert len(replies) == 2 if record[name] is None else record[name] in rubric.scale
