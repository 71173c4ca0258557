"""Lays out the plots of each method's difference from the baseline. Places are percentages of a plot's width."""

from typing import NamedTuple

from ..evaluation.registry import Metric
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
