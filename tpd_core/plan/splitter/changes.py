"""Changes of state, such as "a bus turns from blue to orange". The scene is the subject in its first state."""

import re

from . import lexicon as lex
from .grammar import ends_in_s, inflection, is_adjective, is_adverb, is_content, is_participle
from .pieces import Piece
from .style import is_about_framing, words_of

# These name a change by themselves, and the others only with "from", "into" or a new quality after them.
_PROCESS = (
    "brighten|cloud(?:s|ing) over|burn(?:s|ing) (?:down|out)|darken|decay|deflat|diminish|dimm?|discolou?r|dissolv|"
    "dr(?:y|i)|empt(?:y|i)|evaporat|expand|fad|freez|harden|inflat|melt|reviv|ripen|rott?|rust|shrink|shrivel|soften|"
    "stain|stiffen|tarnish|thaw|wash(?:es|ing) away|whiten|wilt|wither|yellow"
)
_TURNING = "ag|becom|chang|develop|evolv|gett?|go|grow|metamorphos|morph|shift|transform|transition|turn|weather"
_HELPER = r"(?:(?:is|are|being|(?:begins?|starts?) to|\w+ly|and|that|which),? ){0,5}"
_CHANGE = re.compile(
    rf",? {_HELPER}(?:(?:(?P<process>{_PROCESS})|(?P<turning>{_TURNING}))(?P<ending>e?s|ing)?e?\b"
    r"|(?P<other>(?<=being )(?:carv|fold|forg|mou?ld|polish|shap|transform|turn)ed(?= into)|[a-z]+(?:s|ing)(?= from )))"
    r"(?:(?: [a-z]+){0,3}? ?from (?P<first>[^.;]{1,60}?),? (?:in)?to )?| from (?P<bare>[^.;]{1,60}?) to ",
    re.IGNORECASE,
)
_MAY_CHANGE = re.compile(rf" (?:from|being|{_PROCESS}|{_TURNING})|[变化]")
_CHINESE = re.compile(r"(?P<subject>.+?)(?:[从由](?P<first>.+?))?(?:逐渐|渐渐|慢慢|缓缓)?地?(?:变成|变为|化作|化为)")
_BESIDE = re.compile(r" (?:(?:beside|next to|near|alongside|against|inside|under|on|in|at) (?:an?|the)|as|while|and) ")
_NOUN_START = re.compile(r"(?:.*(?:lapse|video|shot|close-up) of )?(?:.*['’]s |(?P<article>an? )|the )?", re.IGNORECASE)
_BEFORE_NOUNS = lex.DETERMINERS | lex.PREPOSITIONS | {"never", "not"}
_SHORT_SENTENCE, _LONGEST_SENTENCE = 14, 400  # in words, and in characters
_STATES = lex.COLOURS | lex.TIMES_OF_DAY
_ABOUT_CHANGE = lex.words("change transformation metamorphosis")


def mark_change(text: str, pieces: list[Piece], is_description: bool) -> list[Piece] | None:
    """The pieces, with the first change as event 1. A long description counts only if it opens with one."""
    if not _MAY_CHANGE.search(text.lower()):
        return None
    for index, piece in enumerate(pieces):
        if piece.whole_clip or piece.link or not (piece.mark == "." or pieces[index - 1].style):
            continue
        end = index + 1
        while end < len(pieces) and pieces[end].mark != "." and not pieces[end].style:
            end += 1
        if found := _first_state(text[piece.start : pieces[end - 1].end][:_LONGEST_SENTENCE]):
            scene, length = found
            # Loose tags after the change hold for the whole clip.
            while pieces[end - 1].start >= piece.start + length and _is_loose_tag(pieces[end - 1]):
                end -= 1
            change = Piece(piece.lead, piece.start, pieces[end - 1].end, piece.mark, owner=1, instead=scene)
            end_state = set(words_of(text[piece.start + length : change.end])) - set(words_of(scene))
            _follow_up(pieces[end:], None if is_description else _ABOUT_CHANGE | set(filter(is_content, end_state)))
            return [*pieces[:index], change, *pieces[end:]]
        if is_description and not piece.style:
            break
    return None


def _is_loose_tag(piece: Piece) -> bool:
    return not (piece.clause or piece.link or piece.after_and or any(map(is_participle, piece.words)))


def _follow_up(pieces: list[Piece], telling: set[str] | frozenset[str] | None) -> None:
    """Later sentences are part of the event if they open with one of the `telling` words. None means all."""
    goes_on = False
    for piece in pieces:
        if piece.mark == ".":
            goes_on = not piece.style and (telling is None or not telling.isdisjoint(piece.words))
        piece.owner = int(goes_on and not piece.style)


def _first_state(sentence: str) -> tuple[str, int] | None:
    """The sentence as it reads before its change, and where the words for the change end."""
    if match := _CHINESE.match(sentence):
        return "，".join(filter(None, match.group("subject", "first"))), match.end()
    match = next((match for match in _CHANGE.finditer(sentence) if _is_change(sentence, match)), None)
    if not match:
        return None
    subject, rest = sentence[: match.start()], sentence[match.end() - 1 :].partition(",")[0]
    scene = _described(subject, match["first"] or match["bare"] or "")
    for beside in _BESIDE.finditer(rest):  # "... beside a red apple" is there from the start
        tail, subject = rest[beside.start() + 1 :], rest[beside.end() :].partition(" ")[0]
        if subject not in lex.SUBJECT_PRONOUNS and (beside[0] != " and " or subject in lex.DETERMINERS):
            return f"{scene} {(_first_state(tail) or [tail])[0]}", match.end()
    return scene, match.end()


def _is_change(sentence: str, match: re.Match[str]) -> bool:
    before, after = words_of(sentence[: match.start()]), words_of(sentence[match.end() :])
    first, following = words_of(match["first"] or match["bare"] or ""), next(iter(after), "")
    if not before or before[-1] in _BEFORE_NOUNS or not lex.SUBORDINATORS.isdisjoint(before[1:]):
        return False
    if before[:2][-1] in lex.STYLE_SUBJECTS or "camera" in before or is_about_framing(first + after[:3]):
        return False
    verb = (match["process"] or match["turning"] or "").lower()
    if first:
        is_state = _is_quality(first[-1]) or is_adjective(first[0]) or not lex.TIMES_OF_DAY.isdisjoint(first)
        is_span = first[-1] in (following, *lex.DIRECTIONS) or match["other"] in ("ranging", "ranges", "varying")
        is_sure = verb not in ("", "go", "get", "gett", "shift") or (is_state and first[0] not in lex.DETERMINERS)
        return is_sure and not is_span
    if match["other"]:
        return following == "into"  # "being carved into"
    is_adjective_before = is_adjective(before[-1]) and match[0][0] != ","
    if is_adjective_before or not (
        match["ending"] or ends_in_s(before[-1]) or match[0].endswith(("over", "down", "out", "away"))
    ):
        return False  # "a pale yellow", "a field of dry grass"
    if match["process"]:
        ends_verb = following in ("", "and", "as", "due", *lex.PREPOSITIONS) or is_adverb(following)
        is_all_it_says = len(before) + len(after) <= _SHORT_SENTENCE or following in ("to", "into")
        return ends_verb and is_all_it_says and following != "of" and before[-1] not in lex.AMBIENT_SUBJECTS
    new_state = next((word for word in after[:4] if word not in ("a", "an", "to") and not is_adverb(word)), "")
    if following == "into":
        return verb not in ("go", "get", "gett") and "the" not in after[:2]  # and not "turns into the lane"
    if following == "to":
        return verb in ("transform", "morph", "evolv", "weather") or not _STATES.isdisjoint(after[:6])
    return verb == "becom" or (verb in ("turn", "grow", "go", "gett", "get") and _is_quality(new_state))


def _is_quality(word: str) -> bool:
    plain = (word, word.removesuffix("er"), word.removesuffix("r"))
    is_state = word.endswith(("ed", "ent")) or (word.endswith("y") and not inflection(word) and is_content(word))
    return word not in lex.DIRECTIONS and (is_state or any(map(is_adjective, plain)))


def _described(subject: str, state: str) -> str:
    """Such as "A blue bus", or "A pumpkin, a small bud"."""
    words = words_of(state)
    if set(words) <= set(words_of(subject)):
        return subject
    noun = _NOUN_START.match(subject)
    assert noun
    is_material = len(words) == 1 and lex.PREPOSITIONS.isdisjoint(subject[noun.end() :].split())
    if len(words) > 3 or words[0] in lex.DETERMINERS or not (_is_quality(words[-1]) or is_material) or not noun[0]:
        return f"{subject}, {state}"
    article = noun["article"] and noun["article"][0] + ("n " if state[0].lower() in "aeiou" else " ")
    return f"{subject[: noun.start('article')] + article if article else noun[0]}{state} {subject[noun.end() :]}"
