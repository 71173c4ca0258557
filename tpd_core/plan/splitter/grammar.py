"""Finds a phrase's verb, and says whether that verb describes a scene or changes it."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from itertools import filterfalse

from . import lexicon as lex

Form = Enum("Form", "SINGULAR PLURAL PAST GERUND")
_AUXILIARIES = {"is": Form.SINGULAR, "has": Form.SINGULAR, "are": Form.PLURAL, "have": Form.PLURAL}
_BEFORE_NOUNS = lex.DETERMINERS | lex.PREPOSITIONS | lex.ADJECTIVES
_AFTER_VERBS = lex.DETERMINERS | lex.OBJECT_PRONOUNS | lex.PARTICLES
_NEW_NOUN_PHRASE = lex.PREPOSITIONS | lex.DETERMINERS | lex.words("and dozen hundred thousand")
_MAX_SUBJECT_WORDS = 40
_OBJECT_STARTS = lex.words("a an the it them his her its their")
_FUNCTION_WORDS = _BEFORE_NOUNS | lex.SUBORDINATORS | lex.ADVERBS | lex.words("and or upwards downwards backwards")
_remembered = lru_cache(maxsize=1 << 14)  # prompts repeat the same few thousand words


@_remembered
def inflection(word: str) -> tuple[str, Form] | None:
    """The known verb that this word can be a form of."""
    if word in _AUXILIARIES:
        return ("have" if word[0] == "h" else "be"), _AUXILIARIES[word]
    if word in lex.IRREGULAR_PAST:
        return lex.IRREGULAR_PAST[word], Form.PAST
    if word in lex.VERBS:
        return word, Form.PLURAL
    for suffix, form in (("s", Form.SINGULAR), ("es", Form.SINGULAR), ("ed", Form.PAST), ("ing", Form.GERUND)):
        if word.endswith(suffix) and len(stem := word.removesuffix(suffix)) > 1:
            undoubled = stem[:-1] if stem[-1] == stem[-2] else stem
            for lemma in (stem, stem + "e", undoubled, stem[:-1] + "y" if stem[-1] == "i" else stem):
                if lemma in lex.VERBS and (suffix != "s" or lemma == stem):
                    return lemma, form
    return None


@_remembered
def is_adverb(word: str) -> bool:
    return word in lex.ADVERBS or (word.endswith("ly") and word not in lex.NOT_ADVERBS and word not in lex.ADJECTIVES)


@_remembered
def is_participle(word: str) -> bool:
    return len(word) > 4 and word.endswith(("ing", "ed")) and not word.endswith(("thing", "eed"))


@_remembered
def is_adjective(word: str) -> bool:
    return word in lex.ADJECTIVES or (word.endswith(("ful", "ous", "less", "ish")) and not word.endswith("fish"))


@_remembered
def ends_in_s(word: str) -> bool:
    return len(word) > 3 and word[-1] == "s" and word[-2] not in "sui'’" and word not in _FUNCTION_WORDS


@_remembered
def is_content(word: str) -> bool:
    """Likely a noun or a finite verb."""
    return (
        len(word) > 2
        and word not in _FUNCTION_WORDS
        and not (is_adjective(word) or is_adverb(word) or is_participle(word))
    )


def first_non_adverb(words: list[str]) -> str:
    return next(filterfalse(is_adverb, words), "")


def after_last_and(words: list[str]) -> list[str]:
    return words[len(words) - words[::-1].index("and") :] if "and" in words else []


@dataclass(slots=True)
class Clause:
    subject: list[str]
    lemma: str
    form: Form
    rest: list[str]
    is_passive: bool = False

    @property
    def has_subject(self) -> bool:
        return not all(map(is_adverb, self.subject))

    @property
    def head(self) -> str:
        """The subject's main noun."""
        head = ""
        for word in self.subject:
            if head and (word in lex.PREPOSITIONS or (is_participle(word) and head not in _BEFORE_NOUNS)):
                break
            head = head if is_adverb(word) else word
        return head

    @property
    def reaches_goal(self) -> bool:
        """As in "rolls in", "walks to the shore" and "knocks it over", but not "walks in the park"."""
        rest = self.rest[:7]
        for word, after in zip(rest, [*rest[1:], ""], strict=False):
            if word in lex.SUBORDINATORS or word == "and":
                break
            if word in lex.GOALS:
                return not {"distance", "horizon", "background", "beat", "music", "rhythm", "side"}.intersection(rest)
            is_preposition = word in lex.PREPOSITIONS and not (after in lex.PREPOSITIONS or after in ("", "and"))
            if (word in lex.PARTICLES or word in ("through", "across")) and not is_preposition:
                return not (after == "and" and {"down", "forth"}.intersection(rest[1:]))
        return False

    @property
    def comes_into_view(self) -> bool:
        return re.search(r"\binto (?:view|existence|(?:the )?frame)", " ".join(self.rest[:12])) is not None

    @property
    def has_object(self) -> bool:
        return bool(self.rest) and (self.rest[0] in lex.DETERMINERS or self.rest[0] in lex.OBJECT_PRONOUNS)

    @property
    def is_same_actor(self) -> bool:
        return not self.has_subject or self.head in lex.SUBJECT_PRONOUNS

    @property
    def is_state(self) -> bool:
        if not lex.HABIT_ADVERBS.isdisjoint(self.subject[-1:] + self.rest[:1]) or "every" in self.rest[:6]:
            return True
        after = first_non_adverb(self.rest[:3])
        if self.lemma in lex.POSTURE_VERBS:
            return after not in ("up", "down")
        if self.lemma == "appear":
            return (
                after in ("to", "as", "like")
                or self.rest[1:2] in (["peace"], ["ease"])
                or not (after == "and" or after in lex.PREPOSITIONS or not after)
            )
        return self.lemma in lex.STATE_VERBS or (self.lemma in ("open", "begin", "start") and after in ("with", "on"))

    @property
    def goes_on(self) -> bool:
        return self.lemma in lex.ACTIVITY_VERBS and not self.reaches_goal

    @property
    def is_background(self) -> bool:
        """A state, or movement that belongs to the scene: "gulls circle", "steam rises"."""
        disturbs = self.lemma in lex.BREAKING_VERBS or (self.lemma in lex.CHANGE_VERBS and self.has_object)
        return (self.head in lex.AMBIENT_SUBJECTS and not disturbs) or self.is_state or self.goes_on

    @property
    def is_change(self) -> bool:
        """Plainly an event, even with no connective before it."""
        if self.form in (Form.PAST, Form.GERUND) or self.lemma in lex.GOALLESS_VERBS or self.is_background:
            return False
        if self.form is Form.PLURAL and self.has_subject and self.subject[0] not in lex.COUNTING_WORDS:
            return self.lemma in lex.BREAKING_VERBS or self.lemma in lex.UNMISTAKABLE_VERBS
        return self.lemma in lex.CHANGE_VERBS or self.reaches_goal or (self.is_same_actor and self.has_object)


def find_clause(words: list[str]) -> Clause | None:
    """The phrase as subject, verb and the rest. The present tense wins over the past, which may be an adjective."""
    past = None
    previous = ""
    one_thing = False  # after "a ...", a word in -s cannot be the plural end of that noun phrase
    for index, word in enumerate(words[:_MAX_SUBJECT_WORDS]):
        if word in _BEFORE_NOUNS and word not in lex.VERBS:  # a third of all words, and never a verb
            if word in lex.SINGULAR_DETERMINERS:
                one_thing = previous not in lex.PREPOSITIONS or one_thing
            elif word in _NEW_NOUN_PHRASE:
                one_thing = False
            previous = word
            continue
        if word in lex.SUBORDINATORS and index:
            break
        found = inflection(word)
        if previous and (previous not in _BEFORE_NOUNS or word in _AUXILIARIES) and previous not in ("and", "or"):
            after = words[index + 1] if index + 1 < len(words) else ""
            if found is None:
                if form := _unknown_verb_form(word, previous, after, one_thing):
                    return Clause(words[:index], word, form, words[index + 1 :])
            elif found[1] is Form.PAST:
                past = past or (_clause(words, index, *found) if _is_finite_past(word, previous, after) else None)
            elif found[1] is not Form.GERUND and _agrees(word, found, previous, after, one_thing, words[:index]):
                return _clause(words, index, *found)
        if word in _NEW_NOUN_PHRASE or (found and found[1] is Form.GERUND and previous not in _BEFORE_NOUNS):
            one_thing = False
        previous = previous if is_adverb(word) else word
    return past


def _unknown_verb_form(word: str, previous: str, after: str, one_thing: bool) -> Form | None:
    has_object = after in _OBJECT_STARTS
    if not (has_object or word[-1] == "s") or not is_content(word) or is_participle(previous):
        return None
    if ends_in_s(word):
        return Form.SINGULAR if one_thing or has_object or previous in lex.SINGULAR_PRONOUNS else None
    return Form.PLURAL if has_object and (ends_in_s(previous) or previous in lex.IRREGULAR_PLURALS) else None


def _agrees(word: str, found: tuple[str, Form], previous: str, after: str, one_thing: bool, before: list[str]) -> bool:
    lemma, form = found
    if word in _AUXILIARIES or previous in lex.SUBJECT_PRONOUNS:
        return True
    if after == "of" or previous.endswith(("'s", "’s")) or is_adjective(previous):
        return False
    plural_before = ends_in_s(previous) or previous in lex.IRREGULAR_PLURALS
    if form is Form.PLURAL:
        return plural_before or ("and" in before[-4:] and lemma not in lex.NOUN_LIKE and after in _AFTER_VERBS)
    if lemma not in lex.NOUN_LIKE or (one_thing and not is_participle(previous)):
        return True
    next_verb = inflection(after)
    if next_verb and next_verb[1] is Form.PLURAL:
        return False
    return (after in _AFTER_VERBS and after not in ("in", "by")) or (
        before[0] in ("the", "a", "an") and len(before) == 2
    )


def _is_finite_past(word: str, previous: str, after: str) -> bool:
    return (
        (word in lex.IRREGULAR_PAST and not word.endswith("n"))
        or word in ("ran", "began")
        or previous in lex.SUBJECT_PRONOUNS
        or after not in ("in", "with", "by", "of", "from")
    )


def _clause(words: list[str], index: int, lemma: str, form: Form) -> Clause:
    """With "is knocked over" or "is rolling in", the participle is the verb that counts."""
    clause = Clause(words[:index], lemma, form, words[index + 1 :])
    if lemma == "be":
        place = 1 if clause.rest and is_adverb(clause.rest[0]) else 0
        participle = clause.rest[place] if len(clause.rest) > place else ""
        main = inflection(participle)
        clause.is_passive = participle.endswith("ed") or (
            main is not None and main[1] in (Form.PAST, Form.PLURAL) and main[0] not in lex.ADJECTIVES
        )
        if main:
            full = Clause(clause.subject, main[0], form, clause.rest[place + 1 :], clause.is_passive)
            is_scenery = "there" in clause.subject or (main[0] in lex.SCENERY_VERBS and main[1] is not Form.GERUND)
            if not is_scenery and ("by" in full.rest[:3] or full.reaches_goal or main[0] in lex.UNMISTAKABLE_VERBS):
                return full
    return clause


def find_next_action(words: list[str], form: Form, after_plural_noun: bool = False) -> Clause | None:
    """The phrase as one more verb for the last subject, as "sniffs the air" is after "a fox stops".

    After a plural noun, a bare word in -s is more likely the next thing in a list.
    """
    index = next((i for i, word in enumerate(words) if not is_adverb(word)), None)
    if index is None:
        return None
    word, after = words[index], words[index + 1] if index + 1 < len(words) else ""
    has_complement = after in _AFTER_VERBS or is_adverb(after)
    next_verb = None if has_complement or after in lex.NOUN_LIKE else inflection(after)
    is_noun = after == "of" or (next_verb is not None and next_verb[1] is not Form.SINGULAR)
    if found := inflection(word):
        agrees = found[1] is form or (found[1] is Form.SINGULAR and form is Form.PLURAL)
        is_noun = found[0] in lex.NOUN_LIKE and (is_noun or (after_plural_noun and after in ("", "and")))
        return _clause(words, index, *found) if agrees and not is_noun else None
    agrees = {
        Form.SINGULAR: ends_in_s(word),
        Form.PLURAL: is_content(word) and after in _OBJECT_STARTS,
        Form.PAST: word.endswith("ed"),
        Form.GERUND: word.endswith("ing"),
    }[form]
    is_noun = is_noun or after == "and" or (after_plural_noun and not has_complement)
    return Clause(words[:index], word, form, words[index + 1 :]) if agrees and not is_noun else None
