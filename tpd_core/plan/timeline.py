"""A prompt as TPD Timeline shows it."""

from typing import NamedTuple

from .model import require_text
from .onsets import ClipLength, spread
from .splitter.beats import find_beats


class Timeline(NamedTuple):
    whole: str
    """Text for the whole clip, which stands before a mark at 0."""
    scene: str
    events: list[tuple[float, str]]
    """Each one's onset as a share of the clip, and its text."""


def read_timeline(prompt: str, clip: ClipLength) -> Timeline:
    """Each text is as it was typed, less its marks and labels."""
    require_text("prompt", prompt, may_be_empty=True)
    _, beats = find_beats(prompt)
    whole, *texts = (beat.before.strip() for beat in beats)
    opening = 1 if texts and beats[0].is_opening else 0
    onsets = spread([beat.time and clip.share(beat.time) for beat in beats[opening:-1]])
    whole, scene = (whole, texts[0]) if opening else ("", whole)
    return Timeline(whole, scene, list(zip(onsets, texts[opening:], strict=True)))
