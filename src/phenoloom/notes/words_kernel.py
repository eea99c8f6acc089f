"""Cuts UTF-8 text into words and punctuation marks."""

from typing import Any

import numpy as np

from phenoloom.notes import roles
from phenoloom.runtime.jit import kernel

# Kinds of character. A SIGN is a word by itself: punctuation, a symbol or an ideograph.
ALPHANUMERIC, BLANK, NEWLINE, HYPHEN, APOSTROPHE, SIGN = range(6)


@kernel
def _character(text: np.ndarray, at: int, stop: int, kinds: np.ndarray) -> tuple[Any, int]:
    """The kind and byte length of the character at `at`. Past `stop` all is blank."""
    if at >= stop:
        return BLANK, 1
    lead = np.int64(text[at])
    if lead < 0x80:
        return np.int64(kinds[lead]), 1
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if size == 4 or at + size > stop:
        return SIGN, min(size, stop - at)
    point = lead & (0xFF >> (size + 1))
    for following in range(at + 1, at + size):
        point = point << 6 | (text[following] & 0x3F)
    return np.int64(kinds[point]), size


@kernel
def split_words(
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    kinds: np.ndarray,
    letters: np.ndarray,
    offsets: np.ndarray,
    position: np.ndarray,
    layout: np.ndarray,
    first_word: np.ndarray,
) -> int:
    """Split each text[starts[i]:stops[i]] and return the number of words.

    Word w is letters[offsets[w]:offsets[w + 1]], begins at byte position[w] of its text, and has
    the roles layout[w]. Text i owns words first_word[i]:first_word[i + 1]. A hyphen inside a
    compound is a gap, not a word; "'s" and "'t" stay with their word.
    """
    words = used = 0
    for piece in range(len(starts)):
        first_word[piece] = words
        at, stop = starts[piece], stops[piece]
        gap = roles.NOTE | roles.PARAGRAPH | roles.LINE
        after_word = False
        while at < stop:
            kind, size = _character(text, at, stop, kinds)
            if kind == BLANK:
                gap = gap & ~roles.TIGHT if gap & roles.TIGHT else gap | roles.WIDE
            elif kind == NEWLINE:
                if not (text[at] == 13 and at + 1 < stop and text[at + 1] == 10):
                    gap |= roles.PARAGRAPH if gap & roles.LINE else roles.LINE
                    gap &= ~roles.TIGHT
            elif (
                kind == HYPHEN
                and after_word
                and _character(text, at + size, stop, kinds)[0] in (ALPHANUMERIC, NEWLINE)
            ):
                gap |= roles.HYPHENATED
            else:
                offsets[words], position[words], layout[words] = used, at - starts[piece], gap
                words += 1
                gap = roles.TIGHT
                end = at + size
                while kind == ALPHANUMERIC:
                    while end < stop and text[end] < 0x80 and kinds[text[end]] == ALPHANUMERIC:
                        end += 1
                    following, size = _character(text, end, stop, kinds)
                    if following != ALPHANUMERIC and not (
                        following == APOSTROPHE
                        and end + size < stop
                        and (text[end + size] | 32) in (115, 116)  # s or t
                        and _character(text, end + size + 1, stop, kinds)[0] != ALPHANUMERIC
                    ):
                        break
                    end += size
                size = end - at
                for byte in range(size):
                    letters[used + byte] = text[at + byte]
                used += size
            after_word = kind == ALPHANUMERIC
            at += size
    first_word[len(starts)] = words
    offsets[words] = used
    return words
