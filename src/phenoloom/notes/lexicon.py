"""The grammar and the cues, ready for look-up."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.notes import roles
from phenoloom.notes.cues import CUES
from phenoloom.notes.grammar import GRAMMAR, SIGNS
from phenoloom.notes.phrases import PhraseFinder
from phenoloom.notes.words import Words


@dataclass(frozen=True)
class Lexicon:
    words: dict[str, int]  # The roles of single words.
    phrases: PhraseFinder  # Entries of several words.
    phrase_roles: np.ndarray  # (patterns,)

    def roles_of(self, words: Words) -> np.ndarray:
        """The roles of each word by itself: (words,) int64."""
        spellings = words.spellings
        known = map(self.words.get, spellings.to_pylist(), repeat(0))
        role = np.fromiter(known, np.int64, len(spellings))
        for flag, holds in (
            (roles.CAPITAL, words.capitals > 0),
            (roles.UPPER, words.capitals > 1),
            (roles.NUMBER, pc.ascii_is_decimal(spellings)),
            (roles.LETTER, pc.match_substring_regex(spellings, "^[a-z]$")),
            (
                roles.FOREIGN,
                pc.match_substring_regex(spellings, r"^[^\PL\p{Latin}\p{Greek}]|^\p{Greek}{2}"),
            ),
        ):
            role[np.asarray(holds)] |= flag
        return role[words.form] | words.layout


@cache
def english() -> Lexicon:
    entries: dict[str, int] = defaultdict(int)
    for role, signs in SIGNS.items():
        for sign in signs:
            entries[sign] |= role
    for role, listed in (*GRAMMAR.items(), *CUES.items()):
        for entry in _expand(listed):
            entries[entry] |= role
    phrases = {entry: role for entry, role in entries.items() if " " in entry}
    finder = PhraseFinder(pa.array(list(phrases)))
    phrase_roles = np.zeros(finder.n_patterns, np.int64)
    phrase_roles[finder.pattern] = list(phrases.values())
    words = {entry: role for entry, role in entries.items() if entry not in phrases}
    return Lexicon(words, finder, phrase_roles)


def is_grammar(terms: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Which terms are only a small word such as "other" or "Was", and not its abbreviation."""
    small = [word for word, role in english().words.items() if role & roles.FUNCTION]
    spellings = pa.array([*small, *map(str.capitalize, small)], terms.type)
    return np.asarray(pc.is_in(terms, spellings))


def _expand(listed: str) -> Iterator[str]:
    for entry in listed.split(","):
        choices = [part.split("|") for part in re.split("[{}]", entry)]
        for parts in product(*choices):
            yield " ".join("".join(parts).split())
