"""Keeps diffusers' caches out of the suppressed direction."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class Context(NamedTuple):
    """What a pipeline last told its transformer's `cache_context`."""

    name: str
    arguments: dict[str, Any]


def require_usable_cache(transformer: Any) -> None:
    config = getattr(transformer, "_cache_config", None)
    if type(config).__name__ == "FasterCacheConfig" and not getattr(config, "is_guidance_distilled", False):
        raise ValueError(
            "FasterCache takes every call for a [negative, prompt] pair, which TPD's third pass is not. "
            "Use another cache, such as FirstBlockCache."
        )


def has_cache(transformer: Any) -> bool:
    """Ask once for each run: this, `forget` and `resume_at` each walk through the whole model."""
    return any(getattr(hook, "_is_stateful", False) for _, hook in _hooks(transformer))


def forget(transformer: Any) -> None:
    """Empty the caches, so that the next prediction is computed."""
    from diffusers.hooks import HookRegistry

    HookRegistry.check_if_exists_or_initialize(transformer).reset_stateful_hooks()


def resume_at(transformer: Any, step: int) -> None:
    """MagCache counts calls to index a table of steps, and emptying it lost the count."""
    for name, hook in _hooks(transformer):
        if name == "mag_cache_leader_block_hook":
            hook.state_manager.get_state().step_index = step


def _hooks(transformer: Any) -> Iterator[tuple[str, Any]]:
    for module in transformer.modules():
        yield from getattr(getattr(module, "_diffusers_hook", None), "hooks", {}).items()
