"""Keeps cache nodes out of the steps whose predictions must be computed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from comfy.patcher_extension import WrappersMP

Wrappers = dict[str, dict[str, list[Callable[..., Any]]]]


class CacheGate:
    """While `closed`, EasyCache, LazyCache and TeaCache skip nothing. `wrappers` must be one run's own copy."""

    def __init__(self, wrappers: Wrappers) -> None:
        self.closed = False
        for kind in (WrappersMP.PREDICT_NOISE, WrappersMP.CALC_COND_BATCH, WrappersMP.DIFFUSION_MODEL):
            by_key = wrappers.get(kind, {})
            for key in by_key.keys() & {"easycache", "lazycache"}:
                by_key[key] = [partial(self._unless_closed, wrapper) for wrapper in by_key[key]]
        wrappers.setdefault(WrappersMP.APPLY_MODEL, {})["tpd"] = [self._switch_off_teacache]

    def _unless_closed(self, wrapper: Callable[..., Any], executor: Any, *args: Any, **kwargs: Any) -> Any:
        return executor(*args, **kwargs) if self.closed else wrapper(executor, *args, **kwargs)

    def _switch_off_teacache(self, executor: Any, *args: Any, **kwargs: Any) -> Any:
        for options in (*args, kwargs.get("transformer_options")):
            if self.closed and isinstance(options, dict) and "enable_teacache" in options:
                options["enable_teacache"] = False
        return executor(*args, **kwargs)
