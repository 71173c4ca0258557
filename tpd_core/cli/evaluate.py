"""`tpd evaluate`."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ..evaluation.metrics import Metrics
from ..evaluation.registry import METRICS, SCORERS
from ..evaluation.scores import Scores, summarise
from ..llm import LLMError
from ..plan.decompose import Request, decompose
from ..plan.model import Plan
from .decompose import plans_in_file
from .options import AddCommand, Outcome, add_column_option, add_plan_options, options_for, positive_number


def add_metric_options(parser: argparse.ArgumentParser) -> None:
    """Each is None unless it is given, and is named as the field of `Metrics`."""
    group = parser.add_argument_group("metrics")
    group.add_argument(
        "--metrics",
        type=lambda text: tuple(text.lower().replace(",", " ").split()),
        metavar="LIST",
        help=f"any of {','.join(SCORERS)} (default: {','.join(Metrics.metrics)})",
    )
    group.add_argument("--clip-model", metavar="M", help=f"a hub name or a folder (default: {Metrics.clip_model})")
    group.add_argument("--blip-model", metavar="M", help=f"the same (default: {Metrics.blip_model})")
    group.add_argument("--judge", metavar="ENDPOINT", help=f"a name in endpoints.ini (default: {Metrics.judge})")
    group.add_argument("--judge-model", metavar="M", help="default: the endpoint's own; gpt-4o for openai")
    group.add_argument("--samples", type=int, metavar="T", help=f"frames to score (default: {Metrics.samples})")


def add_to(command: AddCommand) -> None:
    parser = command("evaluate", "score saved clips with the paper's metrics", _evaluate)
    parser.add_argument("videos", nargs="+", type=Path, metavar="VIDEO", help="a video, or a folder of frames")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--prompt", metavar="P", help="what every clip was meant to show")
    source.add_argument("--file", type=Path, metavar="F", help="prompts or plans: one for all clips, or one for each")
    parser.add_argument("--jobs", type=positive_number, default=4, metavar="N", help="clips at a time (default: 4)")
    add_column_option(parser)
    add_metric_options(parser)
    add_plan_options(parser)


def _plans(args: argparse.Namespace) -> list[Plan]:
    if args.file is None:
        return [decompose(**options_for(Request, args), llm=args.llm, llm_model=args.llm_model)] * len(args.videos)
    plans = [plan for _, plan in plans_in_file(args, None)]
    if len(plans) not in (1, len(args.videos)):
        raise ValueError(f"{args.file} has {len(plans)} prompts for {len(args.videos)} clips; give one, or one each.")
    return plans * (len(args.videos) // len(plans))


def _evaluate(args: argparse.Namespace) -> Outcome:
    metrics = Metrics(**options_for(Metrics, args))
    if not metrics.metrics:
        raise ValueError(f"--metrics is empty; choose from {', '.join(SCORERS)}.")
    if (args.judge or args.judge_model) and "judge" not in metrics.metrics:
        raise ValueError("A judge is named but not asked. Add it to the metrics, as in --metrics clip,blip,judge.")
    if missing := [path for path in args.videos if not path.exists()]:
        raise ValueError(f"{missing[0]}: there is no such file or folder.")
    plans = _plans(args)
    from tqdm import tqdm

    from ..evaluation import Evaluator, read_frames

    def score(path: Path, plan: Plan) -> Scores | Exception:
        try:
            return evaluator.score(read_frames(path, metrics.samples), plan)
        except (ValueError, LLMError) as error:  # the other clips' scores may be paid for
            tqdm.write(f"tpd: {error}", sys.stderr)
            return error

    # Libraries print notices. The evaluator closes first, so that Ctrl-C does not wait for a judge.
    with redirect_stdout(sys.stderr), ThreadPoolExecutor(args.jobs) as pool, Evaluator(metrics) as evaluator:
        results = list(tqdm(pool.map(score, args.videos, plans), total=len(plans), unit="clip", disable=None))
    records: list[dict[str, Any]] = []
    texts = []
    for path, result in zip(args.videos, results, strict=True):
        if isinstance(result, Scores):
            records.append({"file": str(path), **result.to_dict()})
            texts.append(f"{path}\n{result.describe()}")
        else:
            records.append({"file": str(path), "error": str(result)})
            texts.append(f"{path}\nNot scored: {result}")
    failed = sum("error" in record for record in records)
    if len(records) > 1:
        texts.append(_means(records, failed))
    return Outcome(records, "\n\n".join(texts), int(failed > 0))


def _means(records: list[dict[str, Any]], failed: int) -> str:
    lines = [f"Means of {len(records)} clips" + (f", less {failed} that failed" if failed else "")]
    for name, title, *_ in METRICS.values():
        if values := [record[name] for record in records if name in record]:
            lines.append(f"{title}: {summarise(values).describe()}")
    return "\n".join(lines)
