"""Studies that render through diffusers, with no ComfyUI."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
import tiny_pipelines
from comfy_install import PACK
from PIL import Image

from tpd_core.cli import main
from tpd_core.study import pipeline_renderer
from tpd_core.study.options import Choices
from tpd_core.study.reading import read_study
from tpd_core.study.results import Results

LAKE = "a quiet lake where a red ball rolls in"
STUDY = {
    "format_version": 1,
    "pipeline": "miniature",
    "sampling": {"steps": 5},
    "scoring": {"metrics": ["miniature"]},
    "prompts": [LAKE],
    "methods": {"CFG": {"settings": {"method": "cfg"}}, "TPD": {}},
}


@pytest.fixture(autouse=True)
def offline_in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def write(path="s.yaml", **changes):
    Path(path).write_text(json.dumps({name: v for name, v in (STUDY | changes).items() if v is not None}))
    return path


@pytest.fixture
def tpd(capsys):
    def run(*arguments, status=0):
        found, output = main([*arguments, "--json"]), capsys.readouterr()
        assert found == status, output.err
        return json.loads(output.out) if output.out else output.err

    return run


@pytest.fixture
def loads(monkeypatch):
    calls, load = [], pipeline_renderer.load_pipeline
    monkeypatch.setattr(pipeline_renderer, "load_pipeline", lambda *a, **k: calls.append(k) or load(*a, **k))
    return calls


def clip_records(folder="s-results"):
    lines = (line for path in Path(folder).glob("records/*.jsonl") for line in path.read_text().split("\n")[:-1])
    return [record for record in map(json.loads, lines) if record["kind"] == "clip"]


def test_one_command_runs_the_miniature_study_to_its_report(tpd, loads):
    counts = tpd("run", "miniature", "--limit", "1", "--only", "CFG", "--only", "TPD (our default)")
    assert (counts["rendered"], counts["scored"], counts["tpd_idle"], len(loads)) == (6, 6, 0, 1)
    assert counts["finding"] in Path(counts["page"]).read_text()
    rows = tpd("report", "miniature-results")["overall"]
    happens = {row["method"]: row["mean"] for row in rows if row["metric"] == "event_happens"}
    assert happens["TPD (our default)"] > happens["CFG"]
    assert Counter(clip["tpd"]["status"] for clip in clip_records("miniature-results")) == {"off": 3, "guided": 3}


def test_a_clip_is_the_one_that_tpd_generate_makes(tpd):
    tpd("run", write(seeds=[7], methods={"TPD": {"settings": {"strength": 2}, "sampling": {"cfg": 3}}}))
    tpd("generate", LAKE, "--pipeline=miniature", "--seed=7", "--steps=5", "--cfg=3", "--strength=2")
    (clip,) = Path("s-results/clips").iterdir()
    assert clip.read_bytes() == Path("tpd-1.mp4").read_bytes()


def test_it_resumes_after_a_kill_with_no_gap_or_duplicate(tpd):
    code = "import sys; from tpd_core.cli import main; sys.exit(main())"
    runner = subprocess.Popen([sys.executable, "-c", code, "run", write(seeds=list(range(10)))])
    while len(clip_records()) < 3 and runner.poll() is None:
        time.sleep(0.01)
    runner.kill()
    runner.wait()
    before = len(clip_records())
    assert 3 <= before < 20 and tpd("run", "s.yaml")["rendered"] == 20 - before
    assert list(Counter(clip["key"] for clip in clip_records()).values()) == [1] * 20
    assert len(list(Path("s-results/clips").glob("*.mp4"))) == 20 and tpd("report", "s-results")["complete"]


def test_shards_share_a_folder_and_a_finished_study_loads_no_model(tpd, loads):
    write(seeds=[0, 1, 2])
    assert [tpd("run", "s.yaml", "--shard", shard)["rendered"] for shard in ("1/2", "2")] == [4, 2]
    assert tpd("run", "s.yaml")["rendered"] == 0 and len(loads) == 2


def test_clips_that_are_written_in_the_background_are_all_scored_and_a_full_disk_ends_the_run(tpd, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(pipeline_renderer, "_hardware", lambda _: "a GPU")
    assert tpd("run", write(seeds=[0, 1])).items() >= {"rendered": 4, "scored": 4, "unscored": 0}.items()
    monkeypatch.setattr("tpd_core.study.results.Results.add_clip", full_disk)
    assert "No space left" in tpd("run", write(seeds=[2]), status=1)


def test_a_failed_job_does_not_stop_the_rest(tpd):
    counts = tpd("run", write(prompts=["a quiet lake where a whale jumps", LAKE]), status=1)
    assert (counts["rendered"], counts["not_rendered"]) == (2, 2)
    assert all("does not know" in error for error in Results(Path("s-results")).errors.values())


def test_lists_are_sweeps_and_a_methods_own_value_wins():
    methods = {"A": {"settings": {"strength": [1, 2]}}, "B": {"sampling": {"cfg": 9}}}
    study = read_study(write(sampling={"cfg": [3, 5]}, methods=methods)).study
    found = {m.name: (m.pipeline.sampling.cfg, m.pipeline.settings.strength) for m in study.methods}
    assert found == {f"A, cfg {c}, strength {s}": (c, s) for c in (3, 5) for s in (1, 2)} | {"B": (9, 1)}


def test_a_study_with_both_takes_its_workflow_for_a_server_or_a_folder_that_did():
    assert all(method.pipeline for method in read_study("miniature").study.methods)
    on_server = read_study("miniature", Choices(has_server=True)).study
    assert all(method.graph for method in on_server.methods)
    Results(Path()).write_study(on_server)
    assert read_study("miniature", Choices(output=Path())).study == on_server


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"pipeline": None, "sampling": None}, [], "needs a 'workflow' or a 'pipeline'"),
        ({"set": {"KSampler": {"cfg": 2}}}, [], "set is for a workflow"),
        ({"pipeline": None, "workflow": "start_here"}, [], "sampling is for a pipeline"),
        ({"sampling": {"seed": 1}}, [], "'seed' is not a field"),
        ({"sampling": {"steps": 0}}, [], "line 1: steps is 0"),
        ({"pipeline": "./absent"}, [], "no model_index.json"),
        ({}, ["--server", "127.0.0.1:1"], "--server is for a workflow"),
    ],
)
def test_a_mistake_is_refused_before_any_rendering(tpd, loads, changes, options, message):
    assert message in tpd("run", write(**changes), *options, status=1) and not loads


def test_each_prompt_starts_from_its_own_image_and_a_new_one_renders_anew(tpd, loads):
    tiny_pipelines.build("ltx").save_pretrained("study/ltx")
    for colour in ("red", "blue"):
        Image.new("RGB", (40, 40), colour).save(f"study/{colour}.png")
    Path("study/p.csv").write_text("prompt,image\na bay | a storm,red.png\na bay | a storm,\na bay | a storm,blue.png")
    sampling = {"width": 32, "height": 32, "frames": 9, "steps": 3}
    run = ["run", write("study/s.yaml", pipeline="ltx", prompts="p.csv", sampling=sampling), "--no-score"]
    assert tpd(*run)["rendered"] == 6 and loads == [{"from_image": True}, {"from_image": False}]
    assert len({clip["sha256"] for clip in clip_records() if clip["tpd"]["status"] == "off"}) == 3
    Image.new("RGB", (40, 40), "green").save("study/red.png")
    assert tpd(*run)["rendered"] == 2


@pytest.mark.parametrize(
    ("name", "message"), [("../secret.png", "outside"), ("absent.png", "there is no"), ("text.png", "cannot be read")]
)
def test_a_start_image_must_be_a_picture_beside_the_prompts(tpd, name, message):
    Path("study").mkdir()
    Image.new("RGB", (4, 4)).save("secret.png")
    Path("study/text.png").write_text("a key")
    Path("study/p.csv").write_text(f"prompt,image\n{LAKE},{name}")
    error = tpd("run", write("study/s.yaml", prompts="p.csv"), status=1)
    assert "p.csv, line 2" in error and message in error


@pytest.mark.parametrize(("task", "array", "shard"), [(3, range(1, 17), "3/16"), (3, (3, 7), "3"), (1, (1, 7), "1")])
def test_a_slurm_array_that_repeats_some_parts_keeps_the_split(task, array, shard):
    slurm = {"ID": task, "MIN": min(array), "MAX": max(array), "COUNT": len(array)}
    environment = {"TPD": "echo", **{f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in slurm.items()}}
    command = ["bash", PACK / "scripts" / "study.sbatch", "s.yaml"]
    assert (
        subprocess.check_output(command, env=environment | {"PATH": os.defpath})
        == f"run s.yaml --shard {shard}\n".encode()
    )
