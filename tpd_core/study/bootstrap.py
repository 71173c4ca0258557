"""Percentile bootstrap intervals for means."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

K = TypeVar("K")
RESAMPLES = 10_000
CONFIDENCE = 0.95
_DRAWS_AT_ONCE = 2_000_000


def mean_intervals(samples: Mapping[K, Sequence[float]]) -> dict[K, tuple[float, float]]:
    """For each sample of two or more values. An interval depends on its own sample only, and is repeatable."""
    by_size = defaultdict(list)
    for key, sample in samples.items():
        if len(sample) > 1:
            by_size[len(sample)].append(key)
    intervals: dict[K, tuple[float, float]] = {}
    for size, keys in by_size.items():
        columns, random = np.array([samples[key] for key in keys], float).T, np.random.default_rng(0)
        # A resample is a count for each value, so one product gives the means of all samples of this size.
        step, means = max(1, _DRAWS_AT_ONCE // size), []
        for start in range(0, RESAMPLES, step):
            draws = random.integers(size, size=(min(step, RESAMPLES - start), size))
            means.append(np.stack([np.bincount(draw, minlength=size) for draw in draws]) @ columns / size)
        ends = np.quantile(np.concatenate(means), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
        intervals |= {key: (low, high) for key, (low, high) in zip(keys, ends.T.tolist(), strict=True)}
    return intervals
