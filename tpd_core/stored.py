"""What the stored formats share."""

import hashlib
import json
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


def digest(value: object) -> str:
    """A short name for a JSON value, the same on every machine."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def validated(kind: type[T], stored: object, what: str) -> T:
    """`kind` is a dataclass, and `what` names the record in an error."""
    from pydantic import ValidationError  # slow to load, and most commands read no record

    try:
        value: T = _adapter(kind).validate_python(stored)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "value_error":
            raise ValueError(str(first["ctx"]["error"])) from None
        raise ValueError(f"{what} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    return value


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
