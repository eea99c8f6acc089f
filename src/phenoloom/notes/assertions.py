"""What the text asserts about each mention: present, negated, uncertain or family."""

import numpy as np

from phenoloom.notes import roles
from phenoloom.notes.concepts import ASSERTIONS
from phenoloom.notes.lexicon import english
from phenoloom.notes.scope_kernel import mark_scopes
from phenoloom.notes.sentence_kernel import mark_sentences
from phenoloom.notes.units_kernel import choose_longest, join_units
from phenoloom.notes.words import Words

# Where scopes overlap, a denial wins ("no family history of"), and then a relative.
_PRECEDENCE = {roles.NEGATES: "negated", roles.FAMILY: "family", roles.DOUBTS: "uncertain"}
_ASSERTION_OF_MARKS = np.array(
    [
        ASSERTIONS.index(
            next((name for bit, name in _PRECEDENCE.items() if marks & bit), "present")
        )
        for marks in range(roles.ASSERTS + 1)
    ],
    np.int8,
)
_PADDING = 2  # The rules look this many units to either side.


def longest_matches(matches: np.ndarray, n_words: int) -> np.ndarray:
    """The (pattern, start, stop) rows that no longer or earlier one overlaps, in text order."""
    order = np.lexsort((matches[:, 1], matches[:, 1] - matches[:, 2]))
    chosen = np.zeros(len(matches), bool)
    choose_longest(matches, order, np.zeros(n_words, bool), chosen)
    return matches[chosen]


def assert_mentions(words: Words, role: np.ndarray, mentions: np.ndarray) -> np.ndarray:
    """Each mention's position in ASSERTIONS. `mentions` are (pattern, start, stop) rows."""
    lexicon, size = english(), len(role)
    phrases = longest_matches(lexicon.phrases.find(words), size)
    phrase_stop, term_stop = np.zeros(size, np.int32), np.zeros(size, np.int32)
    phrase_role = np.empty(size, np.int64)
    phrase_stop[phrases[:, 1]] = phrases[:, 2]
    phrase_role[phrases[:, 1]] = lexicon.phrase_roles[phrases[:, 0]]
    term_stop[mentions[:, 1]] = mentions[:, 2]

    unit = np.empty(size, np.int32)
    unit_word = np.zeros(size + 2 * _PADDING, np.int32)
    padding = roles.NOTE | roles.PARAGRAPH | roles.LINE | roles.SENTENCE
    unit_role = np.full(size + 2 * _PADDING, padding, np.int64)
    units = join_units(
        role, phrase_stop, phrase_role, term_stop, unit, unit_role[_PADDING:], unit_word[_PADDING:]
    )
    unit_role = unit_role[: units + 2 * _PADDING]
    mark_sentences(unit_role, words.position[unit_word[: len(unit_role)]])
    marks = np.zeros(len(unit_role), np.int8)
    mark_scopes(unit_role, marks)
    return _ASSERTION_OF_MARKS[marks[unit[mentions[:, 1]] + _PADDING]]
