"""Wraps a method of one object for the length of a `with` block."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any


@contextmanager
def wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Send one object's method through `wrapper(original, ...)`. Pipelines inspect the signature, so it is kept."""
    own_attributes = vars(owner)
    was_own, original = name in own_attributes, getattr(owner, name)
    own_attributes[name] = wraps(original)(partial(wrapper, original))
    try:
        yield
    finally:
        if was_own:
            own_attributes[name] = original
        else:
            del own_attributes[name]
