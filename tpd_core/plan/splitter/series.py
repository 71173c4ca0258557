"""Tells a row of actions ("stops, sniffs the air, and runs off") from a list of things or a description."""

from . import lexicon as lex
from .grammar import Clause, Form, after_last_and, ends_in_s, find_next_action, first_non_adverb, inflection, is_content
from .pieces import SCENE, Piece


class Series:
    """Follows the verbs of one sentence. `action` is the last one that was not the camera's."""

    def __init__(self, sentence: list[Piece], action: Clause | None) -> None:
        self.action = action
        self.form = action.form if action else None
        self._is_passive = False
        self._lists_shots = False
        self._last_then = next((p for p in reversed(sentence) if p.link == "then" and not p.style), None)

    def leads_to_then(self, piece: Piece) -> bool:
        """A later "then" shows that the sentence tells things in order."""
        return self._last_then is not None and piece.start < self._last_then.start

    def note(self, piece: Piece, is_event: bool) -> None:
        clause = piece.clause
        self._lists_shots = self._lists_shots or _names_a_shot(piece)
        if clause and not piece.style and (is_event or piece.link in ("", "then")):
            if clause.has_subject:
                self._is_passive = clause.is_passive
            self.action, self.form = clause, clause.form if clause.has_subject else self.form or clause.form
        elif self.form is None and self._last_then and self._last_then.words[0].endswith("ing"):
            self.form = Form.GERUND if any(word.endswith("ing") for word in piece.words[1:]) else None

    def reread(self, piece: Piece, previous: Piece) -> None:
        """Read a phrase again, now that it may be one more verb for the last subject."""
        first = first_non_adverb(piece.words)
        if self._lists_shots and piece.link and _names_a_shot(piece):
            piece.style = True  # "Wide shot of the farm, then a close-up of the hen"
        is_surely_style = piece.style and (piece.clause or first in lex.STYLE_WORDS or self._lists_shots)
        if self.form is None or piece.link not in ("", "then", "that") or is_surely_style:
            return
        after_plural_noun = ends_in_s(previous.words[-1]) and not (previous.clause and not previous.clause.rest)
        action = find_next_action(piece.words, self.form, after_plural_noun and not piece.link)
        if not (action or piece.clause) and self.action and self.leads_to_then(piece):
            action = self._loose_action(piece.words, first, after_plural_noun)
        # "then takes a photo" only sounds like style.
        if action and (not piece.style or action.has_object or (piece.link and inflection(first))):
            piece.clause, piece.style = action, False

    def _loose_action(self, words: list[str], first: str, after_plural_noun: bool) -> Clause | None:
        """Between an action and "then", a verb counts in the wrong form too, or misspelt."""
        lemma, form = inflection(first) or (first, None)
        clause = Clause([], lemma, form or Form.SINGULAR, words[words.index(first) + 1 :] if first else [])
        if form is Form.GERUND:  # "strikes a match, making a flame" tells what follows; "wearing a hat" does not
            return clause if lemma in lex.RESULT_VERBS else None
        if form is Form.PAST or first.endswith("ed"):  # "is folded, sealed, and then posted"
            return clause if self._is_passive or clause.has_object else None
        if form is None:
            is_verb = is_content(first) and not (ends_in_s(first) or after_plural_noun)
            return clause if is_verb and not lex.DETERMINERS.isdisjoint(clause.rest) else None
        return clause if clause.has_object or lemma in lex.CHANGE_VERBS else None

    def continues(self, piece: Piece, previous: Piece, following: Piece | None, is_description: bool) -> bool:
        """Whether a phrase with a verb, after a comma, is the next event."""
        clause, action = piece.clause, self.action
        assert clause
        closes_events = piece.after_and and previous.owner != SCENE
        if is_description and not self.leads_to_then(piece):
            return closes_events and clause.is_same_actor and clause.is_change
        if self.leads_to_then(piece) or previous.link == "then" or closes_events:
            after_action = action is not None and (action.is_passive or not action.is_background)
            if clause.is_same_actor:
                return after_action or clause.lemma not in ("have", "wear")
            is_known_thing = clause.subject[0] == "the" and clause.head not in lex.AMBIENT_SUBJECTS
            acts = not clause.is_state and (after_action or is_known_thing or clause.has_object)
            return clause.form is not Form.PAST and (acts or clause.is_passive or not clause.is_background)
        if clause.is_change or not clause.is_same_actor or clause.is_state:
            return clause.is_change
        if previous.owner != SCENE:
            return True
        # "A gorilla grunts, waits, and walks off": what comes next decides whether the row is a series.
        rest = following.words if following and not following.link else after_last_and(piece.words)
        last = find_next_action(rest, clause.form)
        return last is not None and not last.is_state and not (last.is_background and clause.is_background)


def _names_a_shot(piece: Piece) -> bool:
    return not lex.SHOT_WORDS.isdisjoint(piece.clause.subject[:4] if piece.clause else piece.words[:4])
