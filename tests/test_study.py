"""The suite, study files, a study's folder and its report. None of this needs a server."""

import csv
import json
import random
import shutil
from collections import Counter
from html.parser import HTMLParser
from statistics import fmean, stdev

import numpy as np
import pytest
from scipy.stats import bootstrap

from tpd_core import Plan
from tpd_core.cli import main
from tpd_core.study.bootstrap import mean_intervals
from tpd_core.study.files import BUNDLED_WORKFLOWS
from tpd_core.study.options import Choices
from tpd_core.study.reading import read_study
from tpd_core.study.records import RecipeRecord, ScoreRecord
from tpd_core.study.report import write_report
from tpd_core.study.results import Results
from tpd_core.study.suite import load_suite

STUDY = """format_version: 1
workflow: miniature_ksampler
seeds: [0, 1]
scoring: {metrics: [judge]}
prompts:
  - a bay where a storm rolls in
  - a café | a cat
methods:
  Plain:
    settings: {method: cfg}
  Guided:
    settings: {strength: 2}
    set:
      KSampler: {steps: 10}
"""
RECIPE = ["judge", 8, "tiny"]


@pytest.fixture
def read(tmp_path):
    def read(text=STUDY):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_study(str(tmp_path / "s.yaml")).study

    return read


def keys(study):
    return [job.key for row in study.rows for job in row]


def test_the_suite(capsys):
    assert main(["suite", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    plans = [Plan.from_dict(row) for row in rows]
    assert list(Counter(row["category"] for row in rows).values()) == [50] * 8
    assert len({plan.early for plan in plans}) == 400
    assert all(p.prompt.startswith(p.early) and p.rho_early > p.rho_late and 0 < p.gamma < 1 for p in plans)


def test_the_papers_study_has_its_nine_methods_and_our_default():
    *papers, ours = read_study("paper").study.methods
    found = [
        {
            name: value
            for entry in m.graph.values()
            if entry["class_type"].startswith("TPD")
            for name, value in entry["inputs"].items()
        }
        for m in (*papers, ours)
    ]
    described = [
        (
            inputs["bound"],
            inputs["schedule"],
            inputs.get("hold"),
            inputs["negative"] if isinstance(inputs["negative"], str) else None,
        )
        for inputs in found
    ]
    assert described == [("literal", "paper", "0", "")] * 9 + [("relative", "standard", None, "")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version: 1", "format_version: 2", "line 1: .*format_version 2"),
        ("seeds:", "seed:", "line 3: 'seed' is not a field.*did you mean 'seeds'"),
        ("[0, 1]", "[0, 0]", "line 3: the seed 0 is there twice"),
        ("[0, 1]", "[0, 1.5]", "line 3: an entry of seeds is '1.5'"),
        ("[0, 1]", "[0, 1", "line 3 to 4: this is not valid YAML"),
        ("[judge]", "[fid]", "line 4: .*'fid'"),
        ("a café | a cat", "a bay where a storm rolls in", "line 7: this repeats .*line 6"),
        ("a café | a cat", "a sign: it falls", "line 7: .*quotes"),
        ("a café | a cat", "gate #4 opens", "line 7: ' #' starts a comment"),
        ("a café | a cat", "a café [frame 9] a cat", "line 7: .*needs the clip's length"),
        ("strength: 2", "strength: -2", "line 12: strength is -2"),
        ("strength: 2", "strenght: 2", "line 12: .*did you mean 'strength'"),
        ("{strength: 2}", "\n      hold: 1\n      strength: [1,\n        x]", "line 15: an entry of strength is 'x'"),
        ("{strength: 2}", "strong", "line 12: settings takes 'name: value' lines"),
        ("methods:", "others:", "line 8: 'others' is not a field"),
        ("format_version: 1\n", "", "line 1: the study needs 'format_version'"),
        ("[0, 1]", "&a [*a]", "nested too deeply"),
        ("Guided", "Plain", "line 11: 'Plain' is there twice"),
        ("steps: 10", "step: 10", "line 14: .*did you mean 'steps'"),
        ("steps: 10", "steps: many", "line 14: steps is 'many'"),
        ("steps: 10", "seed: 10", "line 14: .*comes from the study"),
        ("KSampler:", "Sampler:", "line 14: .*did you mean 'KSampler'"),
        ("miniature_ksampler", "../other.json", "line 2: .*outside the folder of s.yaml"),
        ("miniature_ksampler", "miniature_ksampler\nbaseline: Other", "line 3: baseline is 'Other'"),
        ("[0, 1]", "!!python/object/apply:print [x]", "line 3: an entry of seeds is 'x'"),
    ],
)
def test_a_mistake_is_refused_with_its_line(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(STUDY.replace(old, new))


def test_a_mistake_in_a_prompt_file_names_that_files_line(read, tmp_path):
    (tmp_path / "p.csv").write_text("prompt,gamma\na | b,0.5\nc | d,7\n")
    with pytest.raises(ValueError, match=r"p\.csv, line 3: gamma is 7"):
        read(STUDY[: STUDY.index("prompts:")] + "prompts: p.csv\n" + STUDY[STUDY.index("methods:") :])


def own_workflow(read, tmp_path, kind, **inputs):
    graph = json.loads((BUNDLED_WORKFLOWS / "tpd_wan21.json").read_text())
    graph |= {"plan": {"class_type": "TPDDecompose", "inputs": {"prompt": "a | b", "gamma": ""}}}
    next(node for node in graph.values() if node["class_type"] == "TPDGuidance")["inputs"]["plan"] = ["plan", 0]
    next(node for node in graph.values() if node["class_type"] == kind)["inputs"] |= inputs
    (tmp_path / "own.json").write_text(json.dumps(graph))
    return read(STUDY.replace("miniature_ksampler", "own.json"))


def test_what_a_workflow_sets_is_not_silently_lost_or_mixed(read, tmp_path):
    assert own_workflow(read, tmp_path, "TPDDecompose").methods
    with pytest.raises(ValueError, match=r"line 2: .*sets gamma"):
        own_workflow(read, tmp_path, "TPDDecompose", gamma="0.3")
    with pytest.raises(ValueError, match=r"line 9: .*batch_size 2, so several clips would be scored as one"):
        own_workflow(read, tmp_path, "EmptyHunyuanLatentVideo", batch_size=2)


def test_the_suites_json_keeps_its_ids_and_categories(read, tmp_path, capsys):
    main(["suite", "--json", "--category", "entry"])
    (tmp_path / "p.json").write_text(capsys.readouterr().out)
    read()
    assert list(
        read_study(str(tmp_path / "s.yaml"), Choices(prompt_file=tmp_path / "p.json")).study.prompts
    ) == load_suite("entry")


def test_a_list_for_a_setting_is_a_sweep(read):
    swept = read(STUDY.replace("strength: 2", "strength: [0.5, 2], hold: 1").replace("steps: 10", "steps: [10, 12]"))
    names = [f"Guided, steps {steps}, strength {strength}" for steps in (10, 12) for strength in (0.5, 2)]
    assert [method.name for method in swept.methods] == ["Plain", *names]
    assert (
        swept.methods[2].fingerprint
        == read(STUDY.replace("strength: 2", "strength: 2, hold: 1")).methods[1].fingerprint
    )


def test_a_study_as_editors_save_it(read):
    assert keys(read(b"\xef\xbb\xbf" + STUDY.replace("\n", " \r\n").encode())) == keys(read())
    for encoding in ("utf-16", "cp1252"):
        with pytest.raises(ValueError, match="save the file as UTF-8"):
            read(STUDY.encode(encoding))


def test_a_key_follows_what_the_clip_depends_on_and_nothing_else(read, tmp_path):
    before = keys(read())
    for old, new, changed in [
        ("steps: 10", "steps: 11", 4),
        ("a cat", "a dog", 4),
        ("0, 1]", "0, 2]", 4),
        ("Plain", "Stock", 0),
    ]:
        assert len(set(keys(read(STUDY.replace(old, new)))) - set(before)) == changed
    own = (BUNDLED_WORKFLOWS / "miniature_ksampler.json").read_text()
    (tmp_path / "own.json").write_text(own.replace('"6"', '"60"').replace('"seed": 5', '"seed": 9'))
    assert keys(read(STUDY.replace("miniature_ksampler", "own.json"))) == before


def fill(folder, study, score):
    Results.make_folder(folder)
    results = Results(folder)
    results.write_study(study)
    results.add(RecipeRecord(recipe=RECIPE))
    for job in (job for row in study.rows for job in row):
        if (values := score(job)) is not None:
            results.add_clip(job, job.key.encode(), ".mp4", seconds=2.0, machine="cpu")
            results.add(ScoreRecord(key=job.key, sha256=results.clips[job.key].sha256, recipe=RECIPE, values=values))


def test_the_tables_match_sums_done_by_hand(read, tmp_path):
    tcs = {"Plain": [1, 2, 3, None], "Guided": [5, 4, 3, 4]}
    waiting = {name: iter(values) for name, values in tcs.items()}
    fill(tmp_path / "out", read(), lambda job: {"tcs": next(waiting[job.method.name])})
    summary = write_report(tmp_path / "out").summary
    plain, guided = summary["overall"]
    assert (plain["mean"], plain["sd"], plain["n"], plain["unscored"]) == (2, 1, 3, 1)
    assert (guided["mean"], guided["sd"]) == pytest.approx((fmean(tcs["Guided"]), stdev(tcs["Guided"])))
    (difference,) = summary["differences"]
    assert [difference[name] for name in ("mean", "low", "high", "prompts", "pairs")] == [1.5, 0, 3, 2, 3]


def test_the_bootstrap_matches_scipys():
    sample = np.random.default_rng(0).exponential(size=150)
    expected = bootstrap([sample], np.mean, method="percentile", random_state=1).confidence_interval
    assert mean_intervals({"x": sample.tolist()})["x"] == pytest.approx(tuple(expected), abs=0.015)


def test_shards_that_are_copied_together_make_one_study(read, tmp_path):
    for seed in (0, 1):
        fill(tmp_path / str(seed), read(), lambda job, seed=seed: {"tcs": 1} if job.seed == seed else None)
    assert not write_report(tmp_path / "0").summary["complete"]
    shutil.copytree(tmp_path / "1", tmp_path / "0", dirs_exist_ok=True)
    assert write_report(tmp_path / "0").summary["complete"]


def test_a_journal_cut_anywhere_loses_only_its_last_record(read, tmp_path):
    fill(tmp_path / "out", read(), lambda _: {"tcs": 1})
    (journal,) = (tmp_path / "out" / "records").iterdir()
    whole = journal.read_bytes()
    for length in random.Random(0).sample(range(len(whole)), 40):
        journal.write_bytes(whole[:length])
        finished = sum(b'"kind": "clip"' in line and line.endswith(b"}") for line in whole[:length].splitlines())
        assert len(Results(tmp_path / "out").clips) == finished
    journal.write_bytes(b"x" + whole)
    with pytest.raises(ValueError, match="line 1: this record is damaged"):
        Results(tmp_path / "out")


def test_a_prompt_stays_text_in_the_page_the_spreadsheet_and_file_names(read, tmp_path):
    prompt, name = '=HYPERLINK("x") </h3><img src=x onerror=alert(1)> & co', "@../<b>"
    study = read(STUDY.replace("a café | a cat", json.dumps(prompt)).replace("Guided", json.dumps(name)))
    fill(tmp_path / "out", study, lambda _: {"tcs": 1})
    write_report(tmp_path / "out")
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "out" / "report" / "index.html").read_text())
    assert "img" not in tags and prompt in "".join(texts) and name in texts
    with (tmp_path / "out" / "report" / "clips.csv").open(encoding="utf-8-sig") as file:
        *_, last = csv.DictReader(file)
    assert (last["prompt"], last["method"]) == (f"'{prompt}", f"'{name}")
    assert "<b>" not in (tmp_path / "out" / "report" / "report.md").read_text()
    assert len(list((tmp_path / "out" / "clips").iterdir())) == 8
