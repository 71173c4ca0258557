"""Decides which phrases of plain English are events. In doubt a phrase is not: a false split does more harm."""

from . import lexicon as lex
from .grammar import (
    Clause,
    Form,
    after_last_and,
    ends_in_s,
    find_next_action,
    inflection,
    is_adverb,
    is_content,
    is_participle,
)
from .links import happens_there, starts_event
from .mending import mend
from .pieces import SCENE, Piece, Split, assemble, cut
from .style import is_style, mentions_style, words_of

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
        elif not piece.style or len(piece.words) > 4:  # "the camera pans across a quiet lake" sets a scene too
            self._scene_words.update(piece.words)
            self._has_scene = True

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
        last_then = max((i for i, piece in enumerate(sentence) if piece.link == "then" and not piece.style), default=-1)
        where = next((i for i, piece in enumerate(sentence) if piece.link == "where" and happens_there(piece)), -1)
        action = previous.clause if previous else None
        form = action.form if action else None
        camera_acts = False
        for index, piece in enumerate(sentence):
            following = sentence[index + 1 : index + 5]
            if previous and piece.link in ("", "then", "before"):
                _reread(piece, previous, form, index < last_then, camera_acts)
            clause = piece.clause
            in_series = form is not None and not piece.link and clause is not None
            if piece.style or not self._has_scene:
                is_event = False
            elif piece.link == "then":
                is_event = True
            elif index < where:
                is_event = False  # "a factory before the shift starts where ..." is all scene up to there
            elif piece.link:
                is_event = previous is not None and starts_event(piece, previous, action)
            elif in_series and previous:
                is_event = self._continues_series(piece, previous, following, index < last_then)
            else:
                is_event = self._stands_as_event(piece, sentence[0])
            if is_event:
                self._keep_as_event(piece)
                if in_series and not piece.after_and and index > last_then:
                    self._split_closing_and(piece, following)
            else:
                self._keep(piece, self.events if self._extends_event(piece, previous, following) else SCENE)
            if clause and (clause.has_subject or not piece.style):
                camera_acts = piece.style
            if clause and not piece.style and (is_event or piece.link in ("", "then")):
                action, form = clause, clause.form
            elif form is None and index < last_then and sentence[last_then].words[0].endswith("ing"):
                form = Form.GERUND if any(word.endswith("ing") for word in piece.words[1:]) else None
            previous = piece

    def _continues_series(self, piece: Piece, previous: Piece, following: list[Piece], leads_to_then: bool) -> bool:
        clause = piece.clause
        assert clause
        if self._is_description and not leads_to_then:
            return clause.is_same_actor and clause.is_change and piece.after_and and previous.owner != SCENE
        if leads_to_then or previous.link == "then":
            if clause.is_same_actor:
                return clause.lemma not in ("have", "wear")
            is_known_thing = clause.subject[0] == "the" and clause.head not in lex.AMBIENT_SUBJECTS
            is_done_to = clause.lemma == "be" and any(map(is_participle, clause.rest[:1]))
            is_action = is_done_to or (not clause.is_state and (is_known_thing or clause.has_object))
            return clause.form is not Form.PAST and (is_action or not clause.is_background)
        if clause.is_change or not clause.is_same_actor or clause.is_state:
            return clause.is_change
        if previous.owner != SCENE:
            return True
        # "A gorilla grunts, waits, and walks off": what comes next decides whether the row is a series.
        rest = following[0].words if following and not following[0].link else after_last_and(piece.words)
        last = find_next_action(rest, clause.form)
        return last is not None and not last.is_state and not (last.is_background and clause.is_background)

    def _split_closing_and(self, piece: Piece, following: list[Piece]) -> None:
        """In "stops, sniffs the air and runs off", the last action has no comma before it."""
        assert piece.clause
        if following and (following[0].after_and or find_next_action(following[0].words, piece.clause.form)):
            return
        at = self._text.rfind(" and ", piece.start, piece.end)
        if at < 0 or ")" in self._text[at : piece.end]:
            return
        words = words_of(self._text[at + 5 : piece.end])
        if action := find_next_action(words, piece.clause.form, after_plural_noun=True):
            self._keep_as_event(Piece(at + 1, at + 5, piece.end, "", words=words, clause=action))
            piece.end = at

    def _stands_as_event(self, piece: Piece, first: Piece) -> bool:
        """A new sentence, or a clause after a scene with no verb: "a calm bay, a storm rolls in"."""
        clause = piece.clause
        if not (clause and clause.has_subject) or piece.words[0] in _NOT_SUBJECTS:
            return False
        if piece is not first:
            # "In a kitchen, a chef drops a plate" is one clause, unless an earlier sentence set the scene.
            opener = first.words[0]
            only_opens = first.link or not (is_content(opener) or opener in lex.DETERMINERS or opener in lex.ADJECTIVES)
            if (only_opens or first.style) and first is self.pieces[0] and self._scene_words <= set(first.words):
                return False
            if piece.words[0] not in _SUBJECT_STARTS:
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
        if mentions_style(words) and (not piece.clause or (is_style(words[-3:], None) and not names_event)):
            return False
        if words[0] in ("trending", "inspired", "directed") or (
            words[0] == "by" and self._text[piece.start + 3 :][:1].isupper()
        ):
            return False
        in_list = any(
            other.after_and and not (other.clause or other.link or mentions_style(other.words)) for other in following
        )
        is_tag = is_content(words[0]) or words[0] in lex.ADJECTIVES
        has_participle = any(word.endswith("ing") and inflection(word) for word in words[:4])
        return bool(
            not is_tag or piece.clause or names_event or piece.after_and or in_list or has_participle or "and" in words
        )


def _time_order(first: Piece, second: Piece) -> tuple[Piece, Piece] | None:
    """The earlier and later half of "After A, B", "When A, B", "Before B, A" or "B after A"."""
    if first.link in ("after", "when") and not second.link:
        earlier, later = first, second
    elif (first.link in ("before", "until", "till") and not second.link) or (second.link == "after" and not first.link):
        earlier, later = second, first
    else:
        return None
    if second.style or not later.clause or later.clause.is_state or (second.link and later.clause.is_background):
        return None
    if earlier.clause is None:
        is_gerund = earlier is first and first.link == "after" and first.words[0].endswith("ing")
        return (earlier, later) if is_gerund and later.clause.is_change else None
    only_tells_the_time = earlier.clause.is_state or (earlier.clause.form is Form.PAST) > (
        later.clause.form is Form.PAST
    )
    return None if earlier.link and only_tells_the_time else (earlier, later)


def _reread(piece: Piece, previous: Piece, form: Form | None, leads_to_then: bool, camera_acts: bool) -> None:
    """Read a phrase again, now that it may be one more verb for the last subject."""
    first_word = next((word for word in piece.words if not is_adverb(word)), "")
    if camera_acts and piece.link and (first_word.endswith("ing") or ends_in_s(first_word) or inflection(first_word)):
        piece.style = piece.style or piece.clause is None  # "The camera pans left, then rises"
        return
    # "then takes a photo" only sounds like style.
    if form is None or piece.link == "before" or (piece.style and (piece.clause or first_word in lex.STYLE_WORDS)):
        return
    after_plural_noun = ends_in_s(previous.words[-1]) and not (previous.clause and not previous.clause.rest)
    action = find_next_action(piece.words, form, after_plural_noun and piece.link != "then")
    could_be_any_verb = is_content(first_word) and not inflection(first_word) and not ends_in_s(first_word)
    # Between an action and "then", a phrase with an object is an action, even if its verb is misspelt.
    in_place_of_action = leads_to_then and previous.clause and not (action or piece.clause or after_plural_noun)
    if in_place_of_action and could_be_any_verb and not lex.DETERMINERS.isdisjoint(piece.words[1:]):
        action = Clause([], first_word, form, piece.words[1:])
    if action and (not piece.style or action.has_object or (piece.link and inflection(first_word))):
        piece.clause, piece.style = action, False
