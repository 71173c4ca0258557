"""Cuts a prompt into phrases at punctuation and connectives, and puts the clauses together from them."""

import re
from dataclasses import dataclass, field

from ..onsets import Time
from .grammar import Clause, find_clause
from .style import BRACKETS, is_style, style_spans, words_of

SCENE = 0
_UNCUTTABLE = (
    rf"\\[()]|{BRACKETS}|\[[^][]*\]|\{{[^{{}}]*\}}|<[^<>]*>"
    r"""|"[^"]*"|“[^“”]*”|(?<!\w)'\w[^'\n]{0,200}'(?!\w)"""
)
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
CONNECTIVE = f"{_SOON}(?:{_THEN}|{_LINKS})|{_FINALLY}|{_NEXT}|once|as soon as|and|but"
_CUT = re.compile(
    rf"(?<![\w-])(?=\w)(?:(?P<look_alike>{_LOOK_ALIKES})|(?:(?:and|but) +)?{_SOON}"
    rf"(?:(?P<then>{_THEN})|(?P<link>{_LINKS}))(?![\w-]))"
    rf"|(?!\w| \w)(?:(?P<uncuttable>{_UNCUTTABLE})|(?P<arrow>-{{1,3}}>|→)"
    r"|(?P<stop>[!?。！？…]|\.(?![^\W_])|\Z)|(?P<dot>(?<=[a-z]{2})\.)|(?P<newline>\n)"
    r"|(?P<pause>[;，；、—]|(?<!\d)[,:]|[,:](?!\d)| [-–] ))"
)
# These order events only at the start of a phrase: "finally, it lands", but not "a climber finally rests".
_OPENER = re.compile(
    r"(?P<and>(?:and|but)\s+)?"
    rf"(?P<then>(?:{_FINALLY})\b(?!-)|(?:{_NEXT}){_BEFORE_SUBJECT})?"
    rf"(?P<after>(?:once|as soon as)(?= ){_BEFORE_SUBJECT})?\s*"
)


@dataclass(frozen=True)
class Split:
    prompt: str
    """Without markers, timestamps and line numbers."""
    early: str
    events: tuple[str, ...] = ()
    source: str = "rules"
    onsets: tuple[Time, ...] | None = None
    seconds: float | None = None
    """Where the last timestamp ends, if it says so."""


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

    def absorb(self, following: "Piece", text: str) -> None:
        self.end = following.end
        self.words = words_of(text[self.start : self.end])
        self.clause = find_clause(self.words)
        self.style = is_style(self.words, self.clause)


def lower(text: str) -> str:
    return text.replace("İ", "I").lower()  # the one letter that would grow, and shift every position


def cut(text: str, at_connectives: bool = True) -> list[Piece]:
    lowered = lower(text)
    pieces: list[Piece] = []
    position, lead, mark, link, after_and = 0, None, ".", "", False
    for match in _CUT.finditer(lowered):
        kind, (end, after) = match.lastgroup, match.span()
        if kind in ("uncuttable", "look_alike") or (kind in ("then", "link", "arrow") and not at_connectives):
            continue
        if kind == "dot" and not text[after].isupper():
            continue  # as in a file's name
        phrase = lowered[position:end].lstrip()
        if phrase and (opener := _OPENER.match(phrase)) and opener[0]:
            lead = end - len(phrase) if lead is None else lead
            link = "then" if opener["then"] else "after" if opener["after"] else link
            after_and = after_and or bool(opener["and"])
            phrase = phrase[opener.end() :]
        if phrase and (words := words_of(phrase)):
            start, clause = end - len(phrase), find_clause(words)
            span = (start if lead is None else lead, start, start + len(phrase.rstrip()))
            pieces.append(Piece(*span, mark, link, after_and, words, clause, is_style(words, clause)))
            lead, mark, link, after_and = None, "", "", False
        position = after
        if kind in ("then", "link", "arrow"):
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


def assemble(text: str, pieces: list[Piece]) -> tuple[str, dict[int, str]]:
    """The scene's text, and each event's. The scene is the prompt as written, less its events."""
    spans: dict[int, list[tuple[str, int, int]]] = {SCENE: []}
    last_owner = None

    def add(owner: int, mark: str, lead: int, start: int, end: int) -> None:
        nonlocal last_owner
        own = spans.setdefault(owner, [])
        if own and start < own[-1][1]:  # a phrase that follows the subject lent to it
            own.append(("", start, end))
        elif owner == last_owner:
            own[-1] = (*own[-1][:2], end)
        elif text[start:end].strip():
            own.append((mark, lead if own else start, end))
            last_owner = owner

    for piece in pieces:
        if piece.owner == SCENE:
            add(SCENE, piece.mark or ",", piece.lead, piece.start, piece.end)
            continue
        lead, start = piece.lead, piece.start
        for left, right in style_spans(text[piece.start : piece.end]) if not piece.style else ():
            add(piece.owner, "", lead, start, piece.start + left)
            add(SCENE, ",", piece.start + left, piece.start + left, piece.start + right)
            lead = start = piece.start + right
        if start < piece.end:
            add(piece.owner, piece.mark, lead, start, piece.end)
    if last_owner == SCENE:
        add(SCENE, "", len(text), len(text), len(text))

    def join(own: list[tuple[str, int, int]]) -> str:
        return "".join(f"{mark} " * bool(i) + text[start:end].strip() for i, (mark, start, end) in enumerate(own))

    return join(spans.pop(SCENE)), {number: join(spans[number]) for number in sorted(spans) if spans[number]}


def missing_style(prompt: str, early: str) -> list[str]:
    """The prompt's style text that an early clause from elsewhere has lost."""
    found = []
    for piece in cut(prompt, at_connectives=False):
        text = prompt[piece.start : piece.end]
        found += [text] if piece.style else [text[start:end] for start, end in style_spans(text)]
    kept = early.lower()
    return [text for text in found if text.lower() not in kept]
