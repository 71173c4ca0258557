"""The batch runner: `python benchmarks/study.py records`, `overhead`, or `idle` on the ComfyUI that the tests use."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from measuring import seconds, test_helper

from tpd_core.pipelines.loading import load_pipeline
from tpd_core.study.options import Run
from tpd_core.study.reading import BUNDLED_STUDIES, read_study
from tpd_core.study.records import FORMAT_VERSION
from tpd_core.study.results import Results
from tpd_core.study.runner import run_study

TPD = Path(sys.executable).with_name("tpd")
PROMPT = "a quiet lake where a red ball rolls in"
METRICS = {"clip": ("clip_score", "clip_early"), "blip": ("blip",), "judge": ("tcs", "tvr", "eps")}


def tpd(*arguments: object) -> float:
    return seconds(partial(subprocess.check_output, [TPD, *map(str, arguments)]))


def records(folder: Path) -> None:
    """The paper's study with nine seeds, as if it had been rendered and scored."""
    path, out = folder / "study.yaml", folder / "out"
    path.write_text((BUNDLED_STUDIES / "paper.yaml").read_text().replace("seeds: [0]", f"seeds: {list(range(9))}"))
    jobs = [job for row in read_study(str(path)).study.rows for job in row]
    Results.make_folder(out)
    with (out / "records" / "made-up.jsonl").open("w") as journal:

        def add(kind: str, **fields: object) -> None:
            print(
                json.dumps({"format_version": FORMAT_VERSION, "kind": kind, "time": time.time(), **fields}),
                file=journal,
            )

        for name in METRICS:
            add("recipe", recipe=[name, 8])
        for job in jobs:
            (out / "clips" / f"{job.key}.mp4").touch()
            add("queued", key=job.key, job_id=job.key)
            add("clip", key=job.key, file=f"{job.key}.mp4", sha256=job.key, seconds=100, machine="none")
            for name, metrics in METRICS.items():
                values, details = (
                    {metric: random.random() for metric in metrics},
                    {"similarity": [random.random()] * 40},
                )
                add("score", key=job.key, sha256=job.key, recipe=[name, 8], values=values, details=details)
    resume, report = tpd("run", path, "--output", out, "--no-score"), tpd("report", out)
    print(f"{len(jobs):,} clips: resuming {resume:.1f} s, reporting {report:.1f} s")


def idle(folder: Path) -> None:
    """Between two jobs a server waits if its queue is empty. It also collects its garbage then."""
    study = {
        "format_version": 1,
        "workflow": "miniature_ksampler",
        "seeds": list(range(8)),
        "prompts": [PROMPT],
        "scoring": {"metrics": ["miniature"]},
        "set": {"KSampler": {"steps": 150}},
        "methods": {"CFG": {"settings": {"method": "cfg"}}, "TPD": {}},
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    install = test_helper("comfy_install").find_install() or sys.exit("No ComfyUI was found. Set COMFYUI_PATH to one.")
    with test_helper("comfy_server").ComfyServer(install, folder / "comfy", TPD_HOME=str(folder)) as server:
        tpd("run", folder / "study.yaml", "--output", folder / "out", "--server", server.url)
        history = server.ask("/history").values()

    def times(entry: Any) -> list[float]:
        events = dict(entry["status"]["messages"])
        stamps = (events[f"execution_{edge}"]["timestamp"] for edge in ("start", "success"))
        return [stamp / 1000 for stamp in (*stamps, entry["prompt"][3]["create_time"])]

    starts, ends, queued = zip(*sorted(map(times, history)), strict=True)
    waiting, between = (
        sum(max(0, later - end) for end, later in zip(ends, moments[1:], strict=False)) / (ends[-1] - starts[0])
        for moments in (queued, starts)
    )
    length = median(end - start for start, end in zip(starts, ends, strict=True))
    print(f"{len(starts)} jobs of {length:.1f} s: queue empty {waiting:.2%} of the time, between jobs {between:.2%}")


def overhead(folder: Path) -> None:
    """A study that is not scored, against the time that it spends in loading and calling its pipeline.

    On a CPU the runner does nothing while a clip renders, so one run gives both times and their noise cancels.
    """
    test_helper("tiny_pipelines").build("wan").save_pretrained(folder / "wan")
    cases: dict[str, tuple[str, int, dict[str, int]]] = {
        "The miniature": ("miniature", 40, {}),
        "A tiny Wan": (str(folder / "wan"), 4, {"width": 256, "height": 256, "frames": 33}),
    }
    for name, (pipeline, clips, sampling) in cases.items():
        study = {"format_version": 1, "pipeline": pipeline, "sampling": sampling, "seeds": list(range(clips))}
        (path := folder / "study.yaml").write_text(json.dumps(study | {"prompts": [PROMPT], "methods": {"TPD": {}}}))
        times = [timed_study(path) for _ in range(3)]
        loading = seconds(partial(load_pipeline, pipeline))
        added = median(whole / (rendering + loading) - 1 for whole, rendering in times)
        print(f"{name}, {times[-1][1] / clips:.2f} s a clip: the runner adds {added:.1%}")


def timed_study(path: Path) -> tuple[float, float]:
    """The seconds of the whole run, and those within the pipeline."""
    run = Run(output=Path(tempfile.mkdtemp(dir=path.parent)), score=False)
    whole = seconds(lambda: run_study(read_study(str(path)), run))
    return whole, sum(clip.seconds for clip in Results(run.output).clips.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    benchmarks = {"records": records, "overhead": overhead, "idle": idle}
    parser.add_argument("what", choices=benchmarks)
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks[parser.parse_args().what](Path(scratch))
