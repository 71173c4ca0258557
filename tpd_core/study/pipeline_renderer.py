"""Renders through diffusers, in this process."""

import gc
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import diffusers
import torch

from ..checks import errors_at
from ..pipelines.generation import Clip, generate
from ..pipelines.images import read_image
from ..pipelines.loading import load_pipeline, require_pipeline
from ..version import VERSION
from ..video import encode_mp4
from .model import Job
from .progress import say
from .records import Failure
from .results import Results


class _Model(NamedTuple):
    source: str
    from_image: bool


class PipelineRenderer:
    def __init__(self, places: Mapping[str, str]) -> None:
        self._places = places

    def check(self, jobs: Sequence[Job]) -> set[str | None]:
        for model, (job, *_) in _by_model(jobs).items():
            with errors_at(f"{self._places[job.method.name]} ({job.prompt.id})"):
                require_pipeline(model.source, model.from_image)
        return {VERSION}

    def render(self, jobs: Sequence[Job], results: Results, on_end: Callable[[Job], None]) -> None:
        for number, (model, own_jobs) in enumerate(_by_model(jobs).items()):
            if number:
                gc.collect()  # frees the last model before this one takes its memory
            _render_with(load_pipeline(model.source, from_image=model.from_image), own_jobs, results, on_end)


def _by_model(jobs: Sequence[Job]) -> dict[_Model, list[Job]]:
    groups = defaultdict(list)
    for job in jobs:
        assert job.method.pipeline
        groups[_Model(job.method.pipeline.source, job.prompt.image is not None)].append(job)
    return groups


def _render_with(pipe: Any, jobs: Sequence[Job], results: Results, on_end: Callable[[Job], None]) -> None:
    """On an accelerator, each clip is encoded and written while the next one renders."""
    pipe.set_progress_bar_config(disable=True)
    hardware = _hardware(pipe)
    made_by = {"machine": f"{hardware}, diffusers {diffusers.__version__}", "pack_version": VERSION}

    def save(job: Job, clip: Clip, seconds: float) -> None:
        tpd = {"status": clip.status, "text": clip.trace.outcome}
        data = encode_mp4(clip.frames, clip.fps, clip.audio)
        results.add_clip(job, data, ".mp4", seconds=seconds, tpd=tpd, **made_by)
        on_end(job)

    with ThreadPoolExecutor(1) as writer:
        saving: Future[None] = writer.submit(lambda: None)
        for job in jobs:
            start = time.perf_counter()
            try:
                clip = _generate(pipe, job)
            except Exception as error:  # whatever a model raises, such as a lack of memory, is this job's alone
                say(f"{job.describe()} failed. {error}")
                results.add(Failure(key=job.key, error=str(error)))
                on_end(job)
            else:
                seconds = time.perf_counter() - start
                saving.result()  # a full disk ends the run
                if hardware == "cpu":  # a second thread would only stall the model's own
                    save(job, clip, seconds)
                else:
                    saving = writer.submit(save, job, clip, seconds)
        saving.result()


def _hardware(pipe: Any) -> str:
    device = pipe._execution_device
    return torch.cuda.get_device_name(device) if device.type == "cuda" else str(device.type)


def _generate(pipe: Any, job: Job) -> Clip:
    call, image = job.method.pipeline, job.prompt.image
    assert call
    start = read_image(Path(image.path)) if image else None
    return generate(pipe, job.prompt.plan, call.settings, replace(call.sampling, seed=job.seed), image=start)
