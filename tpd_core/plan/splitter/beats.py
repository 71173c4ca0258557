"""Finds a prompt's beats in time: our own marks, timestamps and numbered shots. They work in any language."""

import re
from dataclasses import dataclass

from ..onsets import Time, read_time
from .pieces import QUOTED
from .style import BRACKETS, SECTION

_NUMBER = r"(?:\d{1,2}:)?\d{1,4}(?:\.\d{1,3})?"
_SECONDS = r" ?(?:seconds?|secs?|s|秒)"
_TO = r" ?(?:-|–|—|~|to|到|至) ?"
_RANGE = rf"{_NUMBER}(?:{_SECONDS})?(?:{_TO}{_NUMBER}(?:{_SECONDS})?)?"
_AFTER_STOP = r"(?<![^\n.!?:;。；！？\"”])(?<!\d[.:](?=\d))[ \t*•#-]*"
_ANCHOR = re.compile(
    rf"{QUOTED}|\{{[^{{}}]*\}}|<[^<>]*>|(?P<bar>[|｜])"
    rf"|{_AFTER_STOP}(?:\[(?:shot|cut|scene) ?(?P<shot>\d{{1,3}})\]:?|\(?(?P<line>\d{{1,3}})[.)](?!\d))"
    r"|(?<![a-z])(?:shot|cut|scene|step|part|镜头|分镜) ?(?P<named>\d{1,3})"
    r"(?:\**[:：]\**|[.)](?= )|(?= ?[(\[（\r\n]| [–—-] ))"
    r"|[\[【](?P<square>[^][【】]{1,40})[\]】](?: ?[:：–-](?!\d))?"
    rf"|[(（](?:at )?(?P<round>{_RANGE})(?:[)）](?: ?[:：–-](?!\d))?|[:,：](?!\d))"
    rf"|(?<![^\n.,;。，；])(?<!\d[.,])[ \t*•-]*(?:from |第)?(?P<bare>{_RANGE})"
    r"(?:\** ?[:：](?!\d)\**|(?<=[s秒\d])(?=[ ,，]))"
    r"|(?<= )\(?(?P<inline>\d{1,3})[.)](?= )",
    re.IGNORECASE,
)
_HAS_ANCHOR = re.compile(r"[|｜\[【]|\d[.:：()（）s秒*\s]")
_TIME_AFTER_LABEL = re.compile(rf"\s*(?:at|from) (?P<time>{_RANGE})[,:]", re.IGNORECASE)
_RELAY_RANGE = re.compile(r"\[(\d+(?:\.\d+)?) ?- ?(\d+(?:\.\d+)?)\]\s*(?:\||\Z)")
_SAYS_WHEN = re.compile("at |第", re.IGNORECASE)
_DECADE = re.compile(r"(?:19|20)\d0s|[5-9]0s")
_NEEDS_NO_COMMA = re.compile(r"[,.;:!?，。]|(?:where|when|until|before|and|that|which|as|while)\b", re.IGNORECASE)
_ENDS_OPEN = re.compile(r"(?:[,.;:!?，。；！？]|\b(?:where|when|until|before|and|then|suddenly))$", re.IGNORECASE)


@dataclass
class Beat:
    lead: int
    """Where its labels start. Its own words run from `start` to the next beat's lead."""
    start: int
    time: Time | None = None
    until: Time | None = None
    number: int | None = None
    is_shot: bool = False
    """Whether all its words are its own, as in a numbered shot, or in the brackets of "(at 1 second: ...)"."""
    is_mark: bool = False
    """Whether it is ours. Models read timestamps and shot labels, so only our marks are taken out of the text."""

    before: str = ""
    """The words between the beat before and this one, as they were typed."""

    @property
    def is_opening(self) -> bool:
        return self.time.amount == 0 if self.time else self.number == 1


def find_beats(prompt: str) -> tuple[str, list[Beat]]:
    """The prompt less our marks, and the beats in that text. The last beat only closes it."""
    if not _HAS_ANCHOR.search(prompt):
        return prompt, [Beat(len(prompt), len(prompt), before=prompt)]
    if "|" in prompt:
        if any("|" in re.sub(rf"{QUOTED}|\{{[^{{}}]*\}}", "", inner) for inner in re.findall(BRACKETS, prompt)):
            raise ValueError("The prompt has a | inside brackets, which would break their weight; move it outside.")
        prompt = _from_prompt_relay(prompt)
    anchors = _anchors(prompt)
    text, beats, position, after_mark = "", list[Beat](), 0, False
    for anchor in [*anchors, Beat(len(prompt), len(prompt))]:
        between, label = prompt[position : anchor.lead], "" if anchor.is_mark else prompt[anchor.lead : anchor.start]
        if after_mark:
            between = between.lstrip()
            text += _joint(text, between or label)
            beats[-1].lead, beats[-1].start = min(beats[-1].lead, len(text)), len(text)
        text += between.rstrip(" \t") if anchor.is_mark else between
        # "| [2s]" and "[Shot 2] (2s-4s)" are one beat each.
        if not beats or re.search(r"\w", between) or (beats[-1].time and anchor.time):
            beats.append(Beat(len(text), len(text), before=between))
        beat, text = beats[-1], text + label
        beat.start, beat.time, beat.until = len(text), beat.time or anchor.time, beat.until or anchor.until
        beat.number, beat.is_shot = beat.number or anchor.number, beat.is_shot or anchor.is_shot
        position, after_mark = anchor.start, anchor.is_mark
    if beats[-1].time and not beats[-1].is_opening and anchors[-1].is_mark:
        raise ValueError("The prompt has nothing after its last time; put each onset before its event.")
    return text.rstrip(), beats


def _anchors(prompt: str) -> list[Beat]:
    """With their places in the prompt as typed."""
    found: list[Beat] = []
    count, latest = 0, None
    for match in _ANCHOR.finditer(prompt):
        anchor, kind = Beat(match.end() - len(match[0].lstrip()), match.end()), match.lastgroup
        if kind is None or (found and anchor.lead < found[-1].start):
            continue
        if kind in ("shot", "line", "named", "inline"):
            anchor.number, anchor.is_shot = int(match[kind]), bool(re.search(r"(?i)shot|cut|scene|镜", match[0]))
            if anchor.number != count + 1 or (kind == "inline" and not count):
                continue
            count += 1
            if timed := _TIME_AFTER_LABEL.match(prompt, anchor.start):
                anchor.time, anchor.until = _read_range(timed["time"], "s")
                anchor.start = timed.end()
        elif kind == "bar" or not _read_stamp(anchor, match, kind, is_first=latest is None):
            anchor.is_mark = kind == "bar"
            if not anchor.is_mark:
                continue
        if anchor.time and not anchor.is_mark and latest and latest.time and anchor.time < latest.time:
            if SECTION.search(prompt, latest.start, anchor.start):
                break  # a second timeline, as for the sound
            raise ValueError(f"The timestamp {match[0].strip()!r} goes back in time; put the times in order.")
        latest = anchor if anchor.time and anchor.time.unit == "s" else latest
        found.append(anchor)
    return [anchor for anchor in found if count > 1 or not anchor.number or anchor.time]


def _read_stamp(anchor: Beat, match: re.Match[str], kind: str, is_first: bool) -> bool:
    """Whether this is a time, and not "[2]", "[1/4]", "[80s]", "16:9" or "5 seconds later"."""
    written = match[kind].strip().lower()
    is_range, has_unit = re.search(rf"[\d%s秒]{_TO}\d", written), re.search(r"[s秒]|\d:\d\d", written)
    time, until = _read_range(written.removeprefix("at "), "s" if is_range and not re.search("[%f]", written) else "")
    if not time or "/" in written or (is_first and _DECADE.fullmatch(written)):
        return False
    anchor.time, anchor.until, anchor.is_shot = time, until, kind == "round" and not re.search("[)）]", match[0])
    if time.unit != "s":
        anchor.is_mark = time.unit == "frame" or "%" in written or ("." in written and time.amount <= 1)
        return anchor.is_mark and kind == "square"
    anchor.is_mark = kind == "square" and not is_range and ":" not in written
    is_label = kind != "bare" or is_range or ":" in match[0] or "：" in match[0]
    is_sure = time.amount == 0 or not is_first or (has_unit and (kind == "square" or _SAYS_WHEN.search(match[0])))
    return bool(is_label and is_sure and (has_unit or kind == "square"))


def _read_range(text: str, unit: str) -> tuple[Time | None, Time | None]:
    """A range may name its unit once, as 40-60% does. `unit` is for one that names none."""
    first, *rest = (part.strip() for part in re.split(_TO, text, maxsplit=1))
    unit = (rest and re.sub(r"^[\d\s.:]*", "", rest[0])) or unit
    start, *end = (read_time(part + unit * part[:1].isdigit() * part[-1:].isdigit()) for part in (first, *rest))
    return (start, end[0]) if end and end[0] else (None if end else start, None)


def _from_prompt_relay(prompt: str) -> str:
    """Prompt Relay puts a range after each part, as in "a bay [0-20] | a heron lands [20-70]"."""
    *parts, rest = _RELAY_RANGE.split(prompt)
    if rest or len(parts) < 6 or not (whole := float(parts[-1])):
        return prompt
    starts = (100 * float(start) / whole for start in parts[1::3])
    return " ".join(f"[{start:.6f}%] {part}" for part, start in zip(parts[::3], starts, strict=True))


def _joint(left: str, right: str) -> str:
    """What takes the place of a mark."""
    if not left or not right or left[-1] == "\n" or right[0] in ",.;，。；":
        return ""
    is_joined = _ENDS_OPEN.search(left[-10:]) or _NEEDS_NO_COMMA.match(right)
    if "\u3000" <= left[-1] <= "\u9fff" or left[-1] in "，；！？":
        return "" if is_joined else "，"
    return " " if is_joined else ". " if right[0].isupper() else ", "
