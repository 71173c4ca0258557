"""What a run shows on stderr."""

import sys
from typing import Any

from tqdm import tqdm


def say(text: str) -> None:
    tqdm.write(text, sys.stderr)


def progress_bar(label: str, total: int) -> Any:
    """With the time left. A log file gets a line a minute."""
    interval = 0.5 if sys.stderr.isatty() else 60
    return tqdm(desc=label, total=total, unit="clip", smoothing=0, mininterval=interval, miniters=1, disable=not total)
