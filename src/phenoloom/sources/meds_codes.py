"""What a MEDS code means. MEDS leaves that to each data set; these are the common conventions."""

import re
from typing import NamedTuple

from phenoloom.sources.mimic import drug_name
from phenoloom.vocabulary import spelling

DEATH, ADMISSION, DISCHARGE = "MEDS_DEATH", "HOSPITAL_ADMISSION", "HOSPITAL_DISCHARGE"
_SYSTEMS = {
    "diagnosis": ("ICD9CM", "ICD10CM", "ICD10", "ICD9", "ICDO3", "CCS", "CCSR", "PHECODE"),
    "procedure": ("ICD9PROC", "ICD10PCS", "CPT4", "CPT", "HCPCS"),
    "drug": ("RXNORM", "RXNORM EXTENSION", "NDC", "ATC", "CVX", "HICL"),
    "lab": ("LOINC",),
}
_PREFIXES = {
    "diagnosis": ("DIAGNOSIS", "DIAG", "DX", "CONDITION", "ADMISSION_DX", "ADMISSION_DIAGNOSIS"),
    "procedure": ("PROCEDURE", "PROC", "HCPCS"),
    "drug": ("MEDICATION", "MED", "DRUG", "RX", "PRESCRIPTION", "INFUSION", "INFUSION_START"),
    "lab": ("LAB", "VITAL", "VITALS", "MEASUREMENT", "SUBJECT_FLUID_OUTPUT"),
    "treatment": ("TREATMENT",),
    "note": ("NOTE",),
}
_BY_SYSTEM = {system: modality for modality, systems in _SYSTEMS.items() for system in systems}
_BY_PREFIX = {prefix: modality for modality, prefixes in _PREFIXES.items() for prefix in prefixes}
_ICD = {
    ("diagnosis", "9"): spelling.ICD9_DIAGNOSIS,
    ("diagnosis", "10"): spelling.ICD10_DIAGNOSIS,
    ("procedure", "9"): spelling.ICD9_PROCEDURE,
    ("procedure", "10"): spelling.ICD10_PROCEDURE,
}
_NOT_CLINICAL = {
    "birth or demographics": re.compile(
        r"MEDS_BIRTH|SNOMED/3950001$|(GENDER|SEX|RACE|ETHNICITY|AGE|LANGUAGE|INSURANCE|MARITAL_STATUS)(/|$)"
    ),
    "administrative": re.compile(
        r"(TRANSFER_TO|(ICU|UNIT|ED)_(ADMISSION|DISCHARGE|REGISTRATION|OUT)|DRG|VISIT|CARE_SITE"
        r"|CMS PLACE OF SERVICE)(/|$)"
    ),
    "end of an earlier event": re.compile(r"INFUSION_END(/|$)|\w+//(END|STOP)//"),
    "drug not given": re.compile(
        r"MEDICATION//.*//(NOT |HOLD |STOPPED|REMOVED$|DELAYED STOPPED|.* NOT DONE$)[^/]*$"
    ),
}
_MEASURED = re.compile(r"(BLOOD PRESSURE|BMI|HEIGHT|WEIGHT|SUBJECT_WEIGHT|EGFR)")


class Meaning(NamedTuple):
    """A feature, a `role` in a patient's stays and death, or a `reason` to leave the code out."""

    modality: str | None = None
    code: str | None = None
    billed: bool = False
    role: str | None = None
    died: bool | None = None
    reason: str | None = None


def meaning(code: str, description: str | None, parents: list[str], measured: bool) -> Meaning:
    """`measured` says that the code comes with numbers."""
    upper = code.upper()
    prefix, *rest = (part.strip() for part in code.split("//"))
    if upper.startswith(DEATH) or upper == "SNOMED/419620001":
        return Meaning(role="death")
    if prefix.upper() in (ADMISSION, "ADMISSION"):
        return Meaning(role="admission")
    if prefix.upper() in (DISCHARGE, "DISCHARGE"):
        said = "//".join(rest).upper()
        died = bool(re.search("DIED|DEAD|DEATH|EXPIRED", said))
        return Meaning(role="discharge", died=None if said in ("", "UNK") else died)
    for reason, pattern in _NOT_CLINICAL.items():
        if pattern.match(upper):
            return Meaning(reason=reason)
    if modality := _BY_PREFIX.get(prefix.upper()) if rest else None:
        return _prefixed(modality, code, rest)
    if found := _with_system(code.replace("//", "/", 1)):
        return found
    for parent in sorted(parents):
        if found := _with_system(parent):
            return found._replace(code=code)
    if measured or _MEASURED.match(upper):
        return Meaning("lab", code)
    if upper.startswith("SNOMED/"):
        is_procedure = (description or "").endswith(("(procedure)", "(regime/therapy)"))
        return Meaning("procedure" if is_procedure else "diagnosis", code, billed=True)
    return Meaning(prefix.lower() if rest and prefix else "other", code)


def _prefixed(modality: str, code: str, rest: list[str]) -> Meaning:
    """Codes such as DIAGNOSIS//ICD//9//4019 and MEDICATION//START//Heparin."""
    tail = "//".join(rest)
    icd = re.fullmatch(r"ICD/*(9|10)(?:CM|PCS|PROC)?/+(.+)", tail, re.IGNORECASE)
    if icd and (modality, icd[1]) in _ICD:
        return Meaning(modality, spelling.spell(_ICD[modality, icd[1]], icd[2]), billed=True)
    if found := _with_system(tail.replace("//", "/", 1)):
        return found._replace(modality=modality)
    if code.upper().startswith("MEDICATION//"):
        name = rest[1] if len(rest) > 1 and rest[0].upper() in ("START", "STARTED") else rest[0]
        if name.upper() in ("", "UNK"):
            return Meaning(reason="no code")
        return Meaning(modality, drug_name(name))
    return Meaning(modality, code, billed=code.upper().startswith(("DIAGNOSIS//", "HCPCS//")))


def _with_system(code: str) -> Meaning | None:
    prefix, _, own = code.partition("/")
    modality = _BY_SYSTEM.get(prefix.upper())
    if not own or modality is None:
        return None
    system, _ = spelling.split(code)
    spelled = spelling.spell(system, own) if system else code
    return Meaning(modality, spelled, billed=modality in ("diagnosis", "procedure"))
