"""Which system a code belongs to when it does not say."""

import re
from collections.abc import Iterable

from phenoloom.runtime.errors import InputError
from phenoloom.vocabulary.spelling import (
    ICD9_DIAGNOSIS,
    ICD9_PROCEDURE,
    ICD10_DIAGNOSIS,
    ICD10_PROCEDURE,
    bare,
    split,
)
from phenoloom.vocabulary.titles import is_listed

# The ICD-9 and ICD-10 systems of each kind of modality.
ICD_OF_KIND = {
    "diagnosis": (ICD9_DIAGNOSIS, ICD10_DIAGNOSIS),
    "procedure": (ICD9_PROCEDURE, ICD10_PROCEDURE),
}
_KINDS = {
    "procedure": re.compile(r"proc|surg|operation|pcs|^p[rx]$"),
    "diagnosis": re.compile(r"diag|dx|icd|condition|disease|problem"),
    "drug": re.compile(r"drug|^meds?$|medicat|rx|ndc|prescri"),
}
_SHAPES = {
    ICD9_DIAGNOSIS: re.compile(r"(\d{3}|V\d\d)\.?\d{0,2}|E\d{3}\.?\d?"),
    ICD10_DIAGNOSIS: re.compile(r"[A-Z]\d[\dA-Z]\.?[\dA-Z]{0,4}"),
    ICD9_PROCEDURE: re.compile(r"\d\d\.?\d{0,2}"),
    ICD10_PROCEDURE: re.compile(r"[\dA-Z]{7}"),
}


def kind_of(modality: str) -> str | None:
    """Whether a modality's name says that it holds diagnoses, procedures or drugs."""
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(modality)), None)


def system_named(name: str, modality: str) -> str | None:
    """The system that a user or a table calls `name`: "9", "ICD-10-CM", "rxnorm" and so on."""
    plain = re.sub(r"[\W_]", "", name.lower())
    kind = kind_of(modality) or ""
    # ICD-9-CM has a volume of procedures, so its name alone does not tell the kind.
    if match := re.fullmatch(r"(?:icd)?0?(9|10)(cm)?", plain):
        versions = ICD_OF_KIND.get(kind or ("diagnosis" if match[2] else ""))
        return versions[match[1] == "10"] if versions else None
    return split(f"{plain}/code")[0] or name or None


def icd_systems(codes: Iterable[str], kind: str, modality: str) -> dict[str, str]:
    """The ICD system of each code that is shaped like one.

    A code that both versions have, such as V270, goes with the others if they are of one version.
    """
    possible = {code: _possible_systems(code, kind) for code in codes}
    certain = {systems[0] for systems in possible.values() if len(systems) == 1}
    unclear = [code for code, systems in possible.items() if len(systems) > 1]
    if unclear and len(certain) != 1:
        raise InputError(
            f"The {modality} code {unclear[0]} is in both ICD-9 and ICD-10, and the other codes do "
            "not tell which is meant. Give --system 9, --system 10 or --column system=HEADER, "
            "or write the system in front of each code, as in ICD9CM/V27.0."
        )
    return {
        code: systems[0] if len(systems) == 1 else min(certain)
        for code, systems in possible.items()
        if systems
    }


def _possible_systems(code: str, kind: str) -> list[str]:
    if system := split(code)[0]:
        return [system] if system in _SHAPES else []
    shaped = [it for it in ICD_OF_KIND.get(kind, ()) if _SHAPES[it].fullmatch(code.upper())]
    if len(shaped) > 1:
        return [system for system in shaped if is_listed(system, bare(code))]
    return shaped
