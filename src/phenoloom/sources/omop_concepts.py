"""OMOP's vocabulary tables: each concept's code and name, and each drug's ingredients."""

from phenoloom.sources.gathering import Gathering
from phenoloom.tables.columns import Number, Text
from phenoloom.vocabulary import spelling

# The MIMIC-IV demo has its local concepts under the second name.
_CONCEPT_TABLES = ("concept", "2b_concept")


def load_concepts(source: Gathering) -> str:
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


def used_concepts(source: Gathering, concepts: str, ids: str) -> str:
    """The concepts that the query `ids` names, once each: a few thousand of several million."""
    return source.store(f"""
        SELECT DISTINCT ON (id) * FROM {concepts} WHERE id IN ({ids}) ORDER BY id, code, name""")


def ingredients(source: Gathering, concepts: str, drugs: str) -> str:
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
