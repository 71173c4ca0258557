"""Recognises text that holds for the whole clip, such as style, camera, sound and prohibitions."""

import re
from collections.abc import Iterator
from functools import lru_cache

from . import lexicon as lex
from .grammar import Clause, find_clause, is_content

WORD = re.compile(r"\w+(?:['’:/-]\w+)*")
BRACKETS = r"\([^()]*\)"
for _ in range(3):
    BRACKETS = rf"\((?:[^()]|{BRACKETS})*\)"

_LABEL = (
    r"[\[*#-]* ?(?:\w+[ _]){0,2}(?:audio|sounds?|soundscape|music|sfx|style|camera|lighting|mood|negative|avoid|"
    r"constraints|notes?|音效|音频|音乐|风格|运镜|光线)(?: \w+)?[\]*]*[:：]\**"
)
_TO_SENTENCE_END = r"(?:[^\n.!?。]|[.!?](?=\w))*"
# A labelled section is its line, or the paragraph under a label that stands alone. Within a line it is one sentence.
SECTION = re.compile(
    rf"(?<![^\n]){_LABEL}[ \t\r]*(?:\n[^\n]*\S[^\n]*)+|(?<=\n){_LABEL}[^\n]*"
    rf"|(?<![^.!?。])[ \t]*{_LABEL}{_TO_SENTENCE_END}",
    re.IGNORECASE,
)
_PROHIBITION = r"no (?!one|longer|sooner|more)|avoid |do not |don['’]t |never |use (?:<|the provided)|不要|禁止|避免"
WHOLE_CLIP = re.compile(
    rf"{SECTION.pattern}|(?<![^\n.!?。])[ \t]*(?:{_PROHIBITION}){_TO_SENTENCE_END}"
    rf"|(?<=, )(?:{_PROHIBITION})[^\n.,;!?]*",
    re.IGNORECASE,
)
MAY_HOLD_WHOLE_CLIP = re.compile(rf"[:：]|{_PROHIBITION}")
CUT = re.compile(r"(?:hard|smash|jump) cut\b|cuts? to\b|切换?到|切至", re.IGNORECASE)
_TECHNICAL = re.compile(r"\d+(?:k|mm|fps|p)$|f/\d|\d+:\d+$|embedding:|lora:|.*-(?:style|shot|lit)$")
_CHINESE = "电影|镜头|光线|光影|风格|画质|高清|特写|写实|景深"
_PHRASES = (
    *("slow motion", "golden hour", "depth of field", "black and white", "eye view", "first person", "first-person"),
    *(f"{kind} light" for kind in ("soft", "warm", "natural", "rim")),
    *(f"{kind} {noun}" for kind in ("muted", "vibrant", "vivid", "warm", "cool") for noun in ("colors", "colours")),
)
_PHRASE = re.compile(rf"(?:{'|'.join(_PHRASES)})\b|{_CHINESE}")
_PHRASE_END = re.compile("|".join([_CHINESE, *(phrase.split()[-1] for phrase in _PHRASES)]))
_ASIDE = re.compile(
    rf"embedding:[^\s,()]+|<lora:[^<>]*>|(?P<brackets>{BRACKETS})"
    r"|(?P<tail>\b(?:(?:all|and) )?(?:(?:shot|filmed|captured|rendered|seen|lit|bathed) )?"
    r"(?:in|with|under|on|from|at|by|as|while)\b)",
    re.IGNORECASE,
)
_FILLER = lex.PREPOSITIONS | lex.DETERMINERS | lex.words("and as while captured seen bathed")
_CREDITS = re.compile(r"(?:all )?(?:in (?:the|a) style of|(?:shot|filmed|rendered) (?:on|in|with)|lit by)\b")
_FACING_THE_CAMERA = re.compile(r"\b(?:at|to|towards?|into|past|from|faces?|facing) the camera|[向着对]镜头")
_CUT_TARGETS = lex.SHOT_WORDS | {"camera", "focus", "view"}
_MAX_TAIL = 120


def words_of(text: str) -> list[str]:
    text = text.lower().replace("it's ", "it is ").replace("it’s ", "it is ")
    return WORD.findall(re.sub(r":[\d.]+\)", ")", text) if ":" in text else text)


@lru_cache(maxsize=1 << 14)
def _is_style_word(word: str) -> bool:
    return word in lex.STYLE_WORDS or (not word.isalpha() and _TECHNICAL.match(word) is not None)


@lru_cache(maxsize=1 << 14)
def _may_be_style(word: str) -> bool:
    return _is_style_word(word) or _PHRASE_END.search(word) is not None


def mentions_style(words: list[str]) -> bool:
    if not any(map(_may_be_style, words)):
        return False
    text = " ".join(words)
    if "camera" in text or "镜头" in text:
        text = _FACING_THE_CAMERA.sub("", text)
        words = text.split()
    return any(map(_is_style_word, words)) or _PHRASE.search(text) is not None


def is_style(words: list[str], clause: Clause | None) -> bool:
    """Whether the phrase says nothing but how the clip looks. "Close-up of a deer drinking" says more."""
    if words[:2] == ["the", "camera"] or (
        clause and (clause.head in lex.STYLE_SUBJECTS or "camera" in clause.subject[:3])
    ):
        return True
    if not lex.CUTTING_VERBS.isdisjoint(words[:4]) and not _CUT_TARGETS.isdisjoint(words[1:9]):
        return True  # "the scene shifts to a close-up of ..."
    if not mentions_style(words):
        return False
    if words[0].startswith(("lora:", "embedding:")) and words[1:]:
        return is_style(words[1:], clause)
    content = [word for word in words if word not in _FILLER]
    about_style = sum(_is_style_word(word) or word in lex.STYLE_COMPANIONS for word in content)
    if clause:
        return about_style == len(content)
    return 2 * about_style >= len(content) or len(content) == 1 or _CREDITS.match(" ".join(words)) is not None


def is_about_framing(words: list[str]) -> bool:
    return not _CUT_TARGETS.isdisjoint(words) or "angle" in words


def names_a_thing(words: list[str]) -> bool:
    return any(is_content(word) and not (_is_style_word(word) or word in lex.STYLE_COMPANIONS) for word in words)


def style_spans(text: str) -> Iterator[tuple[int, int]]:
    """Style inside an event's own phrase: embeddings, bracketed tags, and an ending such as "in slow motion"."""
    for match in _ASIDE.finditer(text):
        end = len(text) if match["tail"] else match.end()
        if match["tail"] and (match.start() == 0 or end - match.start() > _MAX_TAIL):
            continue
        words = words_of(text[match.start() : end])
        if words[:1] == ["from"] and "to" in words:
            continue  # a change of style is the event itself
        if match["tail"] and _ASIDE.match(text, match.end() + 1):
            continue  # the first "in" of "rolls in in slow motion" belongs to the verb
        if not (match["tail"] or match["brackets"]) or is_style(words, find_clause(words)):
            yield match.start(), end
            if match["tail"]:
                return
