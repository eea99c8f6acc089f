"""Text as words. Notes, terms and cues all pass through here, so they are spelled alike."""

import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.notes import words_kernel

_HYPHENS = "-\u2010\u2011\u2012\u2013\u2014\u2212"
_APOSTROPHES = "'`\u00b4\u2018\u2019\u02bc\x92"
_NEWLINES = "\n\r\v\f\u2028\u2029"
# Scripts that are written without blanks: Thai and Lao, kana, and the ideographs.
_UNSPACED = ((0x0E00, 0x0F00), (0x3040, 0x3100), (0x3400, 0xA000))


@dataclass(frozen=True)
class Words:
    """The words of several texts, one after another."""

    first: np.ndarray  # (texts + 1,): text i owns words first[i]:first[i + 1].
    position: np.ndarray  # (words,): where each begins in its text, in bytes.
    layout: np.ndarray  # (words,): the roles that tell what stands before it.
    form: np.ndarray  # (words,): its row in the two arrays below.
    spellings: pa.Array  # (forms,): without case, accents or a possessive ending.
    capitals: np.ndarray  # (forms,): how many capital letters it was written with.


def text_bytes(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 bytes of `texts` and the (texts + 1,) offsets into them. Null is empty."""
    texts = texts.cast(pa.large_string()).fill_null("")
    _, offsets, data = texts.buffers()
    offsets = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    data = np.frombuffer(data or b"", np.uint8)
    data.flags.writeable = False  # Numba compiles once for each of writable and read-only.
    return data, offsets.copy()


def words_of(texts: pa.Array) -> Words:
    data, offsets = text_bytes(texts)
    return words_between(data, offsets[:-1], offsets[1:])


def words_between(data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Words:
    """The words of each data[starts[i]:stops[i]], which are whole UTF-8 characters."""
    size = int((stops - starts).sum())
    letters = np.empty(size, np.uint8)
    offsets, position, layout = (np.empty(size + 1, np.int32) for _ in range(3))
    first = np.empty(len(starts) + 1, np.int64)
    count = words_kernel.split_words(
        data, starts, stops, _character_kinds(), letters, offsets, position, layout, first
    )
    written = pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(letters))
    encoded = written.dictionary_encode()
    forms = encoded.dictionary
    return Words(
        first,
        position[:count],
        layout[:count],
        encoded.indices.to_numpy(),
        _fold(forms),
        pc.count_substring_regex(forms, r"\p{Lu}").to_numpy(),
    )


def _fold(forms: pa.Array) -> pa.Array:
    folded = pc.utf8_lower(forms)
    unusual = pc.invert(pc.ascii_is_alnum(folded))
    plain = pc.replace_substring_regex(folded.filter(unusual), f"[{_APOSTROPHES}]", "'")
    plain = pc.utf8_lower(pc.utf8_normalize(plain, "NFKD"))
    for pattern, replacement in (
        (r"[\x{300}-\x{36f}\p{Cf}]", ""),
        (f"[{_HYPHENS}]", "-"),
        ("ß", "ss"),
        ("'s$", ""),
        ("'t$", "t"),
    ):
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    return pc.replace_with_mask(folded, unusual, plain)


@cache
def _character_kinds() -> np.ndarray:
    """The kind of each of the first 65,536 characters."""
    categories = np.array([unicodedata.category(chr(point)) for point in range(2**16)])
    major = categories.astype("U1")
    kinds = np.full(2**16, words_kernel.SIGN, np.uint8)
    kinds[np.isin(major, ["L", "M"]) | np.isin(categories, ["Nd", "Nl"])] = (
        words_kernel.ALPHANUMERIC
    )
    kinds[np.isin(major, ["Z", "C"])] = words_kernel.BLANK
    for start, stop in _UNSPACED:
        kinds[start:stop] = words_kernel.SIGN
    for characters, kind in (
        ("\u00ad", words_kernel.ALPHANUMERIC),  # A soft hyphen is invisible inside its word.
        (_HYPHENS, words_kernel.HYPHEN),
        (_APOSTROPHES, words_kernel.APOSTROPHE),
        (_NEWLINES, words_kernel.NEWLINE),
    ):
        kinds[[ord(character) for character in characters]] = kind
    return kinds
