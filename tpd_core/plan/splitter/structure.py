"""Splits a prompt at its beats. Within them, what holds for the whole clip stays in the scene."""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from .assembly import Split, assemble, connective_before
from .beats import Beat
from .grammar import is_participle
from .pieces import SCENE, Piece, cut, with_style_apart
from .style import CUT, is_about_framing, mentions_style

_BLANK_LINE = re.compile(r"\S[ \t\r]*\n[ \t\r]*\n")


def split_at_beats(text: str, beats: list[Beat]) -> Split | None:
    """None if all of them belong to the opening."""
    pieces, timed = cut(text, 0, beats[0].lead, at_connectives=False), list[Beat]()
    for beat, following in pairwise(beats):
        own = cut(text, beat.start, following.lead, at_connectives=False)
        if not own:
            continue
        own[0].lead, own[0].mark = beat.lead, ","
        only_lists = beat.number and not beat.time and all(piece.whole_clip for piece in own)  # "2. Style: noir"
        if not only_lists and (timed or not beat.is_opening):
            timed.append(beat)
            if pieces and not text[pieces[-1].end : beat.lead].strip(" ,"):  # "a lake where [40%] a ball rolls in"
                own[0].lead = min(beat.lead, connective_before(text, pieces[-1].end, pieces[-1].start))
                pieces[-1].end = len(text[: min(pieces[-1].end, own[0].lead)].rstrip())
            own = _give_to_event(text, own, len(timed), beat, is_last=following is beats[-1])
        pieces += own
    if not timed:
        return None
    onsets = tuple(beat.time for beat in timed)
    last = next((beat for beat in reversed(timed) if beat.time), timed[-1])
    seconds = last.until.amount if last.until and last.until.unit == "s" and last.until != last.time else None
    return replace(assemble(text, pieces, "timestamps" if any(onsets) else "marker"), onsets=onsets, seconds=seconds)


def _give_to_event(text: str, pieces: list[Piece], event: int, beat: Beat, is_last: bool) -> list[Piece]:
    closing = _BLANK_LINE.search(text, pieces[0].start) if is_last else None
    own = [piece for piece in pieces if not piece.whole_clip and not (closing and piece.start >= closing.end())]
    # A shot has a camera and a light of its own. Only tags at the very end speak of the whole clip.
    is_shot = beat.is_shot or CUT.search(text, pieces[0].start, pieces[0].end)
    if is_shot:
        tags = takewhile(lambda p: is_last and p.style and not (p.clause or is_about_framing(p.words)), own[:0:-1])
        own = own[: len(own) - len(list(tags))]
    else:
        own = [piece for piece in own if not piece.style and (piece is own[0] or not _is_tag(piece))]
    for piece in own or pieces[:1]:  # a mark is never overruled
        piece.owner = event
    if pieces[0].owner == SCENE:  # the label goes with the event, and the style that follows it does not
        label = Piece(pieces[0].lead, pieces[0].start, pieces[0].start, ",", owner=event)
        pieces = [label, replace(pieces[0], lead=pieces[0].start), *pieces[1:]]
    return pieces if is_shot else with_style_apart(text, pieces)


def _is_tag(piece: Piece) -> bool:
    return not piece.clause and not any(map(is_participle, piece.words)) and mentions_style(piece.words)
