"""Maps from codes to groups, and the two that need no file."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cache

import pandas as pd

from phenoloom.vocabulary.spelling import (
    ICD9_DIAGNOSIS,
    ICD9_PROCEDURE,
    ICD10_DIAGNOSIS,
    ICD10_PROCEDURE,
    bare,
)
from phenoloom.vocabulary.titles import shipped_file, title

Group = tuple[str, str | None]  # Its code and name.


@dataclass(frozen=True)
class Code:
    """A code to look up."""

    modality: str
    text: str  # As it stands in the events.
    system: str | None
    rest: str  # Without the system.
    name: str | None = None


@dataclass(frozen=True, eq=False)
class CodeMap:
    name: str  # As results record it. A file's name ends in a digest of its content.
    groups: Callable[[Code], Sequence[Group]]
    # The kinds of modality that it is for. Without any, it is for those in which it knows a code.
    kinds: tuple[str, ...] = ()
    # Other maps are asked first.
    is_coarse: bool = False


def source_map(name: str, table: pd.DataFrame) -> CodeMap:
    """A map that came with a source, as modality, code, target and name."""
    found: dict[tuple[str, str], list[Group]] = {}
    rows = table[["modality", "code", "target", "name"]].astype(object).where(table.notna(), None)
    for modality, code, target, label in rows.itertuples(index=False):
        found.setdefault((modality, code), []).append((target, label))
    return CodeMap(name, lambda code: found.get((code.modality, code.text), ()))


def _category(code: Code) -> list[Group]:
    """ICD to three characters; four for ICD-9 E codes and two for ICD-9 procedures."""
    lengths = {ICD9_DIAGNOSIS: 3, ICD10_DIAGNOSIS: 3, ICD9_PROCEDURE: 2, ICD10_PROCEDURE: 3}
    if code.system not in lengths:
        return []
    plain = bare(code.rest)
    stem = plain[: lengths[code.system] + (code.system == ICD9_DIAGNOSIS and plain[:1] == "E")]
    return [(stem if code.text == code.rest else f"{code.system}/{stem}", None)]


def _ccs(code: Code) -> list[Group]:
    """A code that is not listed, being new or incomplete, goes with most of its nearest kin."""
    listed: Container[str]
    if code.system == ICD9_DIAGNOSIS:
        listed, category = _icd9_ccs(), _icd9_ccs().__getitem__
    elif code.system == ICD10_DIAGNOSIS:
        listed, category = _equivalents(), _icd10_category
    else:
        return []
    if (plain := bare(code.rest)) in listed:
        return [category(plain)]
    family = _families(code.system).get(plain[:3], [])
    for length in range(len(plain), 2, -1):
        if kin := Counter(category(other) for other in family if other.startswith(plain[:length])):
            return [kin.most_common(1)[0][0]]
    return []


@cache
def _icd9_ccs() -> dict[str, Group]:
    """AHRQ's single-level appendix: a numbered heading, then indented lines of codes."""
    groups: dict[str, Group] = {}
    text = shipped_file("CCS-SingleDiagnosisGrouper.txt").read_text("latin_1")
    for number, label, codes in re.findall(r"(?m)^(\d+) +(.+)\n((?: +.*\n?)+)", text):
        groups |= dict.fromkeys(codes.split(), (f"CCS/{number}", label.strip()))
    return groups


@cache
def _equivalents() -> dict[str, list[str]]:
    """The ICD-9 codes for each ICD-10 code, by CMS's equivalence mappings in both directions."""
    found: dict[str, list[str]] = {}
    for name, step in (("icd10cmtoicd9gem.csv", 1), ("icd9toicd10cmgem.csv", -1)):
        with shipped_file(name).open(newline="") as file:
            for row in csv.reader(file):
                icd10, icd9 = row[:2][::step]
                # Only the forward file says what a code means; the backward one adds votes.
                if icd9 in _icd9_ccs() and (step == 1 or icd9 in found.get(icd10, ())):
                    found.setdefault(icd10, []).append(icd9)
    return found


@cache
def _icd10_category(code: str) -> Group:
    """The category of most of a code's ICD-9 equivalents, or else of the one worded most alike."""
    equivalents = _equivalents()[code]
    votes = Counter(_icd9_ccs()[icd9] for icd9 in equivalents)
    if len(votes) == 1:
        return next(iter(votes))
    own = _title_words(ICD10_DIAGNOSIS, code)

    def support(icd9: str) -> tuple[float, float]:
        words = _title_words(ICD9_DIAGNOSIS, icd9)
        return votes[_icd9_ccs()[icd9]], len(own & words) / max(len(own | words), 1)

    return _icd9_ccs()[max(equivalents, key=support)]


def _title_words(system: str, code: str) -> set[str]:
    return {word[:6] for word in re.findall(r"\w{5,}", (title(f"{system}/{code}") or "").lower())}


@cache
def _families(system: str) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for code in _icd9_ccs() if system == ICD9_DIAGNOSIS else _equivalents():
        families.setdefault(code[:3], []).append(code)
    return families


BUILT_IN = {
    "ccs": CodeMap("ccs", _ccs, ("diagnosis",)),
    "icd3": CodeMap("icd3", _category, ("diagnosis", "procedure"), is_coarse=True),
}
