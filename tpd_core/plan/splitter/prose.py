"""Decides which phrases of plain English are events. In doubt a phrase is not: a false split does more harm."""

from . import lexicon as lex
from .grammar import Form, find_next_action, inflection, is_adjective, is_adverb, is_content
from .links import happens_there, starts_event
from .mending import mend
from .pieces import SCENE, Piece, Split, assemble, cut
from .series import Series
from .style import mentions_style, names_a_thing, words_of

# Prompts longer than this dwell on small gestures, so a sentence there needs more than a verb to be an event.
_DESCRIPTION_WORDS = 60
_NOT_SUBJECTS = lex.SUBORDINATORS | lex.PREPOSITIONS
_SUBJECT_STARTS = lex.DETERMINERS | lex.SUBJECT_PRONOUNS


def split_prose(prompt: str) -> Split:
    pieces = mend(prompt, cut(prompt))
    if len(pieces) > 1:
        reader = _Reader(prompt, is_description=sum(len(piece.words) for piece in pieces) > _DESCRIPTION_WORDS)
        starts = [index for index, piece in enumerate(pieces) if piece.mark == "."]
        for start, end in zip(starts, [*starts[1:], len(pieces)], strict=True):
            reader.read(pieces[start:end])
        if reader.events:
            early, events = assemble(prompt, reader.pieces)
            if early and events:
                return Split(prompt, early, tuple(events.values()))
    return Split(prompt, prompt)


class _Reader:
    """Goes through the sentences and gives each piece to the scene or to an event."""

    def __init__(self, text: str, is_description: bool) -> None:
        self.pieces: list[Piece] = []
        self.events = 0
        self._text = text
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
        if not earlier.clause:
            self._lend_subject(later)
        elif self._has_scene and earlier.clause.is_change:
            self.events += 1
            earlier.owner = self.events
        self.events += 1
        earlier.lead, later.owner = earlier.start, self.events
        for piece in pair:
            self._keep(piece, piece.owner)
        self._read_in_order(sentence[at + 2 :], pair[1])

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

    def _lend_subject(self, main: Piece) -> None:
        """In "After finishing his tea, a man stands up", the scene needs the man."""
        subject = main.clause.subject if main.clause else []
        end = main.start + len(" ".join(subject))
        if words_of(self._text[main.start : end]) == subject:
            self._keep(Piece(main.start, main.start, end, ".", words=subject), SCENE)

    def _read_in_order(self, sentence: list[Piece], previous: Piece | None) -> None:
        where = next((i for i, piece in enumerate(sentence) if piece.link == "where" and happens_there(piece)), -1)
        series = Series(sentence, previous.clause if previous else None)
        for index, piece in enumerate(sentence):
            following = sentence[index + 1 : index + 5]
            if previous:
                series.reread(piece, previous)
            in_series = series.form is not None and not piece.link and piece.clause is not None
            if piece.style or not self._has_scene:
                is_event = False
            elif piece.link == "then":
                is_event = True
            elif index < where:
                is_event = False  # "a factory before the shift starts where ..." is all scene up to there
            elif piece.link:
                is_event = previous is not None and starts_event(piece, previous, series)
            elif in_series and previous:
                is_event = series.continues(piece, previous, next(iter(following), None), self._is_description)
            else:
                is_event = self._stands_as_event(piece)
            if is_event:
                self._keep_as_event(piece)
                if in_series and not piece.after_and and not series.leads_to_then(piece):
                    self._split_closing_and(piece, following)
            else:
                self._keep(piece, self.events if self._extends_event(piece, previous, following) else SCENE)
            series.note(piece, is_event)
            previous = piece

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

    def _stands_as_event(self, piece: Piece) -> bool:
        """A new sentence, or a clause after a scene with no verb: "a calm bay, a storm rolls in"."""
        clause = piece.clause
        if not (clause and clause.has_subject) or piece.words[0] in _NOT_SUBJECTS:
            return False
        if piece.mark != "." and not (self._has_whole_scene and piece.words[0] in _SUBJECT_STARTS):
            return False
        if not lex.ORDERING_ADVERBS.isdisjoint(clause.subject):
            return not clause.is_state
        if self._is_description:
            return (
                clause.is_change and clause.lemma in lex.UNMISTAKABLE_VERBS and clause.head not in lex.AMBIENT_SUBJECTS
            )
        return clause.is_change or (self.events > 0 and not clause.is_background and clause.form is not Form.PAST)

    def _extends_event(self, piece: Piece, previous: Piece | None, following: list[Piece]) -> bool:
        """Whether a phrase after an event says more about it. Loose tags are taken for style."""
        if not self.events or piece.style:
            return False
        words = piece.words
        names_event = any(is_content(w) and w in self._event_words and w not in self._scene_words for w in words[:4])
        if previous is None or previous.owner == SCENE:
            refers_back = (
                previous is None
                and self.pieces[-1].owner != SCENE
                and words[0] in lex.SUBJECT_PRONOUNS | lex.POSSESSIVES
            )
            after_style = (
                previous is not None and previous.style and piece.clause is not None and not piece.clause.is_state
            )
            return (names_event or refers_back or after_style) and not mentions_style(words)
        if piece.link:
            return True
        is_credit = words[0] == "by" and self._text[piece.start + 3 : piece.start + 4].isupper()
        if is_credit or words[0] in lex.CREDIT_WORDS or mentions_style(piece.clause.subject if piece.clause else words):
            return False
        in_list = piece.after_and or "and" in words or any(map(_ends_a_list, following))
        is_tag = is_content(words[0]) or is_adjective(words[0]) or is_adverb(words[0])
        has_participle = any(word.endswith("ing") and inflection(word) for word in words[:4])
        return not is_tag or piece.clause is not None or names_event or in_list or has_participle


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
