"""Finds a dictionary's concepts in text, and asserts each mention."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.notes import roles
from phenoloom.notes.assertions import assert_mentions, longest_matches
from phenoloom.notes.concepts import ASSERTIONS
from phenoloom.notes.dictionary import Dictionary
from phenoloom.notes.lexicon import english
from phenoloom.notes.phrases import PhraseFinder
from phenoloom.notes.words import Words, words_of
from phenoloom.runtime.errors import InputError

_ENGLISH = roles.AND | roles.AUXILIARY | roles.VERB | roles.OF | roles.WITH


@dataclass(frozen=True)
class Mentions:
    """One row for each concept of each mention, in text order."""

    text: np.ndarray  # Which of the texts holds it.
    position: np.ndarray  # Where it begins in that text, in bytes.
    concept: np.ndarray  # A position in the dictionary's codes.
    assertion: np.ndarray  # A position in ASSERTIONS.
    foreign: np.ndarray  # (texts,): whether each text seems not to be English.


class Annotator:
    """Safe to use from several threads at once."""

    def __init__(self, dictionary: Dictionary) -> None:
        self._lexicon = english()
        self._finder = PhraseFinder(dictionary.terms)
        # A sense is a pattern with the capitals that it asks for: "ALL" and "all" are two.
        usable = (self._finder.pattern >= 0) & _has_letters(dictionary.terms)
        sense = self._finder.pattern.astype(np.int64) << 3 | _capitals_needed(dictionary.terms)
        pairs = np.unique((sense << 31 | dictionary.concept)[usable])
        self._concept = (pairs & (2**31 - 1)).astype(np.int32)
        senses, first = np.unique(pairs >> 31, return_index=True)
        self._senses = np.concatenate([[-1], senses])
        self._first_concept = np.concatenate([[0], first, [len(pairs)]])
        self.has_ambiguous_terms = len(senses) < len(pairs)

    def annotate(self, words: Words) -> Mentions:
        role = self._lexicon.roles_of(words)
        mentions = longest_matches(self._senses_found(words, role), len(role))
        assertion = (
            assert_mentions(words, role, mentions) if len(mentions) else np.empty(0, np.int8)
        )
        first = self._first_concept[mentions[:, 0]]
        concepts = self._first_concept[mentions[:, 0] + 1] - first
        mention = np.repeat(np.arange(len(mentions)), concepts)
        rows = np.arange(len(mention)) + (first + concepts - np.cumsum(concepts))[mention]
        start = mentions[mention, 1]
        foreign, native = (
            np.diff(np.searchsorted(np.flatnonzero(role & flags), words.first))
            for flags in (roles.FOREIGN, _ENGLISH)
        )
        return Mentions(
            np.searchsorted(words.first, start, "right") - 1,
            words.position[start],
            self._concept[rows],
            assertion[mention],
            foreign > 2 * native + 1,
        )

    def _senses_found(self, words: Words, role: np.ndarray) -> np.ndarray:
        """(sense, start, stop) of each match, in the sense with most capitals that it has."""
        matches = self._finder.find(words)
        pattern, start, stop = matches.T
        capitals = np.zeros(len(matches), np.int64)
        for step in range(_ABBREVIATION_WORDS):
            word = np.minimum(start + step, stop - 1)
            capitals += words.capitals[words.form[word]] * (start + step < stop)
        # In "ALL SYSTEMS NEGATIVE" capitals say nothing.
        following = role[np.minimum(stop, len(role) - 1)] * (stop < len(role))
        shouted = following & (roles.UPPER | roles.LINE | roles.LINK | roles.WITH) == roles.UPPER
        capitals[shouted & (role[start] & roles.EVERYDAY != 0) & (stop == start + 1)] = 0
        sense = np.searchsorted(self._senses, pattern << 3 | np.minimum(capitals, 7), "right") - 1
        found = self._senses[sense] >> 3 == pattern
        return np.column_stack([sense, start, stop])[found]


_ABBREVIATION_WORDS = 4


def assert_phrase(phrase: str, sentence: str) -> str:
    """The assertion of `phrase` in `sentence`, which is matched whatever its case.

    Where it stands several times, a place that is written exactly like it is preferred.
    """
    words = words_of(pa.array([sentence], pa.string()))
    matches = longest_matches(
        PhraseFinder(pa.array([phrase], pa.string())).find(words), len(words.form)
    )
    if len(matches) == 0:
        raise InputError("The phrase is not in the sentence. Give it in whole words, as written.")
    assertions = assert_mentions(words, english().roles_of(words), matches)
    text, wanted = sentence.encode(), re.compile(re.escape(phrase.strip().encode()) + rb"(?!['\w])")
    exact = [bool(wanted.match(text, at)) for at in words.position[matches[:, 1]]]
    return ASSERTIONS[assertions[np.argmax(exact)]]


def _has_letters(terms: pa.Array) -> np.ndarray:
    """Numbers, signs and lone letters would match all over a note."""
    return np.asarray(pc.match_substring_regex(terms, r"\pL.*[\pL\pN]|\pN.*\pL|[^\PL\p{Latin}]"))


def _capitals_needed(terms: pa.Array) -> np.ndarray:
    """How many capitals a mention must have: those of a short abbreviation, else none."""
    short = np.flatnonzero(pc.utf8_length(terms).to_numpy() <= 8)
    candidates = terms.take(short)
    letters, capitals = (
        pc.count_substring_regex(candidates, kind).to_numpy() for kind in (r"\pL", r"\p{Lu}")
    )
    abbreviation = (letters <= 2) | ((letters <= 4) & (capitals >= 2))
    if len(short) < len(terms) and not pc.any(pc.match_substring_regex(terms, r"\p{Ll}")).as_py():
        # In a dictionary typed in capitals, GOUT and RASH are words.
        everyday = [
            english().words.get(t.lower(), 0) & roles.EVERYDAY for t in candidates.to_pylist()
        ]
        abbreviation &= (letters <= 3) | np.array(everyday, bool)
    needed = np.zeros(len(terms), np.int64)
    needed[short] = capitals * abbreviation
    return needed
