"""Chooses among overlapping matches, and joins each chosen one into a single unit."""

import numpy as np

from phenoloom.notes import roles
from phenoloom.runtime.jit import kernel

# A term that begins with such a cue still negates what follows: "no pain or fever".
_LEADING_CUE = roles.NEGATES | roles.AHEAD


@kernel
def choose_longest(
    matches: np.ndarray, order: np.ndarray, taken: np.ndarray, chosen: np.ndarray
) -> None:
    """Mark in `chosen` each match, taken in `order`, whose words are not yet `taken`."""
    for match in order:
        free = True
        for word in range(matches[match, 1], matches[match, 2]):
            free &= not taken[word]
        if free:
            chosen[match] = True
            for word in range(matches[match, 1], matches[match, 2]):
                taken[word] = True


@kernel
def join_units(
    role: np.ndarray,
    phrase_stop: np.ndarray,
    phrase_role: np.ndarray,
    term_stop: np.ndarray,
    unit: np.ndarray,
    unit_role: np.ndarray,
    unit_word: np.ndarray,
) -> int:
    """Make one unit of each phrase of the lexicon, each term and each other word.

    `phrase_stop` and `term_stop` hold, at the first word of a match, where it stops; elsewhere 0.
    A term hides the cues inside it, as in "migraine without aura". Fills `unit` (words,) and
    the first word and roles of each unit, and returns the number of units.
    """
    units = word = 0
    while word < len(role):
        stop, joined = word + 1, role[word]
        if phrase_stop[word] > 0:
            stop, joined = phrase_stop[word], joined & roles.LAYOUT | phrase_role[word]
        if term_stop[word] > stop:
            stop = term_stop[word]
            leads = joined & (_LEADING_CUE | roles.NARROW | roles.ADJACENT) == _LEADING_CUE
            joined &= roles.LAYOUT | roles.AFFIRMS | (_LEADING_CUE if leads else np.int64(0))
        else:
            for inner in range(word + 1, stop):
                if term_stop[inner] > stop:
                    stop = inner
                    break
        if term_stop[word] == stop:
            if joined & roles.EVERYDAY and joined & roles.UPPER:  # "possible ALL" has no grammar.
                joined &= roles.LAYOUT
            joined |= roles.TERM
        for inner in range(word, stop):
            unit[inner] = units
        unit_role[units], unit_word[units] = joined, word
        units += 1
        word = stop
    return units
