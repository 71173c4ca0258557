"""Copies a study's clips under the names that a benchmark's own scorer reads."""

import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from ..checks import errors_at, require_choice
from .model import Job, Prompt, Study
from .results import Results, read_manifest

PATTERNS = {"storyeval": "{words}.mp4", "tc-bench": "{id:05}-{sample:05}.mp4", "t2v-compbench": "{number:04}.mp4"}
MOST_LETTERS = 198  # of {words}, as in StoryEval


def export(folder: Path, names: str, target: Path, only: Collection[str] = ()) -> dict[Path, Job]:
    """Fill the new folder `target` from the study in `folder`, and give each file's job.

    `names` is a key of PATTERNS, or a pattern like theirs. `only` names the methods to export, by default all.
    """
    study, results = read_manifest(folder), Results(folder)
    for name in only:
        require_choice("--only", name, [method.name for method in study.methods])
    files: dict[Path, Job] = {}
    taken: dict[str, Job] = {}
    for path, job in _named_jobs(study, PATTERNS.get(names.lower(), names), only):
        if (twin := taken.setdefault(str(path).casefold(), job)).key != job.key:
            raise ValueError(f"{twin.describe()} and {job.describe()} would both be {path}; add {{number}} to --names.")
        files[target / path] = job
    # Some scorers pair clips with prompts by their order, so one gap would shift all the rest.
    if missing := [job for job in files.values() if job.key not in results.clips]:
        raise ValueError(
            f"{len(missing):,} of {len(files):,} clips are not rendered, such as {missing[0].describe()}. "
            "Finish the study first, or choose finished methods with --only."
        )
    if target.exists() and any(target.iterdir()):
        raise ValueError(f"{target} is not empty. Remove it, or choose a new folder with --to.")
    sources = {path: _source(results, job, path.suffix) for path, job in files.items()}
    for path, source in sources.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, path)
    return files


def _source(results: Results, job: Job, suffix: str) -> Path:
    with errors_at(job.describe()):
        if (source := results.verified_file(job)).suffix != suffix:
            raise ValueError(f"its clip is a {source.suffix} file, but the names ask for {suffix or 'no extension'}.")
    return source


def _named_jobs(study: Study, pattern: str, only: Collection[str]) -> Iterator[tuple[Path, Job]]:
    """A folder for each method, and within it one for each seed if the names do not tell seeds apart."""
    if "{" not in pattern:
        raise ValueError(f"--names is {pattern!r}; give {', '.join(PATTERNS)}, or a pattern such as {{id}}.mp4.")
    has_seed_folders = len(study.seeds) > 1 and not re.search(r"{(seed|sample)\b", pattern)
    for method in (method for method in study.methods if not only or method.name in only):
        for sample, seed in enumerate(study.seeds):
            folder = Path(_safe(method.name), f"seed-{seed}" * has_seed_folders)
            for number, prompt in enumerate(study.prompts, 1):
                name = _file_name(pattern, prompt, number=number, sample=sample, seed=seed)
                yield folder / name, Job.of(method, prompt, seed)


def _file_name(pattern: str, prompt: Prompt, **numbers: int) -> str:
    label = _safe(re.sub(r"(?i)\.mp4$", "", prompt.id))
    if not label.isdecimal() and "{id:0" in pattern:
        raise ValueError(f"These names need a number as each prompt's id, and one is {prompt.id!r}.")
    words = "_".join(re.sub(r"[^\w\s]", "", prompt.plan.prompt).split())[:MOST_LETTERS]
    try:
        name = pattern.format(id=int(label) if "{id:0" in pattern else label, words=words, **numbers)
    except (LookupError, ValueError, AttributeError):
        raise ValueError(
            f"--names is {pattern!r}; it may hold {{id}}, {{words}}, {{{'}, {'.join(numbers)}}}."
        ) from None
    if name != Path(name).name or len(name.encode()) > 255:
        raise ValueError(f"{prompt.id} would be {name[:80]!r}, which is too long or holds a folder; change --names.")
    return name


def _safe(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip(".-")[:MOST_LETTERS] or "unnamed"
