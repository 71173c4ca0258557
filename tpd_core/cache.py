"""A disk cache keyed on content. Each entry is one file, put in place whole."""

import hashlib
import json
import os
import tempfile
from logging import getLogger
from pathlib import Path
from typing import Any

from .endpoints import tpd_home

FORMAT_VERSION = 1


def _path(key: object) -> Path:
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    return tpd_home() / "cache" / f"v{FORMAT_VERSION}" / digest[:2] / f"{digest}.json"


def load(key: object) -> Any:
    """The stored value, or None. An entry that a power cut spoiled counts as absent."""
    try:
        return json.loads(_path(key).read_bytes())
    except (OSError, ValueError):
        return None


def store(key: object, value: object) -> None:
    path = _path(key)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, suffix=".part", delete=False) as draft:
            json.dump(value, draft)
        os.replace(draft.name, path)
    except OSError as error:
        # The answer is paid for, so a full or read-only disk must not lose it.
        getLogger("tpd").warning("TPD could not write its cache (%s). Set TPD_HOME to a writable folder.", error)
