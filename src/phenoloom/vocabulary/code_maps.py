"""Maps from codes to groups, and the two that need no file."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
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
from phenoloom.vocabulary.titles import shipped_file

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
    if code.system not in (ICD9_DIAGNOSIS, ICD10_DIAGNOSIS):
        return []
    listed, plain = _icd9_ccs() if code.system == ICD9_DIAGNOSIS else _icd10_ccs(), bare(code.rest)
    if plain in listed:
        return [listed[plain]]
    family = _families(code.system).get(plain[:3], [])
    for length in range(len(plain), 2, -1):
        if kin := Counter(listed[other] for other in family if other.startswith(plain[:length])):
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
def _icd10_ccs() -> dict[str, Group]:
    """The category that most of a code's ICD-9 equivalents have, by CMS's equivalence mapping."""
    votes: dict[str, list[Group]] = {}
    icd9 = _icd9_ccs()
    with shipped_file("icd10cmtoicd9gem.csv").open(newline="") as file:
        for icd10, equivalent, *_, choice_list in csv.reader(file):
            # Later choice lists hold the further codes of a combination, such as a complication.
            if equivalent in icd9 and choice_list in ("0", "1"):
                votes.setdefault(icd10, []).append(icd9[equivalent])
    return {code: max(groups[::-1], key=groups.count) for code, groups in votes.items()}


@cache
def _families(system: str) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for code in _icd9_ccs() if system == ICD9_DIAGNOSIS else _icd10_ccs():
        families.setdefault(code[:3], []).append(code)
    return families


BUILT_IN = {
    "ccs": CodeMap("ccs", _ccs, ("diagnosis",)),
    "icd3": CodeMap("icd3", _category, ("diagnosis", "procedure"), is_coarse=True),
}
