"""Lays out the report's plots. Places are percentages of a plot's width or height."""

from typing import NamedTuple

from ..evaluation.registry import METRICS, Metric
from .advice import Advice, Outcome
from .findings import Findings
from .headline import Verdict, verdict

MARGIN = 4


class Bar(NamedTuple):
    method: str
    text: str
    verdict: Verdict = "unclear"
    places: tuple[float, ...] = ()
    """Of the interval's start, the mean and the interval's end. Empty if no clips could be paired."""


class Plot(NamedTuple):
    metric: Metric
    zero: float
    bars: list[Bar]


def difference_plot(findings: Findings, metric: Metric) -> Plot:
    found = {name: difference for (name, key), difference in findings.differences.items() if key == metric.key}
    numbers = [0.0, *(number for difference in found.values() for number in difference[:3] if number is not None)]
    least, span = min(numbers), max(numbers) - min(numbers)

    def place(number: float) -> float:
        return round(MARGIN + (100 - 2 * MARGIN) * (number - least) / span, 2) if span else 50

    bars = []
    for name, difference in found.items():
        mean, low, high, *_ = difference
        if mean is None:
            bars.append(Bar(name, "none"))
        else:
            places = tuple(place(mean if number is None else number) for number in (low, mean, high))
            bars.append(Bar(name, f"{mean:+.{2 if span >= 0.1 else 4}f}", verdict(difference, metric), places))
    return Plot(metric, place(0), bars)


class StrengthPlot(NamedTuple):
    columns: dict[str, float]
    """The place of each strength's label."""
    curves: dict[Metric, list[tuple[float, float]]]
    advised: float | None


def strength_plot(advice: Advice) -> StrengthPlot:
    """The strengths are evenly spaced, whatever their values."""
    places = {strength: 100 * (n + 0.5) / len(advice.outcomes) for n, strength in enumerate(advice.outcomes)}
    curves = {
        METRICS[key]: [(places[strength], 100 * (1 - getattr(own, key))) for strength, own in advice.outcomes.items()]
        for key in Outcome._fields
    }
    columns = {f"{strength:g}" if strength else "off": place for strength, place in places.items()}
    return StrengthPlot(columns, curves, None if advice.strength is None else places[advice.strength])
