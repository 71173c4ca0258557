"""One run of a study: choose the jobs, check what they need, render and score."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from ..checks import require_choice
from ..evaluation.metrics import Metrics
from .model import Job, Study
from .options import Run
from .preflight import check_judge, check_servers
from .progress import progress_bar, say
from .reading import StudyFile
from .rendering import render
from .results import Results
from .scoring import Scorer
from .server import Server, ServerDown
from .workflow import models


def choose_jobs(study: Study, run: Run) -> list[Job]:
    """Grouped by model. Within a model the methods take turns, so that an unfinished run has pairs to compare."""
    for name in run.only:
        require_choice("--only", name, [method.name for method in study.methods])
    count = len(study.prompts)
    limit = min(run.limit or count, count)
    chosen = {study.prompts[i * count // limit].id for i in range(limit)}
    index, shards = run.shard
    # A shard takes whole rows, so that the clips that are compared come from one GPU.
    rows = [row for row in study.rows if row[0].prompt.id in chosen][index - 1 :: shards]
    model_of = {method.name: models(method.graph) for method in study.methods}
    order = list(model_of.values())
    jobs = [job for row in rows for job in row if not run.only or job.method.name in run.only]
    return sorted(jobs, key=lambda job: order.index(model_of[job.method.name]))


def run_study(source: StudyFile, run: Run) -> dict[str, int]:
    """Counts of what there was to do and, unless this is a dry run, of what was done and what failed."""
    jobs = choose_jobs(source.study, run)
    with ExitStack() as stack:
        if not run.dry_run:
            stack.enter_context(_sole_use(run))
        results = Results(run.output)
        to_render = [job for job in jobs if run.render and job.key not in results.clips]
        servers = _connect(run.servers) if to_render else []
        check_servers(servers, to_render, source.places)
        scorer = stack.enter_context(_scorer(source.metrics, results, run, bool(to_render))) if run.score else None
        in_reach = [job for job in jobs if run.render or job.key in results.clips]
        to_score = [job for job in in_reach if scorer and scorer.needed(job)]
        counts = {"clips": len(jobs), "to_render": len(to_render), "to_score": len(to_score)}
        counts["judge_calls"] = _check_judge(scorer, to_score) if scorer else 0
        plain = "{clips:,} clips: {to_render:,} to render, {to_score:,} to score, with {judge_calls:,} judge calls."
        say(plain.format(**counts))
        if run.dry_run:
            return counts
        results.write_study(source.study)
        rendering = stack.enter_context(progress_bar("Rendered", len(to_render)))
        if scorer:
            scorer.start(to_score, stack.enter_context(progress_bar("Scored", len(to_score))))
        ended: set[str] = set()

        def on_end(job: Job) -> None:
            rendering.update(job.key not in ended)
            ended.add(job.key)
            if scorer:
                scorer.submit(job)

        if to_render:
            render(to_render, servers, results, run.patience, on_end)
        rendered = sum(job.key in results.clips for job in to_render)
        scored, not_scored = scorer.wait() if scorer else (0, 0)
    done = {"rendered": rendered, "not_rendered": len(to_render) - rendered, "scored": scored, "not_scored": not_scored}
    return counts | done


@contextmanager
def _sole_use(run: Run) -> Iterator[None]:
    Results.make_folder(run.output)
    try:
        lock = FileLock(run.output / "records" / "shard-{}-of-{}.lock".format(*run.shard)).acquire(timeout=0)
    except Timeout:
        raise ValueError(f"Another `tpd run` is at work in {run.output}. To split a study, use --shard.") from None
    with lock:
        yield


def _connect(urls: Sequence[str]) -> list[Server]:
    """A server that is down is left out, so that the same command finishes a study after one has died."""
    servers, problems = [], []
    for server in {server.name: server for server in map(Server, urls)}.values():
        try:
            server.connect()
            servers.append(server)
        except ServerDown as error:
            problems.append(str(error))
    if not servers:
        raise ValueError(f"{'; '.join(problems)}. Start ComfyUI, or give its address with --server.")
    for problem in problems:
        say(f"{problem}, so the other servers do its share.")
    return servers


@contextmanager
def _scorer(metrics: Metrics, results: Results, run: Run, is_rendering: bool) -> Iterator[Scorer]:
    from ..evaluation import Evaluator

    # While clips render, the GPU's memory and time are the server's.
    with Evaluator(metrics, "cpu" if is_rendering else None) as evaluator:
        scorer = Scorer(evaluator, results, run.jobs, run.rescore)
        try:
            yield scorer
        finally:
            scorer.close()


def _check_judge(scorer: Scorer, jobs: Sequence[Job]) -> int:
    from ..evaluation.judge import judge_calls

    plans = [job.prompt.plan for job in jobs if "judge" in scorer.needed(job) and judge_calls(job.prompt.plan)]
    if plans:
        check_judge(scorer.evaluator, plans[0])
    return sum(map(judge_calls, plans))
