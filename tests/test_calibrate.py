"""The keyless signs, the advice that follows from scores, and `tpd calibrate`."""

import json
import math
from pathlib import Path
from types import SimpleNamespace

import clips
import numpy as np
import pytest
import torch

from tpd_core import decompose
from tpd_core.cli import main
from tpd_core.evaluation import Frames
from tpd_core.evaluation.signs import score_signs
from tpd_core.study.options import Choices
from tpd_core.study.reading import read_study
from tpd_core.study.records import RecipeRecord, RunRecord, ScoreRecord
from tpd_core.study.report import write_report
from tpd_core.study.results import Results

PLAN = decompose("a bay | a storm")
STRENGTHS = (0, 0.25, 0.5, 1, 2, 4)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class RedIsTheEvent:
    """A picture's log odds of the event against the scene are a tenth of its first pixel's red."""

    name, model = "red", SimpleNamespace(logit_scale=torch.tensor(math.log(100)))

    def embed_texts(self, texts):
        return torch.tensor([[0.0], [1.0]])

    def embed_images(self, images):
        return torch.tensor([[image.getpixel((0, 0))[0] / 1000] for image in images])


def signs(*frames):
    return score_signs(Frames.sample(np.array(frames, np.uint8)), PLAN, RedIsTheEvent()).values


def flat(red=100):
    return np.full((20, 20, 3), (red, 100, 100))


@pytest.mark.parametrize(("reds", "came"), [((100, 123), 0.5), ((100, 200), 1), ((200, 200), 0), ((200, 100), 0)])
def test_an_event_came_if_its_odds_rose(reds, came):
    values = signs(*map(flat, reds))
    assert values == pytest.approx({"event_came": came, "picture_kept": 1, "clean_event": came}, abs=0.01)


def test_burn_and_noise_are_harm_unless_the_opening_has_them_too():
    burnt, noisy = flat(255), flat(200) + np.random.default_rng(0).integers(-40, 40, (20, 20, 3))
    for frame in (burnt, noisy):
        assert signs(flat(), frame) == {"event_came": 1, "picture_kept": 0, "clean_event": 0}
        assert signs(frame, frame)["picture_kept"] == 1


def advice_for(came, kept=(1,) * 6, idle=(), judge=None):
    """Each has a value for each strength, or a function of the prompt's number that gives them."""
    study = read_study("calibration", Choices(changes={"pipeline": "any"})).study
    Results.make_folder(Path("out"))
    results = Results(Path("out"))
    results.write_study(study)
    results.add(RunRecord(limit=12, only=[], shards=1))
    for number, row in enumerate(study.part(12, ())):
        for place, job in enumerate(row):
            tpd = {"status": "idle" if number in idle else "guided", "text": "Because."}
            results.add_clip(job, b"", ".mp4", seconds=1, machine="cpu", tpd=tpd)
            own = came(number) if callable(came) else came
            scores = {"signs": {"event_came": own[place], "picture_kept": kept[place]}}
            scores |= {"judge": {"tcs": judge[place], "eps": 5}} if judge else {}
            for name, values in scores.items():
                results.add(RecipeRecord(recipe=(name, 8)))
                results.add(
                    ScoreRecord(key=job.key, sha256=results.clips[job.key].sha256, recipe=(name, 8), values=values)
                )
    summary = write_report(Path("out")).summary
    return summary["advice"]["strength"], summary["finding"], summary["advice"]["scored_by"]


@pytest.mark.parametrize(
    ("scores", "strength", "words"),
    [
        ({"came": (0.2, 0.3, 0.5, 0.9, 1, 1)}, 1, "from 0.20 to 0.90"),
        ({"came": (0.2, 0.3, 0.7, 0.9, 1, 1), "kept": (1, 1, 1, 0.6, 0.2, 0)}, 0.5, "Use strength 0.5."),
        ({"came": (0.2, 1, 1, 1, 1, 1)}, 0.25, "try 0.0625 and 0.125"),
        ({"came": (0.2, 0.2, 0.2, 0.2, 0.3, 0.8)}, 4, "try 8 and 16"),
        ({"came": (0.2,) * 6}, None, "No strength from 0.25 to 4 helps. Even 4 does not"),
        ({"came": (0.95, 1, 1, 1, 1, 1)}, None, "already shows"),
        ({"came": (0.2, 1, 1, 1, 1, 1), "kept": (1, 0.2, 0, 0, 0, 0)}, None, "Even 0.25 harms"),
        ({"came": lambda n: (n < 4, *[n >= 6] * 5)}, None, "No strength"),
        ({"came": (0.2, 1, 1, 1, 1, 1), "idle": range(9)}, None, "no advice yet"),
    ],
)
def test_the_advice(scores, strength, words):
    found, text, _ = advice_for(**scores)
    assert found == strength and words in text


@pytest.mark.parametrize(
    ("judge", "expected"), [((1, 1, 1, 1, 5, 5), (2, "the judge")), ([None] * 6, (0.25, "keyless signs"))]
)
def test_the_judge_decides_where_it_gave_verdicts(judge, expected):
    assert advice_for((0, 1, 1, 1, 1, 1), judge=judge)[::2] == expected


def test_a_workflow_keeps_its_other_settings():
    study = read_study("calibration", Choices(changes={"workflow": "paper_tpd"})).study
    assert tuple(method.strength for method in study.methods) == STRENGTHS
    assert all('"schedule": "paper"' in json.dumps(method.graph) for method in study.methods)


def test_the_command_states_its_cost_asks_the_judge_and_resumes(models, llm, capsys):
    def by_change(request):
        first, *_, last = (np.asarray(picture, float) for picture in clips.sent_pictures(request))
        has_event = np.abs(last - first).mean() > 4 or "How fully" not in str(request)
        return json.dumps(
            {"can_judge": True, "score": 0 if "holding its scene" in str(request) else 5 if has_event else 1}
        )

    llm.script = [by_change]
    options = ["--pipeline=miniature", "--steps=6", "--strengths=1", "--clip-model", models["clip_model"], "--json"]
    assert main(["calibrate", *options, "--judge=local", "--dry-run"]) == 0
    output = capsys.readouterr()
    assert output.err.startswith("This takes 24 clips") and json.loads(output.out)["judge_calls"] == 72
    assert not Path("calibration-results").exists()
    for judge, scored_by, rendered in (([], "keyless signs", 24), (["--judge=local"], "the judge", 0)):
        assert main(["calibrate", *options, *judge]) == 0
        found = json.loads(capsys.readouterr().out)
        assert (found["scored_by"], found["rendered"]) == (scored_by, rendered)
    page = Path(found["page"]).read_text()
    assert found["strength"] == 1 and 'class="advised"' in page and page.count("<video") == 24


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--pipeline=miniature", "--limit=3"], "takes 5 prompts"),
        (["--pipeline=miniature", "--strengths", "1", "-1"], "The command line: strength is -1"),
        (["--pipeline=miniature", "--strengths", "0", "1"], "would render the same clips"),
        (["--workflow=start_here", "--steps=3"], "The command line: sampling is for a pipeline"),
        (["--workflow=tpd_ltx23_image"], "starts from a picture"),
        (["--workflow=absent.json"], "absent.json"),
    ],
)
def test_a_mistake_is_refused(options, message, capsys):
    assert main(["calibrate", *options]) == 1 and message in capsys.readouterr().err
