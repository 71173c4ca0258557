"""Prompts that say where they split: by timestamps, other onsets, numbered lines or the | marker."""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from ..onsets import Time, read_time
from .grammar import is_participle
from .pieces import SCENE, Split, assemble, cut
from .prose import split_prose
from .style import BRACKETS, mentions_style

_TIME = r"(?:\d{1,2}:)?\d{1,4}(?:\.\d{1,3})?"
_UNIT = r" ?(?:seconds?|secs?|s|秒)"
_RANGE = rf"(?P<start>{_TIME})(?:{_UNIT})?(?: ?(?:-|–|—|~|to) ?(?P<end>{_TIME})(?:{_UNIT})?)?"
_STAMP = re.compile(
    rf"(?:(?P<open>[\[(]) ?|(?<![\w:.-])){_RANGE}(?(open) ?[\])] ?[:–-]?|(?: ?[:：]|(?= )))", re.IGNORECASE
)
_BRACKETED = re.compile(r"\[(?P<start>[^][–~-]{1,24})(?:[–~-](?P<end>[^][]{1,24}))?\] ?[:–-]?")
_MIGHT_BE_TIME = re.compile(r"\d ?[sS秒:\]]")
_LINE_START = re.compile(r"(?:^|[\n.;。])[ \t*•-]*(?:at )?$", re.IGNORECASE)
_NUMBER = re.compile(
    r"(?<!\S)(?:(?:step|scene|shot|part) (\d{1,3})(?:[:.)]|(?= [(\[]))|\(?(\d{1,3})[.)](?!\d))", re.IGNORECASE
)
_BAR = re.compile(rf"\{{[^{{}}]*\}}|<[^<>]*>|\[[^][]*\]|(?P<brackets>{BRACKETS})|(?P<bar>[|｜])")
_NEEDS_NO_COMMA = re.compile(r"[,.;:!?，。]|(?:where|when|until|before|and|that|which|as|while)\b", re.IGNORECASE)


def split_marked(prompt: str) -> Split | None:
    """Where a prompt has several kinds of mark, the one that says most splits it, and the others are dropped."""
    numbers = _line_numbers(prompt)
    for find, split_at in ((_onset_marks, _split_placed), (_timestamps, _split_timed)):
        timed, marks = prompt, find(prompt)
        if marks and numbers:
            timed = " ".join(_parts(prompt, numbers))
            marks = find(timed)
        if marks:
            return split_at(timed, marks)
    if numbers:
        preamble, *lines = map(_without_bars, _parts(prompt, numbers))
        return _split_parts([_join([preamble, lines[0]])[0], *lines[1:]], "marker")
    bars = _bars(prompt)
    return _split_parts(_parts(prompt, bars), "marker") if bars else None


def _bars(text: str) -> list[re.Match[str]]:
    found = list(_BAR.finditer(text)) if "|" in text or "｜" in text else []
    if any("|" in re.sub(r"\{[^{}]*\}", "", match["brackets"] or "") for match in found):
        raise ValueError("The prompt has a | inside brackets, which would break their weight; move it outside them.")
    return [match for match in found if match["bar"]]


def _without_bars(text: str) -> str:
    return _join(_parts(text, _bars(text)))[0]


def _onset_marks(prompt: str) -> list[re.Match[str]]:
    """Bracketed times, if any is a share or a frame: [40%], [0.4], [frame 24]. [2] and [1/4] are more likely counts."""
    times = {mark: _onset(mark) for mark in _BRACKETED.finditer(prompt)}
    marks = {mark: time for mark, time in times.items() if time}
    return list(marks) if any(time.unit != "s" for time in marks.values()) else []


def _onset(mark: re.Match[str]) -> Time | None:
    """A range may name its unit once, as in [40-60%]."""
    unit = re.sub(r"^[\d\s.]*", "", mark["end"] or "") if re.fullmatch(r"[\d\s.]*", mark["start"]) else ""
    time = read_time(mark["start"].strip() + unit)
    if not time or (mark["end"] and not read_time(mark["end"])):
        return None
    is_plain_share = "%" in mark[0] or (not mark["end"] and "." in mark["start"] and time.amount <= 1)
    return time if time.unit != "share" or is_plain_share else None


def _split_placed(prompt: str, marks: list[re.Match[str]]) -> Split:
    if not prompt[marks[-1].end() :].strip(" \n.,;。"):
        raise ValueError(f"Nothing follows {marks[-1][0].strip()!r} in the prompt; put each onset before its event.")
    return _split_from(prompt, marks, [time for mark in marks if (time := _onset(mark))])


def _timestamps(prompt: str) -> list[re.Match[str]]:
    """Times in brackets or at the start of a line, but not "80s style", "16:9" or "(2)"."""
    stamps = []
    for match in _STAMP.finditer(prompt) if _MIGHT_BE_TIME.search(prompt) else ():
        is_time = re.search(r"[s秒]|\d:\d\d", match[0], re.IGNORECASE) or (match["open"] == "[" and match["end"])
        is_label = match["open"] or (
            (match["end"] or match[0][-1] in ":：" or ":" in match["start"])
            and _LINE_START.search(prompt[max(0, match.start() - 12) : match.start()])
        )
        if is_time and is_label:
            stamps.append(match)
    if stamps and (
        _seconds(stamps[0]["start"]) == 0 or (stamps[0]["open"] == "[" and _seconds(stamps[0]["start"]) < 20)
    ):
        return stamps
    return []


def _seconds(time: str) -> float:
    minutes, _, seconds = time.rpartition(":")
    return 60 * float(minutes or 0) + float(seconds)


def _split_timed(prompt: str, stamps: list[re.Match[str]]) -> Split:
    starts = [_seconds(stamp["start"]) for stamp in stamps]
    ends = [_seconds(stamp["end"] or stamp["start"]) for stamp in stamps]
    for stamp, earlier, start, end in zip(stamps, [0.0, *starts], starts, ends, strict=False):
        if start < earlier or end < start:
            raise ValueError(f"The timestamp {stamp[0].strip()!r} goes back in time; put the times in order.")
    found = _split_from(prompt, stamps, [Time(start, "s") for start in starts])
    return replace(found, seconds=max(ends)) if max(ends) > starts[-1] else found


def _split_from(prompt: str, marks: list[re.Match[str]], starts: list[Time]) -> Split:
    """What comes before the first mark, or is marked with 0, is the scene."""
    preamble, *lines = map(_without_bars, _parts(prompt, marks))
    opening = len(list(takewhile(lambda start: start.amount == 0, starts))) or int(not preamble)
    scene = _join([preamble, *lines[:opening]])[0]
    if opening == len(lines):
        return split_prose(scene)
    return _split_parts([scene, *lines[opening:]], "timestamps", starts[opening:])


def _line_numbers(prompt: str) -> list[re.Match[str]]:
    numbers: list[re.Match[str]] = []
    for match in _NUMBER.finditer(prompt) if "2" in prompt else ():
        before = prompt[max(0, match.start() - 12) : match.start()]
        opens_list = _LINE_START.search(before) or before.rstrip().endswith(":")
        if int(match[1] or match[2]) == len(numbers) + 1 and (numbers or opens_list):
            numbers.append(match)
    return numbers if len(numbers) > 1 else []


def _parts(prompt: str, marks: list[re.Match[str]]) -> list[str]:
    edges = [0, *(edge for mark in marks for edge in mark.span()), len(prompt)]
    return [prompt[start:end].strip(" \t\r\n*•-|｜") for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _join(parts: list[str]) -> tuple[str, list[int]]:
    """The parts as one text, and where each starts in it."""
    text, starts = "", []
    for part in parts:
        if text and part:
            is_joined = text[-1] in ",.;:!?，。！？" or _NEEDS_NO_COMMA.match(part)
            is_chinese = "\u3000" <= text[-1] <= "\u9fff" or text[-1] in "，！？"
            stop = "，" if is_chinese else "." if part[0].isupper() else ","
            text += ("" if is_joined else stop) + ("" if is_chinese or part[0] in ",.;" else " ")
        starts.append(len(text))
        text += part
    return text, starts


def _split_parts(parts: list[str], source: str, onsets: list[Time] | None = None) -> Split:
    """The first part is the scene. Each other is an event, less its style, unless it is only style tags."""
    prompt, starts = _join(parts)
    pieces = []
    for number, (start, end) in enumerate(pairwise([*starts, len(prompt)])):
        own = cut(prompt[start:end], at_connectives=False)
        for place, piece in enumerate(own):
            is_tag = place and not piece.clause and not is_participle(piece.words[0]) and mentions_style(piece.words)
            piece.owner = SCENE if piece.style or is_tag else number
        if all(piece.owner == SCENE for piece in own) and (meant := next((p for p in own if p.clause), None)):
            meant.owner, meant.style = number, False
        pieces += [
            replace(
                piece,
                lead=piece.lead + start,
                start=piece.start + start,
                end=piece.end + start,
                mark=piece.mark if place else ",",
            )
            for place, piece in enumerate(own)
        ]
    early, events = assemble(prompt, pieces)
    if not (early and pieces[0].start < starts[1]):
        raise ValueError("The prompt has nothing before its first marker; describe the opening scene there.")
    if not events:
        return split_prose(prompt)
    return Split(
        prompt, early, tuple(events.values()), source, tuple(onsets[n - 1] for n in events) if onsets else None
    )
