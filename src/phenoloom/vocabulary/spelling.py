"""One spelling for each code: its system in front, and ICD codes in upper case with their dot."""

import re

ICD9_DIAGNOSIS = "ICD9CM"
ICD10_DIAGNOSIS = "ICD10CM"
ICD9_PROCEDURE = "ICD9Proc"
ICD10_PROCEDURE = "ICD10PCS"

# What stands before the dot. ICD-10-PCS has no dot.
_STEMS = {
    ICD9_DIAGNOSIS: "E...|[^E]..",
    ICD10_DIAGNOSIS: "...",
    ICD9_PROCEDURE: "..",
    ICD10_PROCEDURE: ".+$",
}
ICD_SYSTEMS = tuple(_STEMS)
_DOT_AFTER = {system: re.compile(f"^({stem})(.+)$") for system, stem in _STEMS.items()}
_SYSTEMS = {
    system.lower(): system
    for system in (*ICD_SYSTEMS, "NDC", "SNOMED", "RxNorm", "LOINC", "CPT4", "HCPCS", "CVX")
}


def spell(system: str, code: str) -> str:
    """`spell("ICD9CM", "4019 ")` is "ICD9CM/401.9"."""
    code = code.strip()
    if system in _DOT_AFTER:
        code = _DOT_AFTER[system].sub(r"\1.\2", bare(code))
    return f"{system}/{code}"


def spell_sql(system: str, code: str) -> str:
    """`spell` as a DuckDB expression of two SQL expressions."""
    plain = f"upper(replace(trim({code}), '.', ''))"
    cases = " ".join(
        f"WHEN '{name}' THEN regexp_replace({plain}, '{pattern.pattern}', '\\1.\\2')"
        for name, pattern in _DOT_AFTER.items()
    )
    return f"(({system}) || '/' || CASE ({system}) {cases} ELSE trim({code}) END)"


def split(code: str) -> tuple[str | None, str]:
    """The system in front of a code, if it is one that we know, and the rest."""
    prefix, _, rest = code.partition("/")
    system = _SYSTEMS.get(prefix.lower()) if rest else None
    return (system, rest) if system else (None, code)


def bare(code: str) -> str:
    """An ICD code as maps are matched: upper case, without blanks or dot."""
    return code.strip().replace(".", "").upper()
