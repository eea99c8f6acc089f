"""Finds phrases among words, with an Aho-Corasick automaton over word numbers.

Numbering the words makes every match fall on word boundaries, and makes the automaton about a
third of the size that it would have over letters.
"""

from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ahocorasick_rs import BytesAhoCorasick

from phenoloom.notes import roles
from phenoloom.notes.words import Words, words_of

_PHRASES_AT_ONCE = 100_000


class PhraseFinder:
    """Phrases with the same words share a pattern; `pattern` is (phrases,), -1 for no words."""

    def __init__(self, phrases: pa.Array) -> None:
        self._numbers: dict[str, int] = {}  # 0 stands for every other word.
        numbered = list(self._number(phrases))
        numbers, lengths = (np.concatenate(arrays) for arrays in zip(*numbered, strict=True))
        self._width = max(2, -(-len(self._numbers).bit_length() // 7))
        offsets = np.concatenate([[0], np.cumsum(lengths)]) * self._width
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self._encode(numbers))]
        keys = pa.Array.from_buffers(pa.large_binary(), len(phrases), buffers)
        encoded = pc.if_else(lengths > 0, keys, None).dictionary_encode()
        self.pattern = encoded.indices.fill_null(-1).to_numpy()
        patterns = encoded.dictionary
        self.n_patterns = len(patterns)
        self._automaton = BytesAhoCorasick(
            chain.from_iterable(
                patterns.slice(start, _PHRASES_AT_ONCE).to_pylist()
                for start in range(0, len(patterns), _PHRASES_AT_ONCE)
            )
        )

    def find(self, words: Words) -> np.ndarray:
        """Every match, as (matches, 3) rows of pattern, first word and one past the last word.

        Matches may overlap, but none runs over an empty line or into the next text.
        """
        known = map(self._numbers.get, words.spellings.to_pylist(), repeat(0))
        forms = self._encode(np.fromiter(known, np.int32, len(words.spellings)))
        haystack = forms.take(words.form, axis=0).tobytes()
        found = self._automaton.find_matches_as_indexes(haystack, overlapping=True)
        matches = np.fromiter(chain.from_iterable(found), np.int64, 3 * len(found)).reshape(-1, 3)
        matches[:, 1:] //= self._width
        breaks = np.flatnonzero(words.layout & roles.PARAGRAPH)
        before = np.searchsorted(breaks, matches[:, 1], "right")
        return matches[before == np.searchsorted(breaks, matches[:, 2])]

    def _number(self, phrases: pa.Array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        numbers = self._numbers
        for start in range(0, len(phrases), _PHRASES_AT_ONCE):
            words = words_of(phrases.slice(start, _PHRASES_AT_ONCE))
            forms = [numbers.setdefault(w, len(numbers) + 1) for w in words.spellings.to_pylist()]
            yield np.array(forms, np.int32)[words.form], np.diff(words.first)

    def _encode(self, numbers: np.ndarray) -> np.ndarray:
        """(numbers, width) bytes of 7 bits each. The eighth bit marks where a word begins."""
        encoded = np.empty((len(numbers), self._width), np.uint8)
        for byte in range(self._width):
            encoded[:, byte] = numbers >> 7 * byte & 0x7F
        encoded[:, 0] |= 0x80
        return encoded
