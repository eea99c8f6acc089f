"""OMOP's vocabulary tables: each concept's code and name, and each drug's ingredients."""

import pyarrow as pa

from phenoloom.sources.hospital_tables import HospitalTables
from phenoloom.tables.columns import Number, Text
from phenoloom.tables.workspace import Rows
from phenoloom.vocabulary import spelling
from phenoloom.vocabulary.titles import title

# The MIMIC-IV demo has its local concepts under the second name.
_CONCEPT_TABLES = ("concept", "2b_concept")
_ICD = {
    "diagnosis": (spelling.ICD9_DIAGNOSIS, spelling.ICD10_DIAGNOSIS),
    "procedure": (spelling.ICD9_PROCEDURE, spelling.ICD10_PROCEDURE),
}


def load_concepts(source: HospitalTables) -> str:
    """A view of id, code (with its vocabulary in front), name, vocabulary and class."""
    table = next(filter(source.catalog.has, _CONCEPT_TABLES), "concept")
    rows = source.load(
        table,
        {"number": Number("concept_id")},
        name=Text("concept_name"),
        vocabulary=Text("vocabulary_id"),
        own_code=Text("concept_code"),
        kind=Text("concept_class_id"),
    )
    # Local concepts (from 2 billion) have local codes, which nobody else could look up.
    code = spelling.spell_sql("vocabulary", "own_code")
    return source.view(f"""
        SELECT number::BIGINT AS id, name, vocabulary, kind,
            coalesce(CASE WHEN number < 2e9 THEN {code} END, {unknown_code("number")}) AS code
        FROM {rows} WHERE number != 0""")


def unknown_code(concept: str) -> str:
    return f"'OMOP/' || ({concept})::BIGINT"


def used_concepts(source: HospitalTables, concepts: str, ids: str) -> str:
    """The concepts that the query `ids` names, once each: a few thousand of several million."""
    return source.store(f"""
        SELECT DISTINCT ON (id) * FROM {concepts} WHERE id IN ({ids}) ORDER BY id, code, name""")


def ingredients(source: HospitalTables, concepts: str, drugs: str) -> str:
    """A query of modality, code, target and name: a row for each ingredient of each used drug."""
    ancestry = source.load(
        "concept_ancestor",
        {"ancestor": Number("ancestor_concept_id"), "descendant": Number("descendant_concept_id")},
    )
    return f"""
        SELECT 'drug' AS modality, d.code, i.code AS target, i.name
        FROM {drugs} d JOIN {ancestry} a ON a.descendant = d.id
        JOIN {concepts} i ON i.id = a.ancestor
        WHERE lower(i.kind) = 'ingredient' AND lower(d.kind) IS DISTINCT FROM 'ingredient'
        UNION SELECT 'drug', code, code, name FROM {drugs} WHERE lower(kind) = 'ingredient'"""


def code_names(source: HospitalTables, rows: Rows) -> str:
    """A query of modality, code and name, from rows that have a concept's name or a source value.

    A code takes its commonest name, one with words if it can.
    """
    chosen = source.workspace.sql(f"""
        SELECT modality, code,
            first(name ORDER BY regexp_matches(name, '[a-zA-Z]{{3}}') DESC, uses DESC, name)
        FROM (SELECT modality, code, name, count(*) AS uses FROM {rows} GROUP BY ALL)
        WHERE name IS NOT NULL GROUP BY modality, code""").fetchall()
    names = [
        {"modality": modality, "code": code, "name": _readable(modality, code, name)}
        for modality, code, name in chosen
    ]
    schema = pa.schema(dict.fromkeys(("modality", "code", "name"), pa.string()))
    return f"FROM {source.store(pa.Table.from_pylist(names, schema))}"


def _readable(modality: str, code: str, name: str) -> str:
    """An ICD source value's title, if only one version has that code."""
    if not code.startswith("OMOP/") or " " in name:
        return name
    titles = [title(spelling.spell(system, name)) for system in _ICD.get(modality, ())]
    found = [one for one in titles if one]
    return found[0] if len(found) == 1 else name
