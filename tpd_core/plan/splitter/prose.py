"""Decides which phrases of plain prose are events. In doubt a phrase is not: a false split does more harm."""

import re
from dataclasses import replace
from itertools import pairwise

from ..onsets import Time
from . import lexicon as lex
from .assembly import Split, assemble
from .changes import mark_change
from .grammar import Form, find_next_action, inflection, is_adjective, is_adverb, is_content
from .links import starts_event
from .mending import mend
from .pieces import SCENE, Piece, cut, is_chinese, time_in, with_style_apart
from .series import Series
from .style import mentions_style, names_a_thing, words_of

# Prompts longer than this dwell on small gestures, so a sentence there needs more than a verb to be an event.
_DESCRIPTION_WORDS = 60
_BEGINS = re.compile(r"\b(?:begin|start)s to\b")
_NOT_SUBJECTS = lex.SUBORDINATORS | lex.PREPOSITIONS
_REFERRING = lex.SUBJECT_PRONOUNS | lex.POSSESSIVES
_SUBJECT_STARTS = lex.DETERMINERS | lex.SUBJECT_PRONOUNS


def split_prose(prompt: str) -> Split:
    pieces = mend(prompt, cut(prompt))
    is_description = sum(len(piece.words) for piece in pieces) > _DESCRIPTION_WORDS
    reader = _Reader(prompt, is_description)
    starts = [index for index, piece in enumerate(pieces) if piece.mark == "."]
    for start, end in pairwise([*starts, len(pieces)]):
        reader.read(pieces[start:end])
    if not reader.events:
        changed = mark_change(prompt, pieces, is_description)
        return assemble(prompt, changed, "rules") if changed else Split(prompt, prompt)
    found = assemble(prompt, with_style_apart(prompt, reader.pieces), "rules")
    onsets = tuple(reader.onsets.get(event) for event in range(1, reader.events + 1))
    is_timed = any(onsets) and len(onsets) == len(found.events)
    return replace(found, source="timestamps", onsets=onsets) if is_timed else found


class _Reader:
    """Goes through the sentences and gives each piece to the scene or to an event."""

    def __init__(self, text: str, is_description: bool) -> None:
        self.pieces: list[Piece] = []
        self.events = 0
        self.onsets: dict[int, Time | None] = {}
        self._text, self._tells_times = text, time_in(text) is not None
        self._is_description = is_description
        self._has_scene = False
        # "A kitchen" is a whole scene. "In a kitchen," and loose tags only open the clause that follows.
        self._has_whole_scene = False
        self._scene_words: set[str] = set()
        self._event_words: set[str] = set()

    def read(self, sentence: list[Piece]) -> None:
        at = next((index for index, piece in enumerate(sentence) if not piece.style), len(sentence))
        pair = sentence[at : at + 2]
        order = _time_order(*pair) if len(pair) == 2 else None
        if order is None:
            return self._read_in_order(sentence, None)
        earlier, later = order
        for piece in sentence[:at]:
            self._keep(piece, SCENE)
        if later.clause and not earlier.clause:  # "After finishing his tea, a man stands up": the scene needs him
            subject = " ".join(self._text[later.start : later.end].split()[: len(later.clause.subject)])
            later.lead, later.mark = earlier.lead, earlier.mark
            later.instead, pair = f"{subject} {self._text[earlier.start : earlier.end]}", [later]
        elif self._has_scene and earlier.clause and earlier.clause.is_change:
            self.events += 1
            earlier.owner = self.events
        self.events += 1
        earlier.leads_to = later.owner = self.events
        for piece in pair:
            self._keep(piece, piece.owner)
        self._read_in_order(sentence[at + 2 :], pair[-1])

    def _keep(self, piece: Piece, owner: int) -> None:
        piece.owner = owner
        self.pieces.append(piece)
        if owner != SCENE:
            self._event_words.update(piece.words)
        elif not piece.style or (piece.clause and names_a_thing(piece.clause.rest)):  # "the camera circles a lake"
            self._scene_words.update(piece.words)
            self._has_scene = True
            self._has_whole_scene |= piece.words[0] in lex.DETERMINERS and not piece.link

    def _keep_as_event(self, piece: Piece) -> None:
        self.events += 1
        self._keep(piece, self.events)

    def _read_in_order(self, sentence: list[Piece], previous: Piece | None) -> None:
        opening = next((piece for piece in sentence if not piece.style), None) if previous is None else None
        is_cameras, had_scene = bool(sentence) and sentence[0].words[:2] == ["the", "camera"], self._has_scene
        series = Series(sentence, previous.clause if previous else None)
        for index, piece in enumerate(sentence):
            following = sentence[index + 1 : index + 5]
            if previous:
                series.reread(piece, previous)
            in_series = series.form is not None and not piece.link and piece.clause is not None
            time = time_in(self._text[piece.lead : piece.end]) if self._tells_times else None
            if piece.style or (is_cameras and not _leaves_the_camera(piece)):
                is_event = False
            elif time and piece.link == "then":
                is_event = time.amount > 0
            elif not self._has_scene:
                is_event = False
            elif piece.link:
                is_event = starts_event(piece, previous, series, self._is_description)
            elif in_series and previous:
                is_event = series.continues(piece, previous, next(iter(following), None), self._is_description)
            else:
                is_event = self._stands_as_event(piece, opens_sentence=piece is opening)
            if is_event:
                self._keep_as_event(piece)
                self.onsets[self.events] = time
                if had_scene and index == 1 and previous and previous.words[0] in ("as", "while"):
                    previous.owner = piece.owner  # it cannot stand without its main clause
                if in_series and not piece.after_and and not series.leads_to_then(piece):
                    self._split_closing_and(piece, following)
            else:
                self._keep(piece, self.events if self._extends_event(piece, previous, following) else SCENE)
            series.note(piece, is_event)
            previous = previous if piece.whole_clip else piece

    def _split_closing_and(self, piece: Piece, following: list[Piece]) -> None:
        """In "stops, sniffs the air and runs off", the last action has no comma before it."""
        assert piece.clause
        goes_on = following and (following[0].after_and or find_next_action(following[0].words, piece.clause.form))
        if goes_on or piece.clause.has_subject:
            return
        at = self._text.rfind(" and ", piece.start, piece.end)
        if at < 0 or ")" in self._text[at : piece.end]:
            return
        words = words_of(self._text[at + 5 : piece.end])
        if action := find_next_action(words, piece.clause.form, after_plural_noun=True):
            self._keep_as_event(Piece(at + 1, at + 5, piece.end, "", words=words, clause=action))
            piece.end = at

    def _stands_as_event(self, piece: Piece, opens_sentence: bool) -> bool:
        """A new sentence, or a clause after a scene with no verb: "a calm bay, a storm rolls in"."""
        clause = piece.clause
        if not (clause and clause.has_subject) or piece.words[0] in _NOT_SUBJECTS:
            return False
        if not opens_sentence and not (self._has_whole_scene and piece.words[0] in _SUBJECT_STARTS):
            return False
        if not lex.ORDERING_ADVERBS.isdisjoint(clause.subject):
            return not clause.is_state
        if self._is_description:
            sets_in = clause.is_same_actor and (clause.lemma == "stop" or _BEGINS.search(" ".join(piece.words)))
            is_plain = clause.comes_into_view or (clause.is_change and clause.lemma in lex.UNMISTAKABLE_VERBS)
            return bool(sets_in or is_plain) and clause.head not in lex.AMBIENT_SUBJECTS
        return clause.is_change or (self.events > 0 and not clause.is_background and clause.form is not Form.PAST)

    def _extends_event(self, piece: Piece, previous: Piece | None, following: list[Piece]) -> bool:
        """Whether a phrase after an event says more about it. Loose tags are taken for style."""
        if not self.events or piece.style:
            return False
        words = piece.words
        names_event = any(is_content(w) and w in self._event_words and w not in self._scene_words for w in words[:4])
        if previous is None or previous.owner == SCENE:
            refers_back = not previous and self.pieces[-1].owner != SCENE and words[0] in _REFERRING
            after_style = bool(previous and previous.style and piece.clause and not piece.clause.is_state)
            return (names_event or refers_back or after_style) and not mentions_style(words)
        if piece.link or is_chinese(words[0][0]):
            return True
        is_credit = words[0] == "by" and self._text[piece.start + 3 : piece.start + 4].isupper()
        if is_credit or words[0] in lex.CREDIT_WORDS or mentions_style(piece.clause.subject if piece.clause else words):
            return False
        in_list = piece.after_and or "and" in words or any(map(_ends_a_list, following))
        is_tag = not piece.clause and (is_content(words[0]) or is_adjective(words[0]) or is_adverb(words[0]))
        has_participle = any(word.endswith("ing") and inflection(word) for word in words[:4])
        return self._is_description or not is_tag or names_event or in_list or has_participle


def _leaves_the_camera(piece: Piece) -> bool:
    """As "then a deer appears" does after "The camera circles a lake", and "then it holds" does not."""
    return piece.link in ("then", "where") and piece.clause is not None and piece.clause.head not in ("", "it")


def _ends_a_list(piece: Piece) -> bool:
    return piece.after_and and not (piece.clause or piece.link or mentions_style(piece.words))


def _time_order(first: Piece, second: Piece) -> tuple[Piece, Piece] | None:
    """The earlier and later half of "After A, B", "When A, B", "Before B, A" or "B after A"."""
    if first.link in ("after", "when") and not second.link:
        earlier, later = first, second
    elif (first.link in ("before", "until", "till") and not second.link) or (second.link == "after" and not first.link):
        earlier, later = second, first
    else:
        return None
    if second.style or not later.clause:
        return None
    if (later.clause.is_background if second.link else later.clause.is_state) and not later.clause.is_passive:
        return None
    if earlier.clause is None:
        is_gerund = earlier is first and first.link == "after" and first.words[0].endswith("ing")
        return (earlier, later) if is_gerund and later.clause.is_change else None
    is_history = earlier.clause.form is Form.PAST and later.clause.form is not Form.PAST
    only_tells_the_time = earlier.clause.is_state or is_history
    return None if earlier.link and only_tells_the_time else (earlier, later)
