"""Cuts a prompt into phrases at punctuation and connectives."""

import re
from dataclasses import dataclass, field

from ..onsets import Time, read_time
from .grammar import Clause, find_clause
from .style import BRACKETS, CUT, MAY_HOLD_WHOLE_CLIP, WHOLE_CLIP, is_style, mentions_style, style_spans, words_of

SCENE = 0
QUOTED = r""""[^"]*"|“[^“”]*”|「[^「」]*」|(?<!\w)'\w[^'\n]{0,200}'(?!\w)"""
_UNCUTTABLE = rf"\\[()]|{BRACKETS}|\[[^][]*\]|\{{[^{{}}]*\}}|<[^<>]*>"
_LOOK_ALIKES = (
    r"embedding:[^\s,]*[^\s,.]|(?:mrs?|ms|dr|st|mt|vs|e\.g|i\.e)\.|before and after"
    r"|(?:now and|back|since|by|until|even|the|a|his|her|its|their) then\b"
    r"|(?:look(?:s|ing)?|chas(?:es?|ing)|run(?:s|ning)?|go(?:es)?|named|modell?ed) after\b"
)
_A_WHILE = (
    r"(?:(?:a few|a couple of|an?|some|several|two|three|\d+) )?(?:brief |short |long )?"
    r"(?:moments?|seconds?|minutes?|while|beat|pause|instant|time)"
)
_BEFORE_SUBJECT = r"(?=,|$| (?:an?|the|he|she|it|they)\b)"
_THEN = (
    r"then|suddenly|all of a sudden|afterwards?(?=,| \w)|(?<=and )(?:finally|eventually|later|lastly|subsequently)"
    rf"|(?:all at once|out of nowhere|without warning|after (?:which|that|this))(?!$){_BEFORE_SUBJECT}"
    rf"|after {_A_WHILE}(?! of)|{_A_WHILE} later"
)
_LINKS = "where|when|until|till|before|after|followed by|that|which"
_SOON = "(?:(?:just|right|only|shortly|soon) )?"
_FINALLY = "finally|eventually|lastly|subsequently|abruptly|soon|at last|ultimately"
_NEXT = "next|later(?: on)?|in the end|at the end"
_CHINESE_THEN = "突然间?|忽然|然后|随后|紧?接着|随即"
_CHINESE_OPENER = "之后|最后|最终|这时|下一秒|片刻后"
CONNECTIVE = f"{_SOON}(?:{_THEN}|{_LINKS})|{_FINALLY}|{_NEXT}|once|as soon as|and|but|{_CHINESE_THEN}"
_SECONDS = r"\d{1,4}(?:\.\d+)?[ -]?(?:seconds?|secs?|s)\b|0?0:\d\d(?:\.\d+)?"
# Within an event's words, this gives its onset.
WHEN = re.compile(
    rf"at (?<!\wat )(?:about |around |the )?(?P<seconds>{_SECONDS})(?: mark| in(?=,)| into the \w+)?"
    r"|第(?P<chinese>\d+(?:\.\d+)?秒)时?"
    r"|(?:mid|half)way(?: through(?: the (?:shot|clip|video|scene)|(?=,|$))|(?=,|$))|at the midpoint(?: of the \w+)?"
)
_CUT = re.compile(
    rf"(?<![\w-])(?=\w)(?:(?P<look_alike>{_LOOK_ALIKES})|(?:(?:and|but) +)?{_SOON}"
    rf"(?:(?P<then>{_THEN})|(?P<link>{_LINKS}))(?![\w-]))"
    rf"|(?![a-z]| \w)(?:(?P<uncuttable>{_UNCUTTABLE})|(?P<quoted>{QUOTED})|(?P<arrow>-{{1,3}}>|→|{_CHINESE_THEN})"
    r"|(?P<stop>[!?。！？…]|\.(?![^\W_])|\Z)|(?P<dot>(?<=[a-z]{2})\.)|(?P<newline>\n)"
    r"|(?P<pause>[;，；、—]|(?<!\d)[,:]|[,:](?!\d)| [-–] ))"
)
# These order events only at the start of a phrase: "finally, it lands", but not "a climber finally rests".
_OPENER = re.compile(
    r"(?P<and>(?:and|but)\s+)?"
    rf"(?P<then>(?:{_FINALLY})\b(?!-)|(?:{_NEXT}){_BEFORE_SUBJECT}|{_CHINESE_OPENER}|{WHEN.pattern})?"
    rf"(?P<after>(?:once|as soon as)(?= ){_BEFORE_SUBJECT})?\s*"
)


@dataclass(slots=True)
class Piece:
    lead: int
    """Where its connective starts; `start` is after that."""
    start: int
    end: int
    mark: str
    """What came before: "." for any sentence's end, "," for any pause, or ""."""
    link: str = ""
    """The connective, with "then" for all that mean it."""
    after_and: bool = False
    words: list[str] = field(default_factory=list)
    clause: Clause | None = None
    style: bool = False
    owner: int = SCENE
    """SCENE, or the number of an event."""
    whole_clip: bool = False
    """A labelled section or a prohibition."""
    instead: str = ""
    """What stands in its place while its event is left out."""
    leads_to: int = SCENE
    """The event without which its connective makes no sense, as in "After it rains, ..."."""

    def absorb(self, following: "Piece", text: str) -> None:
        self.end = following.end
        self.words = words_of(text[self.start : self.end])
        self.clause = find_clause(self.words)
        self.style = is_style(self.words, self.clause)


def lower(text: str) -> str:
    return text.replace("İ", "I").lower()  # the one letter that would grow, and shift every position


def is_chinese(letter: str) -> bool:
    return "\u3000" <= letter <= "\u9fff"


def time_in(text: str) -> Time | None:
    match = WHEN.search(lower(text))
    seconds = match and (match["seconds"] or match["chinese"])
    return read_time(seconds.replace("-", " ")) if seconds else match and Time(0.5, "share")


def cut(text: str, start: int = 0, end: int | None = None, at_connectives: bool = True) -> list[Piece]:
    """What holds for the whole clip is one piece, however long."""
    part = text[start:end]
    lowered, pieces, position = lower(part), [], 0
    for match in WHOLE_CLIP.finditer(part) if MAY_HOLD_WHOLE_CLIP.search(lowered) else ():
        left, right = match.end() - len(match[0].lstrip()), match.start() + len(match[0].rstrip())
        if sum(part.count(quote, position, left) for quote in '"“”') % 2 == 0:  # not what someone says
            pieces += _phrases(part, lowered, position, left, at_connectives)
            mark = "," if part.endswith(", ", 0, left) else "."
            pieces.append(Piece(left, left, right, mark, words=words_of(match[0]), style=True, whole_clip=True))
            position = right
    pieces += _phrases(part, lowered, position, len(part), at_connectives)
    for piece in pieces if start else ():
        piece.lead, piece.start, piece.end = piece.lead + start, piece.start + start, piece.end + start
    return pieces


def _phrases(text: str, lowered: str, position: int, limit: int, at_connectives: bool) -> list[Piece]:
    pieces: list[Piece] = []
    lead, mark, link, after_and = None, "" if position else ".", "", False
    for match in _CUT.finditer(lowered, position, limit):
        kind, (end, after) = match.lastgroup, match.span()
        is_link = kind in ("then", "link", "arrow")
        if kind == "quoted" and match[0][-2] in ".!?" and text[after : after + 2].lstrip()[:1].isupper():
            kind, end = "stop", after  # speech that ends its sentence
        if kind in ("uncuttable", "quoted", "look_alike") or (is_link and not at_connectives):
            continue
        if kind == "dot" and not text[after].isupper():
            continue  # as in a file's name
        phrase = lowered[position:end].lstrip()
        if phrase and at_connectives and (opener := _OPENER.match(phrase)) and opener[0]:
            lead = end - len(phrase) if lead is None else lead
            link = "then" if opener["then"] else "after" if opener["after"] else link
            after_and = after_and or bool(opener["and"])
            phrase = phrase[opener.end() :]
        if phrase and (words := words_of(phrase)):
            start = end - len(phrase)
            # These links promise a clause, so "fog rolls in" is not read as three nouns.
            clause = find_clause(words) or (find_clause(["a", *words]) if link in ("where", "when", "until") else None)
            span = (start if lead is None else lead, start, start + len(phrase.rstrip()))
            is_cut = mark == "." and CUT.match(phrase) is not None
            style = not is_cut and is_style(words, clause)
            pieces.append(Piece(*span, mark, "then" if is_cut else link, after_and, words, clause, style))
            lead, mark, link, after_and = None, "", "", False
        position = after
        if is_link:
            lead = end if lead is None else lead
            after_and = after_and or match[0].startswith(("and ", "but "))
            link = match["link"] if kind == "link" and link != "then" else "then"
        elif kind == "stop" and pieces and link and not mark:  # "... bursts suddenly." orders nothing
            pieces[-1].end = end
            lead, mark, link, after_and = None, ".", "", False
        elif lead is None:
            is_wrapped_line = kind == "newline" and text[after : after + 8].lstrip()[:1].islower()
            mark = mark or "," if kind == "pause" or is_wrapped_line else "."
    return pieces


def with_style_apart(text: str, pieces: list[Piece]) -> list[Piece]:
    """Style inside an event's own phrase, such as "in slow motion", becomes a piece of the scene."""
    parted = []
    for piece in pieces:
        lead, start, mark = piece.lead, piece.start, piece.mark
        may_hold_style = piece.owner and not piece.style and mentions_style(piece.words)
        for left, right in style_spans(text[piece.start : piece.end]) if may_hold_style else ():
            end = start + len(text[start : piece.start + left].rstrip())
            parted.append(Piece(lead, start, end, mark, owner=piece.owner))
            parted.append(Piece(piece.start + left, piece.start + left, piece.start + right, ",", style=True))
            lead = start = piece.end - len(text[piece.start + right : piece.end].lstrip())
        if start == piece.start:
            parted.append(piece)
        elif start < piece.end:
            parted.append(Piece(lead, start, piece.end, ",", owner=piece.owner))
    return parted
