"""`tpd run` against real ComfyUI servers."""

import csv
import json
import signal
import subprocess
import sys
from collections import Counter

import pytest
from comfy_server import ComfyServer, node, wait_for, workflow
from PIL import Image

from tpd_core.cli import main
from tpd_core.evaluation import read_frames
from tpd_core.version import VERSION

STUDY = """format_version: 1
workflow: miniature_ksampler
seeds: {seeds}
scoring: {{metrics: [miniature]}}
set:
  KSampler: {{steps: {steps}}}
prompts: {prompts}
methods:
  CFG: {{settings: {{method: cfg}}}}
  TPD: {{settings: {settings}}}
"""
LAKE = "a quiet lake where a red ball rolls in"


@pytest.fixture
def study(tmp_path):
    def write(seeds=(0,), steps=10, prompts=(LAKE,), settings="{}"):
        text = STUDY.format(seeds=list(seeds), steps=steps, prompts=json.dumps(prompts), settings=settings)
        (tmp_path / "study.yaml").write_text(text)
        return ["run", str(tmp_path / "study.yaml"), "--output", str(tmp_path / "out"), "--json"]

    return write


@pytest.fixture
def tpd(capsys):
    def run(*arguments, status=0):
        found, output = main(list(map(str, arguments))), capsys.readouterr()
        assert found == status, output.err
        return json.loads(output.out) if output.out else output.err

    return run


def start(*arguments):
    code = "import sys; from tpd_core.cli import main; sys.exit(main())"
    return subprocess.Popen([sys.executable, "-c", code, *arguments], stdout=subprocess.DEVNULL)


def records(folder, kind):
    lines = (line for path in folder.glob("records/*.jsonl") for line in path.read_text().split("\n")[:-1])
    return [record for record in map(json.loads, lines) if record["kind"] == kind]


def test_two_servers_finish_through_a_kill_of_the_runner_and_of_one_server(server, comfy_install, study, tpd, tmp_path):
    out, before = tmp_path / "out", len(server.ask("/history"))
    with ComfyServer(comfy_install, tmp_path / "second") as second:
        arguments = [
            *study(seeds=range(8), prompts=["a quiet desert where a yellow sun comes out"]),
            "--server",
            server.url,
            second.url,
        ]
        runner = start(*arguments, "--no-score")
        wait_for(lambda: len(records(out, "clip")) >= 2)
        runner.kill()
        runner.wait()
        so_far = len(records(out, "clip"))
        runner = start(*arguments, "--no-score")
        wait_for(lambda: len(records(out, "clip")) > so_far and second.ask("/queue")["queue_running"])
        on_second = len(second.ask("/history"))
    assert runner.wait(120) == 0
    assert list(Counter(record["key"] for record in records(out, "clip")).values()) == [1] * 16
    # Only what the dead server had finished, and not yet handed over, may be rendered twice.
    assert on_second > 0 and len(server.ask("/history")) - before + on_second <= 16 + 2
    assert tpd(*arguments).items() >= {"rendered": 0, "scored": 16}.items()
    report = tpd("report", out, "--json")
    success = {row["method"]: row for row in report["overall"] if row["metric"] == "success"}
    assert report["complete"] and success["TPD"]["n"] == 8 and success["TPD"]["mean"] > success["CFG"]["mean"]


def test_only_what_changed_is_rendered_or_scored_again(server, study, tpd, models):
    there = ["--server", server.url]
    assert tpd(*study(), *there, "--dry-run")["to_render"] == 2
    assert tpd(*study(), *there).items() >= {"rendered": 2, "scored": 2}.items()
    assert tpd(*study(), *there).items() >= {"rendered": 0, "scored": 0}.items()
    assert tpd(*study(settings="{hold: 0.5}"), *there)["rendered"] == 1
    assert tpd(*study(), *there)["rendered"] == 0
    later = tpd(*study(), "--no-render", "--metrics", "clip", "--clip-model", models["clip_model"])
    assert (later["rendered"], later["scored"]) == (0, 2)


def test_shards_merge_and_events_keep_their_onsets(server, study, tpd, tmp_path):
    prompt = "a quiet meadow [25%] a yellow sun comes out [70%] a red ball rolls in"
    for shard in ("1/2", "2/2"):
        assert tpd(*study((0, 1), 20, [prompt]), "--server", server.url, "--shard", shard)["rendered"] == 2
    *_, last = server.ask("/history").values()
    assert "gamma 0.25" in last["outputs"]["2"]["text"][0] and "gamma 0.7 " in last["outputs"]["2"]["text"][0]
    report = tpd("report", tmp_path / "out", "--json")
    assert report["complete"] and "rule_onset_error" in {row["metric"] for row in report["overall"]}


def test_a_failed_job_does_not_stop_the_rest(server, study, tpd, tmp_path):
    counts = tpd(*study(prompts=["a quiet lake where a whale jumps", LAKE]), "--server", server.url, status=1)
    assert (counts["rendered"], counts["not_rendered"]) == (2, 2)
    assert not tpd("report", tmp_path / "out", "--json")["complete"]
    with (tmp_path / "out" / "report" / "clips.csv").open(encoding="utf-8-sig") as file:
        assert ["does not know" in row["problem"] for row in csv.DictReader(file)] == [True, True, False, False]


@pytest.mark.parametrize("name", ["miniature_ksampler", "start_here"])
def test_each_clip_records_its_pack_and_what_tpd_did(server, study, tpd, tmp_path, name):
    arguments, path = study(prompts=[LAKE, "a quiet lake"]), tmp_path / "study.yaml"
    late = "  Late: {settings: {}, set: {KSampler: {denoise: 0.5}}}\n"
    path.write_text(path.read_text().replace("miniature_ksampler", name) + late)
    assert tpd(*arguments, "--server", server.url).items() >= {"no_event": 1, "tpd_idle": 3}.items()
    clips = records(tmp_path / "out", "clip")
    assert [clip["tpd"]["status"] for clip in clips] == ["off", "guided", "late", "off", "idle", "idle"]
    assert {clip["pack_version"] for clip in clips} == {VERSION}


def test_ctrl_c_cancels_its_own_jobs_and_no_other(server, study):
    runner = start(*study(steps=9000), "--server", server.url, "--no-score")
    wait_for(lambda: server.ask("/queue")["queue_pending"])
    other = server.queue(workflow(n6={"seed": 77}))
    runner.send_signal(signal.SIGINT)
    assert runner.wait(60) == 130
    assert server.result(other)["status"]["completed"] and not any(server.ask("/queue").values())


def test_what_a_server_or_the_judge_lacks_is_found_before_any_rendering(server, study, tpd, tmp_path):
    graph, before = workflow("paper_tpd"), len(server.ask("/history"))
    graph["1"]["inputs"]["unet_name"] = "absent.safetensors"
    arguments = [*study(), "--server", server.url]
    assert "OPENAI_API_KEY" in tpd(*arguments, "--metrics", "judge", status=1)
    path = tmp_path / "study.yaml"
    path.write_text(path.read_text().replace("miniature_ksampler", "own.json"))
    for changed, cause in ((graph, "absent.safetensors"), (graph | {"1": node("Unheard")}, "no node Unheard")):
        (tmp_path / "own.json").write_text(json.dumps(changed))
        error = tpd(*arguments, "--no-score", status=1)
        assert cause in error and "line 10" in error
    assert len(server.ask("/history")) == before


def test_the_papers_study_counts_its_clips_and_judge_calls(server, model_files, llm, tpd, tmp_path):
    llm.script = ["SCORE: 1"]
    options = ["--server", server.url, "--metrics", "judge", "--judge", "local", "--output", tmp_path / "out"]
    counts = tpd("run", "paper", "--dry-run", "--json", *options)
    assert (counts["clips"], counts["judge_calls"]) == (4000, 12_000) and not (tmp_path / "out").exists()


def test_a_workflow_with_the_one_tpd_node_renders_the_same_clips_as_the_three(server, study, tpd, tmp_path):
    last_frames = {}
    for name in ("miniature_ksampler", "start_here"):
        arguments = study(prompts=["a quiet lake [70%] a yellow sun comes out"])
        path, out = tmp_path / "study.yaml", tmp_path / name
        path.write_text(path.read_text().replace("miniature_ksampler", name))
        tpd(*arguments, "--output", out, "--server", server.url, "--no-score")
        last_frames[name] = {read_frames(clip).images[-1].tobytes() for clip in out.glob("**/*.mp4")}
    assert len(last_frames["start_here"]) == 2 and last_frames["start_here"] == last_frames["miniature_ksampler"]


def test_start_images_reach_the_server_and_vhs_saves_the_clip(server, study, tpd, tmp_path):
    graph = {node_id: entry for node_id, entry in workflow().items() if entry["class_type"] != "SaveVideo"} | {
        "start": node("LoadImage", image="not-on-this-server.png"),
        "blend": node("ImageBlend", image1=["7", 0], image2=["start", 0], blend_factor=1.0, blend_mode="normal"),
        "save": node("VHS_VideoCombine", images=["blend", 0], filename_prefix="x", pingpong=False),
    }
    for colour in ("red", "blue"):
        Image.new("RGB", (64, 64), colour).save(tmp_path / f"{colour}.png")
    (tmp_path / "p.csv").write_text(f"id,prompt,image\nred,{LAKE},red.png\nblue,{LAKE},blue.png")
    arguments = [*study(steps=4), "--prompts", tmp_path / "p.csv", "--server", server.url, "--no-score"]
    assert "has 0 Load Image nodes" in tpd(*arguments, status=1)
    path = tmp_path / "study.yaml"
    path.write_text(path.read_text().replace("miniature_ksampler", "own.json"))
    (tmp_path / "own.json").write_text(json.dumps(graph))
    assert tpd(*arguments)["rendered"] == 4
    for colour, pixel in (("red", (255, 0, 0)), ("blue", (0, 0, 255))):
        found = [read_frames(clip).images[0].getpixel((9, 9)) for clip in tmp_path.glob(f"out/clips/{colour}_*")]
        assert found == [pytest.approx(pixel, abs=30)] * 2
    graph["save"]["inputs"]["pingpong"] = True
    (tmp_path / "own.json").write_text(json.dumps(graph))
    assert "pingpong" in tpd(*arguments, status=1)


def test_calibrate_sweeps_the_strength_of_a_users_workflow(server, tpd, models, tmp_path):
    graph = workflow("start_here")
    next(entry for entry in graph.values() if entry["class_type"] == "KSampler")["inputs"]["steps"] = 4
    (tmp_path / "mine.json").write_text(json.dumps(graph))
    options = ["--limit=5", "--strengths=2", "--clip-model", models["clip_model"], "--output", tmp_path / "out"]
    found = tpd("calibrate", "--workflow", tmp_path / "mine.json", "--server", server.url, "--json", *options)
    assert [row["strength"] for row in found["strengths"]] == [0, 2]
    assert Counter(clip["tpd"]["status"] for clip in records(tmp_path / "out", "clip")) == {"off": 5, "guided": 5}
