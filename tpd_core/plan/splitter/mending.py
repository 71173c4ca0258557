"""Undoes the cuts that fell inside a phrase: between adjectives, or between a subject and its verb."""

from . import lexicon as lex
from .grammar import ends_in_s, find_clause, first_non_adverb, inflection, is_adjective, is_adverb, is_participle
from .pieces import Piece
from .style import words_of

_MAX_PHRASE_WORDS = 40
_LINKS_BEFORE_CLAUSES = ("where", "when", "until", "till", "before", "after", "then")


def mend(text: str, pieces: list[Piece]) -> list[Piece]:
    mended: list[Piece] = []
    has_scene = False
    for index, piece in enumerate(pieces):
        last = mended[-1] if mended else None
        if last and piece.start < last.end:
            continue
        if last and piece.mark == "," and not piece.link and text[piece.start] in "\"“'「":
            last.end = piece.end  # speech stays with its verb
            continue
        if last and piece.mark != "." and not last.whole_clip and len(last.words) < _MAX_PHRASE_WORDS:
            is_plain = not (piece.link or piece.after_and or piece.style or last.style)
            in_adjectives = is_plain and _lacks_its_noun(last.words)
            # "... . The cat then jumps", "... where a storm suddenly rolls in"
            is_adverb_here = piece.link == "then" and not (piece.mark or piece.after_and or last.clause)
            is_adverb_here = is_adverb_here and (_starts_with_verb(piece) or text[piece.lead] in "突忽")
            if in_adjectives or (is_adverb_here and (has_scene or last.style)):
                last.absorb(piece, text)
                last.link = piece.link or last.link
                continue
        if last and not last.style and (last.words[0] not in lex.PREPOSITIONS or piece.mark == "."):
            has_scene = True
        if piece.link in _LINKS_BEFORE_CLAUSES and not piece.clause and not _starts_with_verb(piece):
            _reach_for_verb(text, piece, pieces[index + 1 : index + 4])
        mended.append(piece)
    return mended


def _lacks_its_noun(words: list[str]) -> bool:
    """As "a tall" does, or "sips from a chipped"."""
    for word in reversed(words[-6:]):
        if not (is_adjective(word) or (is_participle(word) and word.endswith("ed")) or is_adverb(word)):
            opens_phrase = word in lex.DETERMINERS or word in ("of", "with")
            return opens_phrase and word != words[-1] and not is_adverb(words[-1]) and word != "her"
    return False


def _starts_with_verb(piece: Piece) -> bool:
    word = first_non_adverb(piece.words)
    return inflection(word) is not None or ends_in_s(word)


def _reach_for_verb(text: str, piece: Piece, following: list[Piece]) -> None:
    """As in "where a deer, a fox and a hare walk in". A fronted "After the rain, ..." ends at its comma."""
    if piece.mark == "." and piece.link != "then":
        return
    for other in following:
        if other.mark == "." or other.style or other.link not in ("", "that", "which"):
            return
        if find_clause(words_of(text[piece.start : other.end])):
            piece.absorb(other, text)
            return
