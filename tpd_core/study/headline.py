"""What a report opens with: the finding, what is missing, and what made the results."""

from collections import Counter
from typing import Literal

from ..evaluation.registry import Metric
from .bootstrap import CONFIDENCE
from .coverage import mixed_versions, version_name
from .findings import Difference, Findings

FEWEST_PROMPTS = 5  # below this, a bootstrap's interval is far too narrow to trust
Verdict = Literal["better", "worse", "unclear"]


def verdict(difference: Difference, metric: Metric) -> Verdict:
    low, high = difference.low, difference.high
    if low is None or high is None or difference.prompts < FEWEST_PROMPTS or low <= 0 <= high:
        return "unclear"
    return "better" if (low > 0) != metric.lower_is_better else "worse"


def finding(findings: Findings) -> str:
    if not findings.compared_metrics:
        return _why_no_finding(findings)
    metric, baseline = findings.compared_metrics[0], findings.study.baseline
    found = {name: d for (name, key), d in findings.differences.items() if key == metric.key and d.pairs}
    verdicts = {name: verdict(difference, metric) for name, difference in found.items()}
    sign = -1 if metric.lower_is_better else 1
    best = max(found, key=lambda name: (verdicts[name] == "better", sign * (found[name].mean or 0)))
    mean, low, high, prompts, _ = found[best]
    if prompts < FEWEST_PROMPTS:
        count = f"{prompts} prompts are" if prompts > 1 else "One prompt is"
        return f"{count} too few to tell the methods apart. In {metric.title}, {best} is {mean:+.3g} from {baseline}."
    size = f"{mean:+.3g} ({CONFIDENCE:.0%} interval {low:+.3g} to {high:+.3g}, {prompts:,} prompts)"
    if verdicts[best] == "worse":
        return f"No method beats {baseline} in {metric.title}. The nearest, {best}, is worse: {size}."
    if verdicts[best] == "unclear":
        return f"No method is clearly better than {baseline} in {metric.title}. {best} differs by {size}."
    most = " most" * (list(verdicts.values()).count("better") > 1)
    harmed = [m.title for m in findings.compared_metrics if verdict(findings.differences[best, m.key], m) == "worse"]
    harm = f" It is worse in {' and '.join(harmed)}." if harmed else ""
    return f"{best} improves{most} on {baseline} in {metric.title}: {size}.{harm}"


def _why_no_finding(findings: Findings) -> str:
    if not findings.differences and findings.metrics:
        return f"There is no comparison, because that takes clips of {findings.study.baseline} and of another method."
    if findings.gaps.tpd_idle and findings.gaps.is_complete:
        return "There is no finding, because TPD was idle on every clip that could be compared."
    return "There is no finding yet, because no pair of clips has scores."


def warnings(findings: Findings) -> list[str]:
    gaps, cells = findings.gaps, findings.cells
    lines = []
    if not gaps.is_complete:
        cause = Counter(cell.problem for cell in cells if cell.problem).most_common(1)[0][0]
        lines.append(
            "Incomplete. The means may be over different prompts, so go by the differences. Running the study again "
            f"retries what is missing. Most often: {cause}"
        )
    if gaps.tpd_idle:
        cause = Counter(cell.why_idle for cell in cells if cell.why_idle).most_common(1)[0][0]
        lines.append(f"Clips on which TPD was idle count in the means, but not in the differences. Most often: {cause}")
    if gaps.blank:
        lines.append("Some clips are one flat colour, so their render may have failed. They are scored as they are.")
    lines.append(mixed_versions("clips", (cell.clip.pack_version for cell in cells if cell.clip)))
    lines.append(mixed_versions("scores", (score.pack_version for cell in cells for score in cell.scores)))
    return [line for line in lines if line]


def scope(findings: Findings) -> str:
    study = findings.study
    prompts = len({row[0].job.prompt.key for row in findings.rows})
    counts = {
        "Prompts": (prompts, len(study.distinct_prompts)),
        "Methods": (len(findings.by_method), len(study.methods)),
    }
    parts = (f"{name}: {n:,}{f' of {whole:,}' * (n < whole)}." for name, (n, whole) in counts.items())
    return f"{' '.join(parts)} Seeds: {len(study.seeds):,}. Clips: {len(findings.cells):,}. {findings.gaps.describe()}"


def makers(findings: Findings) -> list[str]:
    clips = Counter((cell.clip.machine, cell.clip.pack_version) for cell in findings.cells if cell.clip)
    lines = [
        f"Rendered on {machine}, with {version_name(version)}: {n:,} clips." for (machine, version), n in clips.items()
    ]
    scores = Counter((score.recipe, score.pack_version) for cell in findings.cells for score in cell.scores)
    labels = {record.recipe: record.labels for record in findings.recipes}
    for (recipe, version), count in scores.items():
        name, samples, *parts = recipe
        made_by = ", ".join(
            f"{label} {part}".strip() for label, part in zip(labels[recipe] or [""] * len(parts), parts, strict=False)
        )
        how = f"{name}{f' ({made_by})' * bool(parts)} on {samples} frames"
        lines.append(f"Scored by {how}, with {version_name(version)}: {count:,} clips.")
    return lines
