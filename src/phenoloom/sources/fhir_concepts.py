"""One code for a FHIR CodeableConcept. Its codings all state the same fact."""

import json
import re
from typing import NamedTuple

from phenoloom.sources.mimic import drug_name
from phenoloom.vocabulary import spelling

MIMIC_DRUG_NAME = "http://mimic.mit.edu/fhir/mimic/CodeSystem/mimic-medication-name"
# How each system's URL or OID ends, in the order in which they are preferred.
_SYSTEMS = {
    spelling.ICD10_DIAGNOSIS: r"icd-?10-?cm|diagnosis-icd10|113883\.6\.90",
    spelling.ICD10_PROCEDURE: r"icd-?10-?pcs|procedure-icd10|coding/icd10|113883\.6\.4",
    spelling.ICD9_PROCEDURE: r"procedure-icd9|icd-9-cm/procedure|113883\.6\.104",
    spelling.ICD9_DIAGNOSIS: r"icd-?9(-?cm)?(/diagnosis)?|113883\.6\.(103|2)",
    "ICD10": r"icd-10|113883\.6\.3",
    "RxNorm": r"rxnorm|113883\.6\.88",
    "LOINC": r"loinc\.org|113883\.6\.1",
    "CPT4": r"/cpt|113883\.6\.12",
    "HCPCS": r"hcpcs(releasecodesets)?|113883\.6\.285",
    "SNOMED": r"snomed\.info/sct(/.*)?|113883\.6\.96",
    "CVX": r"cvx|113883\.12\.292",
    "ATC": r"/atc",
    "": r"mimic-medication-name",  # The code is the drug's name.
    "NDC": r"ndc|113883\.6\.69",
    "MIMIC": r"mimic-d-labitems",
}
_PREFERENCE = list(_SYSTEMS)
_BILLING = (*spelling.ICD_SYSTEMS, "ICD10", "CPT4", "HCPCS")


class Coded(NamedTuple):
    code: str | None = None
    name: str | None = None
    billing: bool = False  # The concept has a code of a billing system.


def choose_code(concept: str, modality: str, drug_codes: str) -> Coded:
    """The preferred coding of a CodeableConcept in JSON, whatever their order; else its text."""
    parsed = json.loads(concept) or {}
    text = (parsed.get("text") or "").strip() or None
    codings = sorted(
        (
            _rank(system := _system(coding["system"] or "", modality), drug_codes),
            system,
            code,
            coding["display"] or "",
        )
        for coding in parsed.get("coding") or ()
        if coding and (code := (coding["code"] or "").strip())
        if not (coding["system"] or "").endswith(("NullFlavor", "data-absent-reason"))
    )
    if not codings:
        return Coded(drug_name(text), text) if text else Coded()
    _, system, code, display = codings[0]
    names = [drug_name(own) for _, other, own, _ in codings if other == ""]
    return Coded(
        spelling.spell(system, code) if system else names[0],
        display or text or next(iter(names), None),
        any(other in _BILLING for _, other, *_ in codings),
    )


def _system(url: str, modality: str) -> str:
    url = url.strip().rstrip("/")
    for system, ending in _SYSTEMS.items():
        if re.search(f"(?:{ending})$", url, re.IGNORECASE):
            # One URL serves both volumes of ICD-9-CM.
            volume_three = system == spelling.ICD9_DIAGNOSIS and modality == "procedure"
            return spelling.ICD9_PROCEDURE if volume_three else system
    return re.sub(r"^\w+://|^urn:", "", url) or "local"


def _rank(system: str, drug_codes: str) -> int:
    if system == "NDC" and drug_codes == "ndc":
        return -1
    return _PREFERENCE.index(system) if system in _SYSTEMS else len(_SYSTEMS)
