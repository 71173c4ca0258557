"""What the benchmarks share: taking turns, the clock, peak memory, and the tests' helpers."""

import ctypes
import platform
import sys
import time
from collections.abc import Callable, Mapping
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any

import torch

TESTS = Path(__file__).parents[1] / "tests"
Task = Callable[[], object]
Rounds = list[dict[str, float]]

if platform.libc_ver()[0] == "glibc":
    # Keep freed memory, as torch does on a GPU. Page faults otherwise move a ratio by a tenth from run to run.
    M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)


def test_helper(name: str) -> Any:
    sys.path += [str(folder) for folder in (TESTS, TESTS / "comfy", TESTS / "comfy" / "inside")]
    return import_module(name)


def seconds(task: Task) -> float:
    start = time.perf_counter()
    task()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def in_turn(tasks: Mapping[str, Task], rounds: int) -> Rounds:
    """After one task to warm up. Every other round runs backwards, so that drift favours none."""
    next(iter(tasks.values()))()
    return [{name: seconds(tasks[name]) for name in list(tasks)[:: -1 if n % 2 else 1]} for n in range(rounds)]


def ratio(rounds: Rounds, name: str, baseline: str) -> float:
    return median(times[name] / times[baseline] for times in rounds)


def medians(rounds: Rounds) -> dict[str, float]:
    return {name: median(times[name] for times in rounds) for name in rounds[0]}


def peak_bytes(task: Task, model: torch.nn.Module) -> float:
    """Of live tensors, with the model's weights."""
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
        task()
        return torch.cuda.max_memory_allocated()
    with torch.profiler.profile(profile_memory=True) as profile:
        task()
    events = profile.profiler.kineto_results.events()
    changes = sorted((event.start_ns(), event.nbytes()) for event in events if event.name() == "[memory]")
    return float(max(accumulate(size for _, size in changes)) + sum(weight.nbytes for weight in model.parameters()))
