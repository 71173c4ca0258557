"""A run and its report tell the truth about what is missing, and about what made the results."""

import json
import re
import threading
import time

import clips
import numpy as np
import pytest
from llm_server import LLMServer, Raw

from tpd_core.cli import main
from tpd_core.study.results import Results

STUDY = """format_version: 1
workflow: miniature_ksampler
scoring: {{metrics: [judge], judge: local, samples: 2}}
prompts: {prompts}
methods:
  Plain: {{settings: {{method: cfg}}}}
  Guided: {{settings: {{}}}}
"""


def prompts(count):
    return [f"bay {number} | a storm" for number in range(count)]


class Renderer:
    """In place of the servers. TPD's clips are bright and the others dark, so that a scripted judge can differ."""

    def __init__(self, folder):
        self.folder, self.version, self.rendered, self.change = folder, "1.0", [], lambda job, clip: clip

    def check(self, jobs):
        return {self.version}

    def render(self, jobs, results, on_end):
        for job in jobs:
            is_on = job.method.name == "Guided"
            clip = self.change(job, clips.blotches(int(job.key[:6], 16), 3) // 4 + 190 * is_on)
            status = "off" if not is_on else "guided" if job.prompt.plan.events else "idle"
            facts = {"pack_version": self.version, "tpd": {"status": status, "text": "Because."}}
            data = clips.save(clip, self.folder / "clip.mp4").read_bytes()
            results.add_clip(job, data, ".mp4", seconds=1, machine="cpu", **facts)
            self.rendered.append(job)
            on_end(job)


def by_brightness(request):
    is_bright = np.asarray(clips.sent_pictures(request)[0]).mean() > 128
    return json.dumps({"score": 1 if "holding its scene" in str(request) else 5 if is_bright else 2})


@pytest.fixture
def renderer(tmp_path, monkeypatch):
    renderer = Renderer(tmp_path)
    monkeypatch.setattr("tpd_core.study.runner.ComfyRenderer", lambda *_: renderer)
    return renderer


@pytest.fixture
def tpd(tmp_path, capsys, renderer, llm):
    llm.script = [by_brightness]

    class Commands:
        out = tmp_path / "out"

        def run(self, listed, *options, status=0):
            (tmp_path / "study.yaml").write_text(STUDY.format(prompts=json.dumps(listed)))
            found = main(["run", str(tmp_path / "study.yaml"), "--output", str(self.out), *options])
            output = capsys.readouterr()
            assert found == status, output
            return output.err + output.out

        def report(self):
            assert main(["report", str(self.out), "--json"]) == 0
            self.page = (self.out / "report" / "index.html").read_text()
            return json.loads(capsys.readouterr().out)

    return Commands()


def gaps(report):
    return [report[name] for name in ("complete", "not_rendered", "unscored", "tpd_idle")]


def test_the_report_opens_with_its_finding_and_marks_the_best(tpd):
    assert tpd.run(prompts(5)).endswith("Not rendered: 0. Unscored: 0. TPD idle: 0.\n")
    report = tpd.report()
    assert report["finding"] == "Guided improves on Plain in TCS: +3 (95% interval +3 to +3, 5 prompts)."
    assert gaps(report) == [True, 0, 0, 0] and not report["warnings"]
    assert re.findall(r'class="best">([\d.]+)', tpd.page) == ["5.0000"] * 2  # TVR is a tie
    assert re.findall(r'<svg class="(\w+)"', tpd.page) == ["better", "unclear", "better"]


def test_a_limited_run_is_reported_on_what_was_asked(tpd):
    tpd.run(prompts(12), "--limit", "3")
    report = tpd.report()
    assert gaps(report) == [True, 0, 0, 0] and "too few" in report["finding"]
    assert "Prompts: 3 of 12." in tpd.page and tpd.page.count("<video") == tpd.page.count("<figure>") == 6
    tpd.run(prompts(12), "--only", "Guided", "--no-render")
    assert gaps(tpd.report()) == [False, 9, 0, 0]


def test_metrics_on_the_command_line_are_what_was_asked(tpd, models):
    tpd.run(prompts(1), "--metrics", "clip", "--clip-model", models["clip_model"])
    assert gaps(tpd.report()) == [True, 0, 0, 0]


def test_a_judge_that_refuses_everything_stops_the_run_at_the_check(tpd, llm, renderer):
    llm.script = ["I can't help with that."]
    assert "gave no verdict on a test clip" in tpd.run(prompts(2), status=1) and not renderer.rendered


@pytest.mark.parametrize("refusal", ["I can't help with that.", Raw(400, "too long")])
def test_unscored_clips_are_counted_and_retried(tpd, llm, refusal):
    llm.script = [lambda request: refusal if "bay 1" in str(request) else by_brightness(request)]
    assert "Unscored: 2." in tpd.run(prompts(2), status=1).splitlines()[-1]
    report = tpd.report()
    assert gaps(report) == [False, 0, 2, 0] and "Unscored: 2." in tpd.page
    assert (report["overall"][0]["n"], report["overall"][0]["unscored"]) == (1, 1)
    llm.script, llm.requests = [by_brightness], []
    tpd.run(prompts(2))
    assert gaps(tpd.report()) == [True, 0, 0, 0] and len(llm.requests) == 1 + 2 * 3


def test_prompts_with_no_event_are_counted_and_are_no_evidence(tpd, renderer, models):
    assert "No prompt has an event" in tpd.run(["a bay", "a lake"], status=1) and not renderer.rendered
    said = tpd.run(["a bay", *prompts(2)], "--metrics", "clip", "--clip-model", models["clip_model"])
    assert "1 of 3 prompts have no event" in said and said.endswith("TPD idle: 1.\n")
    report = tpd.report()
    assert gaps(report) == [True, 0, 0, 1] and report["differences"][0]["pairs"] == 2


def test_another_address_is_another_judge(tpd, llm, own_home):
    tpd.run(prompts(2))
    with LLMServer() as other:
        other.script = ["1"]
        config = own_home / "endpoints.ini"
        config.write_text(config.read_text().replace(llm.url, other.url))
        assert "not the last run's" in tpd.run(prompts(2), "--limit", "1")
    report = tpd.report()
    assert gaps(report) == [False, 0, 2, 0] and {row["mean"] for row in report["overall"]} == {1}


@pytest.mark.parametrize("is_scored", [False, True])
@pytest.mark.parametrize("damage", [lambda own, other: own[:-200], lambda own, other: other])
def test_a_damaged_or_replaced_clip_is_rendered_again(tpd, renderer, is_scored, damage):
    tpd.run(prompts(1), *["--no-score"] * (not is_scored))
    first, second = sorted((tpd.out / "clips").iterdir())
    whole = first.read_bytes()
    time.sleep(0.02)  # the file system's clock is coarse
    first.write_bytes(damage(whole, second.read_bytes()))
    assert tpd.report()["not_rendered"] == 1
    assert "1 clips are damaged" in tpd.run(prompts(1))
    assert len(renderer.rendered) == 3 and first.read_bytes() == whole and tpd.report()["complete"]


def test_a_hash_is_checked_before_scoring_even_if_the_file_looks_untouched(tpd, renderer, monkeypatch):
    tpd.run(prompts(1), "--no-score")
    first, second = sorted((tpd.out / "clips").iterdir())
    first.write_bytes(second.read_bytes())
    monkeypatch.setattr(Results, "_drop_lost_clips", lambda _: None)
    assert "Not rendered: 1. Unscored: 0." in tpd.run(prompts(1), status=1)
    tpd.run(prompts(1))
    assert len(renderer.rendered) == 3


def test_other_versions_and_blank_clips_are_flagged(tpd, renderer):
    tpd.run(prompts(1))
    renderer.version, renderer.change = "2.0", lambda job, clip: clip * (job.method.name == "Plain")
    said = tpd.run(prompts(2))
    assert "different versions, which may not agree: TPD 1.0, TPD 2.0" in said and "Blank clips: 1." in said
    report = tpd.report()
    assert report["blank"] == 1 and "TPD 1.0, TPD 2.0" in report["warnings"][-1] and "This clip is blank." in tpd.page


def test_a_shard_with_no_count_keeps_the_last_split(tpd, renderer):
    assert "give I/N" in tpd.run(prompts(16), "--shard", "3", status=1)
    tpd.run(prompts(16), "--shard", "1/16", "--no-score")
    tpd.run(prompts(16), "--shard", "7", "--no-score")
    assert {job.prompt.id for job in renderer.rendered} == {"prompt-1", "prompt-7"}


class TokenLimit:
    """30,000 tokens a minute, where a minute lasts half a second. A query of eight frames takes 2,500."""

    PER_MINUTE, MINUTE, QUERY = 30_000, 0.5, 2500

    def __init__(self):
        self.lock, self.spent, self.refused = threading.Lock(), [], 0

    def __call__(self, request):
        with self.lock:
            now = time.monotonic()
            self.spent = [moment for moment in self.spent if moment > now - self.MINUTE]
            if self.QUERY * (len(self.spent) + 1) > self.PER_MINUTE:
                self.refused += 1
                return Raw(429, headers=[("Retry-After", f"{self.spent[0] + self.MINUTE - now:.3f}")])
            self.spent.append(now)
        return by_brightness(request)


def test_all_40_clips_are_scored_under_a_rate_limit(tpd, llm, caplog):
    llm.script = [limit := TokenLimit()]
    assert "scored 40" in tpd.run(prompts(20))
    assert tpd.report()["complete"] and 0 < limit.refused < 60 and "has reached its rate limit" in caplog.text
