"""Results that version 1 of the formats holds. tests/data/version_1 was written by commit 0453008.

Its judge was a stand-in. For the first prompt, the reader of that time took TCS 1 from a refusal and EPS 3 from
"Score: 3 (out of 10)". For the second it could not read "4: It is there, but weak".
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tpd_core.cli import main
from tpd_core.evaluation import Scores
from tpd_core.study.report import write_report

STORED = Path(__file__).parent / "data" / "version_1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "results", tmp_path / "results")


def test_scores_open_whole_and_no_false_verdict_survives():
    stored = json.loads((STORED / "scores.json").read_text())
    one, two = map(Scores.from_dict, stored)
    rule = dict.fromkeys(("success", "event_happens", "clean_opening", "scene_survives"), 1)
    assert one.values == {"tcs": None, "tvr": 0, "eps": None, **rule}
    judge = {"tcs": 4, "tvr": 0, "eps": 5, "events_shown": 0.5, "events_in_order": 0, "onset_error": 0.3 - 1 / 7}
    rule |= {"rule_events_shown": 1, "rule_events_in_order": 1, "rule_onset_error": stored[1]["onset_error"]}
    assert two.values == pytest.approx(judge | rule)
    assert (two.details, two.frames, two.pack_version) == (stored[1]["details"], stored[1]["frames"], None)
    assert [event.gamma for event in two.plan.events] == [0.3, 0.7]
    assert Scores.from_dict(json.loads(json.dumps(two.to_dict()))) == two


def test_a_study_opens_whole_and_no_false_verdict_survives(folder):
    summary = write_report(folder).summary
    assert [summary[name] for name in ("complete", "not_rendered", "unscored", "tpd_idle")] == [False, 0, 2, 1]
    with (folder / "report" / "clips.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["method"] == "TPD"]
    found = [[row[key] for key in ("tcs", "eps", "events_shown", "rule_events_shown", "success")] for row in rows]
    assert found == [["", "", "", "", "1.0"], ["4", "5", "0.5", "1.0", "1.0"], [""] * 5]


def test_its_study_file_resumes_without_rendering(folder, llm, capsys):
    llm.script = ['{"score": 1}', lambda r: '{"first_frames": [2, 6]}' if "first_frames" in str(r) else '{"score": 1}']
    assert main(["run", str(STORED / "study.yaml"), "--output", str(folder), "--no-render", "--json"]) == 0
    assert json.loads(capsys.readouterr().out).items() >= {"not_rendered": 0, "scored": 6, "unscored": 0}.items()
