"""One run of a study: choose the jobs, check what they need, render and score."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from filelock import FileLock, Timeout

from ..checks import require_choice
from ..evaluation.metrics import Metrics
from .comfy_renderer import ComfyRenderer
from .coverage import Gaps, cell_for, mixed_versions
from .model import Job, Study
from .options import Run
from .progress import progress_bar, say
from .reading import StudyFile
from .records import RunRecord
from .renderer import Renderer
from .results import Results
from .scoring import Scoring


def choose_jobs(study: Study, run: Run) -> list[Job]:
    """Grouped by model. Within a model the methods take turns, so that an unfinished run has pairs to compare."""
    for name in run.only:
        require_choice("--only", name, [method.name for method in study.methods])
    index, shards = run.shard
    # A shard takes whole rows, so that the clips that are compared come from one GPU.
    rows = study.part(run.limit, run.only)[index - 1 :: shards]
    order = list(dict.fromkeys(method.weights for method in study.methods))
    return sorted((job for row in rows for job in row), key=lambda job: order.index(job.method.weights))


def run_study(source: StudyFile, run: Run, renderer: Renderer | None = None) -> dict[str, int]:
    """Counts of what there was to do and, unless this is a dry run, of what was done and what is still missing.

    `renderer` makes all the clips, in place of ComfyUI and diffusers.
    """
    study = replace(source.study, metrics=source.metrics.metrics)
    run = _with_shard_count(run)
    jobs = choose_jobs(study, run)
    with ExitStack() as stack:
        if not run.dry_run:
            stack.enter_context(_sole_use(run))
        results = Results(run.output)
        to_render = _lacking_clips(jobs, results, run)
        no_event = _count_prompts_with_no_event(study, run) if to_render else 0
        renderers = [(renderer, to_render)] if renderer else list(_renderers(source, run, to_render))
        _check_renderers(renderers, jobs, results)
        scoring = stack.enter_context(_scoring(source.metrics, results, run, bool(to_render))) if run.score else None
        in_reach = [job for job in jobs if run.render or job.key in results.clips]
        to_score = [job for job in in_reach if scoring and scoring.needed(job)]
        counts = {"clips": len(jobs), "to_render": len(to_render), "to_score": len(to_score), "no_event": no_event}
        counts["judge_calls"] = scoring.check_judge(to_score) if scoring else 0
        plain = "{clips:,} clips: {to_render:,} to render, {to_score:,} to score, with {judge_calls:,} judge calls."
        say(plain.format(**counts))
        if run.dry_run:
            return counts
        results.write_study(study)
        results.add(RunRecord(limit=run.limit, only=list(run.only), shards=run.shard[1]))
        bar = stack.enter_context(progress_bar("Rendered", len(to_render)))
        if scoring:
            scoring.start(to_score, stack.enter_context(progress_bar("Scored", len(to_score))))
        ended: set[str] = set()

        def on_end(job: Job) -> None:
            bar.update(job.key not in ended)
            ended.add(job.key)
            if scoring:
                scoring.submit(job)

        for own_renderer, own_jobs in renderers:
            own_renderer.render(own_jobs, results, on_end)
        counts["scored"] = scoring.wait() if scoring else 0
    counts["rendered"] = sum(job.key in results.clips for job in to_render)
    return counts | Gaps.among([cell_for(job, results, study.metrics) for job in jobs])._asdict()


def _with_shard_count(run: Run) -> Run:
    """`--shard I` with no N keeps the split that the folder's study already has."""
    index, shards = run.shard
    if shards:
        return run
    if index > (shards := Results(run.output).shards):
        raise ValueError(f"--shard is {index}, but {run.output} has no split into so many parts; give I/N.")
    return replace(run, shard=(index, shards))


def _lacking_clips(jobs: Sequence[Job], results: Results, run: Run) -> list[Job]:
    if damaged := sum(job.key in results.damaged for job in jobs):
        say(f"{damaged:,} clips are damaged or were replaced, and {'are' if run.render else 'must be'} rendered again.")
    return [job for job in jobs if run.render and job.key not in results.clips]


def _count_prompts_with_no_event(study: Study, run: Run) -> int:
    prompts = study.prompts_within(run.limit)
    idle = [prompt for prompt in prompts if not prompt.plan.events]
    if idle and any(method.asks_for_tpd for method in study.methods):
        advice = f"as in {idle[0].plan.prompt[:80]!r}. Put | before each event."
        if len(idle) == len(prompts):
            raise ValueError(f"No prompt has an event, so TPD would do nothing, {advice}")
        say(f"{len(idle):,} of {len(prompts):,} prompts have no event, so TPD leaves their clips alone, {advice}")
    return len(idle)


def _renderers(source: StudyFile, run: Run, jobs: Sequence[Job]) -> Iterator[tuple[Renderer, Sequence[Job]]]:
    """Each with its jobs."""
    if on_servers := [job for job in jobs if not job.method.pipeline]:
        yield ComfyRenderer(run, source.places), on_servers
    if in_diffusers := [job for job in jobs if job.method.pipeline]:
        from .pipeline_renderer import PipelineRenderer  # slow to load

        yield PipelineRenderer(source.places), in_diffusers


def _check_renderers(
    renderers: Sequence[tuple[Renderer, Sequence[Job]]], jobs: Sequence[Job], results: Results
) -> None:
    versions = [clip.pack_version for job in jobs if (clip := results.clips.get(job.key))]
    versions += [version for renderer, own_jobs in renderers for version in renderer.check(own_jobs)]
    if warning := mixed_versions("clips", versions):
        say(f"{warning} The report says so. For clips of one version, give a new --output.")


@contextmanager
def _sole_use(run: Run) -> Iterator[None]:
    Results.make_folder(run.output)
    try:
        lock = FileLock(run.output / "records" / "shard-{}-of-{}.lock".format(*run.shard)).acquire(timeout=0)
    except Timeout:
        raise ValueError(f"Another `tpd run` is at work in {run.output}. To split a study, use --shard.") from None
    with lock:
        yield


@contextmanager
def _scoring(metrics: Metrics, results: Results, run: Run, is_rendering: bool) -> Iterator[Scoring]:
    from ..evaluation import Evaluator

    # While clips render, the GPU's memory and time are the renderer's.
    with Evaluator(metrics, "cpu" if is_rendering else None) as evaluator:
        scoring = Scoring(evaluator, results, run.jobs, run.rescore)
        try:
            yield scoring
        finally:
            scoring.close()
