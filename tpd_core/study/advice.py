"""Which strength a sweep's results recommend."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from .bootstrap import mean_intervals
from .coverage import Cell
from .findings import Findings
from .headline import FEWEST_PROMPTS

LEAST_GAIN = 0.1
# Scores miss some damage, and it grows with strength. So the advice is the weakest with this much of the best gain.
ENOUGH_OF_THE_GAIN = 0.8
HARMED = 0.1


class Outcome(NamedTuple):
    """Each is from 0 to 1."""

    event_came: float
    picture_kept: float
    clean_event: float


class Advice(NamedTuple):
    strength: float | None
    """None if none helps, or if too few clips have scores."""
    text: str
    scored_by: str
    outcomes: Mapping[float, Outcome]
    """The means by strength, in rising order. 0 is plain sampling."""


Reader = Callable[[Mapping[str, float | None]], Outcome | None]
ByPrompt = dict[float, list[Outcome]]
"""By strength, the mean outcome of each prompt."""


def advise(findings: Findings) -> Advice:
    by_signs, by_judge = _paired(findings, _from_signs), _paired(findings, _from_judge)
    use_judge = len(by_judge[0]) >= max(1, min(FEWEST_PROMPTS, len(by_signs[0])), len(by_signs[0]) / 2)
    found, scored_by = (by_judge, "the judge") if use_judge else (by_signs, "keyless signs")
    outcomes = {strength: _mean(own) for strength, own in found.items() if own}
    if len(found[0]) < FEWEST_PROMPTS or len(found) < 2:
        problem = f"That takes {FEWEST_PROMPTS} prompts that were guided and scored at every strength"
        return Advice(None, f"There is no advice yet. {problem}, and there are {len(found[0])}.", scored_by, outcomes)
    strength = _weakest_that_helps(found)
    text = _why_none_helps(outcomes) if strength is None else _recommendation(strength, outcomes)
    return Advice(strength, text, scored_by, outcomes)


def _from_signs(values: Mapping[str, float | None]) -> Outcome | None:
    came, kept = values.get("event_came"), values.get("picture_kept")
    return None if came is None or kept is None else Outcome(came, kept, came * kept)


def _from_judge(values: Mapping[str, float | None]) -> Outcome | None:
    tcs, eps = values.get("tcs"), values.get("eps")
    if tcs is None or eps is None:
        return None
    return _from_signs({"event_came": (tcs - 1) / 4, "picture_kept": (eps - 1) / 4})


def _mean(outcomes: Sequence[Outcome]) -> Outcome:
    return Outcome(*map(fmean, zip(*outcomes, strict=True)))


def _paired(findings: Findings, read: Reader) -> ByPrompt:
    """Only rows with a score at every strength count, so that all means are over the same prompts and seeds."""

    def outcome(cell: Cell) -> Outcome | None:
        return None if cell.why_idle else read(cell.values)

    strengths = sorted({0.0, *(method.strength for method in findings.study.methods)})
    seen: dict[float, dict[str, list[Outcome]]] = {strength: defaultdict(list) for strength in strengths}
    for row in findings.rows:
        scored = {cell.job.method.strength: found for cell in row if (found := outcome(cell))}
        if len(scored) == len(strengths):
            for strength, found in scored.items():
                seen[strength][row[0].job.prompt.key].append(found)
    return {strength: list(map(_mean, by_prompt.values())) for strength, by_prompt in seen.items()}


def _weakest_that_helps(found: ByPrompt) -> float | None:
    """At the best strength, the clips must gain enough, and their extra events must be more than chance."""
    plain = found[0]
    gains = {strength: _mean(own).clean_event - _mean(plain).clean_event for strength, own in found.items() if strength}
    best = max(gains, key=gains.__getitem__)
    extra_events = [own.event_came - without.event_came for own, without in zip(found[best], plain, strict=True)]
    fewest, _ = mean_intervals({best: extra_events})[best]
    if gains[best] < LEAST_GAIN or fewest <= 0:
        return None
    return min(strength for strength, gain in gains.items() if gain >= ENOUGH_OF_THE_GAIN * gains[best])


def _recommendation(strength: float, outcomes: Mapping[float, Outcome]) -> str:
    plain, chosen, tried = outcomes[0], outcomes[strength], list(outcomes)[1:]
    text = (
        f"Use strength {strength:g}. Against plain sampling, the event's score goes from {plain.event_came:.2f} to "
        f"{chosen.event_came:.2f}, and the picture's from {plain.picture_kept:.2f} to {chosen.picture_kept:.2f}."
    )
    if strength == tried[0]:
        return f"{text} It is the weakest that was tried, so try {strength / 4:g} and {strength / 2:g} too."
    if strength == tried[-1]:
        return f"{text} It is the strongest that was tried, so try {strength * 2:g} and {strength * 4:g} too."
    return text


def _why_none_helps(outcomes: Mapping[float, Outcome]) -> str:
    plain, weakest, strongest = outcomes[0], list(outcomes)[1], list(outcomes)[-1]
    if plain.event_came > 1 - 2 * LEAST_GAIN:
        reason = "The model already shows these events unaided. Try prompts on which it fails."
    elif outcomes[weakest].picture_kept < plain.picture_kept - HARMED:
        reason = f"Even {weakest:g} harms the picture. Try weaker ones."
    elif outcomes[strongest].picture_kept < plain.picture_kept - HARMED:
        reason = "The picture suffers before the events clearly come more often."
    else:
        reason = f"Even {strongest:g} does not clearly bring more events. Try stronger ones, or more prompts."
    return f"No strength from {weakest:g} to {strongest:g} helps. {reason}"
