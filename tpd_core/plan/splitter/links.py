"""Tells a connective that starts an event from its look-alikes."""

from . import lexicon as lex
from .grammar import Clause, Form, after_last_and, find_next_action, inflection, is_participle
from .pieces import Piece
from .series import Series


def starts_event(piece: Piece, previous: Piece | None, series: Series, is_description: bool) -> bool:
    action = series.action
    if piece.link == "then":  # in a long description, "the thumb, then the fingers" only lists things
        return bool(piece.clause or piece.words[0] != "the" or not is_description)
    if previous is None:
        return False
    match piece.link:
        case "where":
            return _happens_there(piece) and (piece.words[0] in lex.SINGULAR_DETERMINERS or not is_description)
        case "followed by":
            return _follows_in_time(piece, previous, action)
        case "that" | "which" if action and series.leads_to_then(piece):
            return piece.clause is not None and not piece.clause.has_subject and piece.clause.lemma in lex.CHANGE_VERBS
        case "that" | "which":
            return action is None and _breaks(piece)
        case "when" | "before" if previous.words[-1] == "moment" or (
            action is None and previous.words[-1] in lex.TIME_NOUNS
        ):
            return False
        case "before" if (verb := inflection(piece.words[0])) and verb[1] is Form.GERUND:
            # "stretches before jumping down". After "then" it only says how that event ends.
            return _is_under_way(previous, action) and previous.link != "then" and verb[0] not in lex.STATE_VERBS
        case "before" if not _is_under_way(previous, action):
            # "a calm sea before a storm hits" tells a story; "a factory before the shift starts" tells the time.
            return piece.words[0] in lex.SINGULAR_DETERMINERS and _happens_next(piece.clause, action)
        case "when" if previous.link == "then":
            return False  # it only says what prompts that event
        case "when" if piece.clause and piece.clause.is_same_actor and piece.clause.goes_on:
            return False  # "smiles when she sings"
        case "until" | "till" if piece.clause and piece.clause.lemma == "be":
            return True
        case "after":
            return False
    return _happens_next(piece.clause, action)


def _happens_there(piece: Piece) -> bool:
    """Whether a "where" clause is an event, and not "where he grew up" or "where children play"."""
    clause = piece.clause
    if clause is None or piece.style or clause.form is Form.PAST or clause.is_state:
        return False
    are_any = clause.form is Form.PLURAL and clause.subject[0] not in lex.COUNTING_WORDS - {"the"}
    is_always_there = clause.head in lex.AMBIENT_SUBJECTS and clause.subject[0] == "the"
    if clause.goes_on and (are_any or is_always_there or clause.lemma in lex.RESTING_VERBS):
        second = find_next_action(after_last_and(piece.words), clause.form)
        return second is not None and second.is_change
    return True


def _is_under_way(previous: Piece, action: Clause | None) -> bool:
    return action is not None or any(map(is_participle, previous.words))


def _happens_next(clause: Clause | None, action: Clause | None) -> bool:
    if clause is None or clause.is_state or (clause.head in lex.AMBIENT_SUBJECTS and clause.goes_on):
        return False
    return clause.form is not Form.PAST or (action is not None and action.form is Form.PAST)


def _follows_in_time(piece: Piece, previous: Piece, action: Clause | None) -> bool:
    if piece.words[0] in lex.POSSESSIVES or previous.words[-1] in ("is", "are", "being", "closely"):
        return False
    can_follow = any(word in lex.FOLLOWERS or word[:-1] in lex.FOLLOWERS for word in piece.words[:5])
    return not can_follow or (action is not None and action.is_change)


def _breaks(piece: Piece) -> bool:
    """As in "a stack of plates that slips and shatters", but not "a prism that scatters light"."""
    verbs = filter(None, map(inflection, piece.words[:8]))
    breaks = any(lemma in lex.BREAKING_VERBS and form is Form.SINGULAR for lemma, form in verbs)
    return breaks and not {"light", "sunlight", "with"}.intersection(piece.words)
