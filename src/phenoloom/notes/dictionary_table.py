"""Dictionaries from a table of terms and codes, and from the names of a source's own codes."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.features import union
from phenoloom.data.provenance import RowAccount
from phenoloom.notes.dictionary import Dictionary, build_dictionary
from phenoloom.notes.headers import choose_headers
from phenoloom.notes.lexicon import is_grammar
from phenoloom.tables.columns import Column, Id, Text
from phenoloom.tables.table import open_table, plain_text

_NAME = ("name", "preferred_name", "common_name", "concept_name", "preferred_label", "label")
_HEADERS = {
    "term": ("term", "terms", "phrase", "str", "synonym", *_NAME, "description"),
    "code": ("code", "cui", "concept_id", "concept_code", "doid", "drugbank_id", "class_id", "id"),
    "name": _NAME,
    "synonyms": ("synonyms", "aliases"),
}
# What code sets add to a name and no note writes: a SNOMED tag, or "unspecified".
_QUALIFIER = (
    r"(?i)\s*\((?:disorder|finding|procedure|situation|substance|product|organism|event|"
    r"morphologic abnormality|regime/therapy|observable entity)\)$|^unspecified\s+|"
    r",?\s+(?:(?:site |type |organism )?unspecified(?: site| type| organism)?|NOS|NEC|"
    r"not (?:otherwise specified|elsewhere classified))$"
)
_BEFORE_STRENGTH = (
    r"(?i)^([a-z][a-z -]{3,}?)\s+[\d.]+\s*(?:mg|mcg|g|ml|meq|unt|units?|%)[^/]*(?:/\S[^/]*)?$"
)


def read_term_table(source: Any, columns: Mapping[str, str] | None = None) -> Dictionary:
    """One row for each term, or with synonyms joined by bars."""
    expected = [header for aliases in _HEADERS.values() for header in aliases]
    table = open_table(source, expect=[*(columns or {}).values(), *expected])
    headers = choose_headers(table, _HEADERS, ("term", "code"), columns, "--dictionary-column")
    wanted: dict[str, Column] = {role: Text(header) for role, header in headers.items()}
    wanted |= {"code": Id(headers["code"]), "type": Text(table.find("type"))}
    rows = pa.concat_tables(plain_text(chunk) for chunk in table.chunks(wanted))

    coded = rows.filter(rows["code"].is_valid())
    usable = coded.filter(pc.or_(coded["term"].is_valid(), coded["synonyms"].is_valid()))
    account = table.account(
        {"no code": len(rows) - len(coded), "no term": len(coded) - len(usable)}
    )
    names = usable["name"]
    if headers["name"] in (None, headers["term"]):
        names = pc.if_else(pc.equal(pc.ascii_lower(usable["type"]), "name"), usable["term"], None)
    parts = []
    for role in ("term", "synonyms"):
        listed = pc.split_pattern(usable[role].combine_chunks(), "|")
        row = pc.list_parent_indices(listed)
        terms = pc.utf8_trim_whitespace(pc.list_flatten(listed))
        part = pa.table({"term": terms, "code": usable["code"].take(row), "name": names.take(row)})
        parts.append(part.filter(pc.not_equal(terms, "")))
    entries = pa.concat_tables(parts)
    return build_dictionary(entries["term"], entries["code"], account, names=entries["name"])


def dictionary_of_codes(feature_tables: list[pd.DataFrame]) -> Dictionary:
    """The features that have a name, or whose code is one, as concepts under their own codes.

    A drug's name without its strength is a concept of its own, since a note seldom gives one.
    """
    features = union(feature_tables).query("modality != 'note'")
    is_wordy = features["code"].str.fullmatch(r"[^/\d]*[^\W\d]{3}[^/]*")
    names = features["name"].fillna(features["code"].where(is_wordy))
    in_two_modalities = features["code"].duplicated(keep=False)
    codes = features["code"].mask(in_two_modalities, features["modality"] + "/" + features["code"])
    named = pd.DataFrame({"term": names, "code": codes, "name": names}).dropna()
    short = named.assign(term=named["term"].str.replace(_QUALIFIER, "", regex=True))
    drugs = names[features["modality"] == "drug"].str.extract(_BEFORE_STRENGTH)[0].dropna()
    drugs = drugs.str.lower()
    drugs = drugs[~drugs.isin(short["term"].str.lower())]
    bare = pd.DataFrame({"term": drugs, "code": drugs, "name": drugs})
    entries = pd.concat([named, short, bare]).astype("str").drop_duplicates()
    table = pa.table(entries[~is_grammar(pa.array(entries["term"]))])
    account = RowAccount("The list of code names", len(named), {"no name": len(names) - len(named)})
    return build_dictionary(table["term"], table["code"], account, names=table["name"])
