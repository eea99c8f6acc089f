"""Roll-up maps from files as their publishers give them, and from any table of two columns."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from phenoloom.runtime.errors import InputError
from phenoloom.tables.columns import Id, Text
from phenoloom.tables.table import Table, open_table
from phenoloom.vocabulary.code_maps import Code, CodeMap, Group
from phenoloom.vocabulary.spelling import (
    ICD9_DIAGNOSIS,
    ICD9_PROCEDURE,
    ICD10_DIAGNOSIS,
    ICD10_PROCEDURE,
    ICD_SYSTEMS,
    bare,
    split,
)
from phenoloom.vocabulary.systems import system_named

NDC_MAP = "ndc"
_ICD_HEADERS = {
    ICD9_DIAGNOSIS: ("icd_9_cm_code", "icd9", "icd9cm", "icd9_code"),
    ICD10_DIAGNOSIS: ("icd_10_cm_code", "icd10cm", "icd10", "icd10_code"),
    ICD10_PROCEDURE: ("icd_10_pcs_code", "icd10pcs"),
}
_PHECODE_NAMES = ("phecode_string", "phecode_str", "phenotype")
_SOURCE, _TARGET = (
    ("code", "source", "source_code", "from"),
    ("target", "target_code", "group", "to"),
)
_EXPECTED = (
    *(header for headers in _ICD_HEADERS.values() for header in headers),
    *("ccs_category", "ccs_lvl_1", "phecode", "icd", "productndc", "substancename", "prccsr"),
    *_SOURCE,
    *_TARGET,
)
_SALTS = re.compile(
    r"(?<=\S)( (hydrochloride|dihydrochloride|hcl|hydrobromide|sodium|disodium|potassium|calcium"
    r"|magnesium|sulfate|bisulfate|tartrate|bitartrate|succinate|maleate|fumarate|mesylate|besylate"
    r"|citrate|acetate|phosphate|bromide|propionate|hyclate|oxalate|tromethamine|anhydrous"
    r"|\w*hydrate))+$"
)
# In these the salt is the drug: potassium citrate is not potassium phosphate.
_MINERALS = re.compile(
    r"(\w+basic )?(sodium|potassium|calcium|magnesium|ferrous|ferric|zinc|ammonium|aluminum|barium"
    r"|cupric|copper|manganese|chloral)\b"
)


def read_map(source: Any) -> CodeMap:
    table = open_table(source, expect=_EXPECTED)
    if table.find("productndc") and table.find("substancename"):
        return _ndc_map(table)
    if table.find("phecode") and (rows := _phecode_rows(table)) is not None:
        return _icd_map("phecode", rows, table)
    for system, aliases in _ICD_HEADERS.items():
        if (header := table.find(*aliases)) and (columns := _ccs_columns(table)):
            label = "ccsr" if "ccsr" in columns[0][0] else "ccs"
            return _icd_map(label, _ccs_rows(table, system, header, columns), table)
    return _plain_map(table)


def _phecode_rows(table: Table) -> pd.DataFrame | None:
    wanted = {"target": Id("phecode"), "name": Text(table.find(*_PHECODE_NAMES))}
    version, code = table.find("flag", "vocabulary_id"), table.find("icd", "code")
    own = [
        (it, table.find(*aliases)) for it, aliases in _ICD_HEADERS.items() if table.find(*aliases)
    ]
    if version and code:
        rows = table.frame(wanted | {"code": Id(code), "system": Text(version)})
        systems = {it: system_named(it, "diagnosis") for it in rows["system"].dropna().unique()}
        rows["system"] = rows["system"].map(systems)
    elif own:
        rows = table.frame(wanted | {"code": Id(own[0][1])}).assign(system=own[0][0])
    else:
        return None
    return rows.assign(target="Phecode/" + rows["target"])


def _ccs_columns(table: Table) -> list[tuple[str, str | None]]:
    """The headers of categories and their labels. CCSR gives a code up to six."""
    numbered = [it for it in table.columns if re.fullmatch(r"ccsr_category_\d|ccs_lvl_\d", it)]
    headers = numbered or [it for it in [table.find("ccs_category", "prccsr")] if it]
    return [(it, table.find(f"{it}_description", f"{it}_label")) for it in headers]


def _ccs_rows(
    table: Table, system: str, code: str, columns: list[tuple[str, str | None]]
) -> pd.DataFrame:
    frame = table.frame(
        {it: Text(it) for it in (code, *(h for pair in columns for h in pair)) if it}
    )
    # AHRQ pads its cells with blanks inside single quotes.
    frame = frame.apply(lambda cells: cells.str.strip("' ").replace("", None))
    levels = [
        pd.DataFrame({"code": frame[code], "target": frame[category], "name": frame.get(label)})
        for category, label in columns
    ]
    rows = pd.concat(levels).astype("str").dropna(subset=["code", "target"])
    if columns[0][0].startswith("ccs_lvl"):
        rows = _single_level(rows)
    # The ICD-9 files for diagnoses and procedures have the same headers.
    if system == ICD9_DIAGNOSIS and rows["code"].str.fullmatch(r"\d{2,4}").all():
        system = ICD9_PROCEDURE
    prefix = "CCSR/" if "ccsr" in columns[0][0] else "CCS/"
    return rows.assign(system=system, target=prefix + rows["target"])


def _single_level(rows: pd.DataFrame) -> pd.DataFrame:
    """The multi-level files end one label of each code with its single-level category: "[98.]".

    Using that number makes their groups the same as those of the ICD-10 files.
    """
    parts = rows["name"].str.extract(r"^(?P<name>.*?)\s*\[(?P<target>\d+)\.?\]$")
    found = rows.assign(**parts).dropna(subset="target").drop_duplicates("code", keep="last")
    others = rows[~rows["code"].isin(found["code"])].drop_duplicates("code", keep="last")
    return pd.concat([found, others])


def _icd_map(label: str, rows: pd.DataFrame, table: Table) -> CodeMap:
    keys = rows["system"] + "/" + rows["code"].str.replace(".", "").str.upper()
    is_procedure = rows["system"].isin([ICD9_PROCEDURE, ICD10_PROCEDURE]).any()
    kind = "procedure" if is_procedure else "diagnosis"
    return _table_map(
        label, rows.assign(key=keys), table, lambda it: [f"{it.system}/{bare(it.rest)}"], (kind,)
    )


def _ndc_map(table: Table) -> CodeMap:
    """Products to their ingredients, without salts, by NDC or else by the name of the product."""
    names = ["nonproprietaryname", "proprietaryname"]
    wanted = {it: Text(table.find(it)) for it in ("productndc", "substancename", *names)}
    products = table.frame(wanted).dropna(subset=["productndc", "substancename"])
    substances = products["substancename"].str.lower()
    ingredients = {
        listed: ";".join(sorted({_ingredient(part) for part in listed.split(";")}))
        for listed in substances.unique()
    }
    products["target"] = substances.map(ingredients)
    codes = products["productndc"].str.replace(r"^(\d{4}-)", r"0\1", regex=True)
    by_code = products.assign(
        key=codes.str.replace(r"-(\d{3})$", r"0\1", regex=True).str.replace("-", "")
    )
    by_name = pd.concat([products.assign(key=products[it].str.lower()) for it in names])
    # A brand may be a family of products, so a name counts only if they nearly all agree.
    shares = by_name.groupby("key")["target"].value_counts(normalize=True)
    by_name = shares[shares >= 0.8].reset_index()
    rows = pd.concat([by_code, by_name])[["key", "target"]].drop_duplicates()
    rows = rows.assign(target=rows["target"].str.split(";")).explode("target").astype("str")
    singles = rows["target"].drop_duplicates()
    rows = pd.concat(
        [rows[~rows["key"].isin(singles)], pd.DataFrame({"key": singles, "target": singles})]
    )
    return _table_map(NDC_MAP, rows.assign(name=rows["target"]), table, _drug_keys, ("drug",))


def _ingredient(substance: str) -> str:
    substance = substance.strip()
    substance = re.sub(r",? (anhydrous|\w+hydrate)$", "", substance)
    return substance if _MINERALS.match(substance) else _SALTS.sub("", substance.split(", ")[0])


def _drug_keys(code: Code) -> list[str]:
    """The product's NDC as 5 and 4 digits, or else spellings of its name."""
    keys = []
    if match := re.fullmatch(r"(\d{4,5})-(\d{3,4})(-\d\d?)?", code.rest):
        keys.append(match[1].zfill(5) + match[2].zfill(4))
    elif code.rest.isdigit() and code.system in (None, "NDC") and len(code.rest) > 6:
        keys.append(
            code.rest.zfill(11)[:9]
        )  # Eleven digits, less any leading zeros that were lost.
    names = [name.lower() for name in (code.rest, code.name) if name and not name.isdigit()]
    names += [re.split(r" +[\d(]", name)[0] for name in names]  # Without the strength.
    return keys + [spelling for name in names for spelling in (name, _ingredient(name))]


def _plain_map(table: Table) -> CodeMap:
    columns = [it for it in table.columns if it not in (table.find("modality"), table.find("name"))]
    source, target = table.find(*_SOURCE), table.find(*_TARGET)
    if len(columns) == 2 and not (source and target):
        source, target = columns[::-1] if source == columns[1] or target == columns[0] else columns
    if not (source and target):
        raise InputError(
            f"{table.name} is not a CCS, CCSR, PheCode or FDA NDC file, and it has the columns "
            f"{', '.join(table.columns[:20])}. For a map of your own, give two columns, or call "
            "them code and target."
        )
    extras = {name: Text(table.find(name)) for name in ("modality", "name")}
    rows = table.frame({"code": Id(source), "target": Id(target), **extras})
    header = [cell.strip() for cell in table.parts[0].header]
    if len(header) == 2 and not table.find(*_SOURCE, *_TARGET):  # It may be a row of the map.
        rows = pd.concat([pd.DataFrame([header], columns=["code", "target"]), rows]).astype("str")
    rows = rows.dropna(subset=["code", "target"])
    scope = rows["modality"].str.lower().fillna("") + "\t"
    exact = rows.assign(key=scope + rows["code"])
    loose = rows.assign(key=scope + "~" + rows["code"].map(_loose))
    # 250.1 and 25.01 must not meet through their digits.
    loose = loose[loose.groupby("key")["code"].transform("nunique") == 1]

    def keys(code: Code) -> list[str]:
        spellings = [code.text, code.rest]
        if code.system in ICD_SYSTEMS:
            spellings += [f"~{code.system}/{bare(code.rest)}", f"~{bare(code.rest)}"]
        return [f"{modality}\t{it}" for modality in (code.modality, "") for it in spellings]

    return _table_map("map", pd.concat([exact, loose]), table, keys)


def _loose(code: str) -> str:
    system, rest = split(code)
    return f"{system}/{bare(rest)}" if system else bare(rest)


def _table_map(
    label: str,
    rows: pd.DataFrame,
    table: Table,
    keys: Callable[[Code], list[str]],
    kinds: tuple[str, ...] = (),
) -> CodeMap:
    """A map from rows of key, target and name. The first of a code's `keys` that is there wins."""
    rows = rows.dropna(subset=["key", "target"]).sort_values(["key", "target"])
    rows = rows.drop_duplicates(["key", "target"])
    if rows.empty:
        raise InputError(f"{table.name} maps no code. Give a map with rows under its header.")
    found: dict[str, list[Group]] = {}
    labels = rows["name"].astype(object).where(rows["name"].notna(), None)
    for key, target, name in zip(
        rows["key"].tolist(), rows["target"].tolist(), labels, strict=True
    ):
        found.setdefault(key, []).append((target, name))
    content = "\n".join((rows["key"] + "\t" + rows["target"]).tolist())

    def groups(code: Code) -> Sequence[Group]:
        return next((found[key] for key in keys(code) if key in found), ())

    return CodeMap(f"{label}@{hashlib.sha256(content.encode()).hexdigest()[:8]}", groups, kinds)
