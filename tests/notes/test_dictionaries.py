from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phenoloom as ph

OBO = r"""format-version: 1.2

[Term]
id: X:1
name: heart attack ! a comment
synonym: "myocardial \"infarct\"" EXACT []
synonym: "chest trouble" RELATED []

[Term]
id: X:2
name: dropsy
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""


def entries(dictionary):
    codes = dictionary.codes.take(dictionary.concept).to_pylist()
    return sorted(zip(codes, dictionary.terms.to_pylist(), strict=True))


def test_obo_gives_names_and_exact_synonyms_of_live_terms(tmp_path):
    (path := tmp_path / "terms.obo").write_text(OBO)
    dictionary = ph.read_dictionary(path)
    assert entries(dictionary) == [("X:1", "heart attack"), ("X:1", 'myocardial "infarct"')]
    assert dictionary.account.dropped == {"broad or related synonym": 1, "obsolete": 1}


def test_umls_is_filtered_by_language_suppression_and_semantic_type(tmp_path):
    atoms = [
        ("C1", "ENG", "S", 'Pyrexia "NOS', "N"),
        ("C1", "ENG", "P", "Fever", "N"),
        ("C1", "FRE", "P", "Fièvre", "N"),
        ("C1", "ENG", "S", "Hot", "O"),
        ("C2", "ENG", "P", "France", "N"),
    ]
    lines = ["{}|{}|{}|L|PF|S|Y|A||||SAB|PT|0|{}|0|{}||\n".format(*atom) for atom in atoms]
    (tmp_path / "MRCONSO.RRF").write_text("".join(lines), "utf-8")
    (tmp_path / "MRSTY.RRF").write_text("C1|T184|A|Sign or Symptom|||\nC2|T083|A|Area|||\n")
    dictionary = ph.read_dictionary(tmp_path / "MRCONSO.RRF")
    assert entries(dictionary) == [("C1", "Fever"), ("C1", 'Pyrexia "NOS')]
    assert dictionary.names.to_pylist() == ["Fever"]
    assert entries(ph.read_dictionary(tmp_path, semantic_types="T083")) == [("C2", "France")]
    with pytest.raises(ph.InputError, match="no semantic type 't999'"):
        ph.read_dictionary(tmp_path, semantic_types="T999")


def test_a_table_may_list_synonyms():
    table = pd.DataFrame({"id": ["D1"], "Common name": "Aspirin", "Synonyms": "ASA | Acetosal"})
    assert [term for _, term in entries(ph.read_dictionary(table))] == [
        "ASA",
        "Acetosal",
        "Aspirin",
    ]


@settings(max_examples=150)
@given(
    name=st.sampled_from(["terms.obo", "MRCONSO.RRF"]),
    cut=st.integers(0, len(OBO)),
    noise=st.binary(max_size=20) | st.text('|"\\\n[]:! ', max_size=30).map(str.encode),
)
def test_any_bytes_give_a_dictionary_or_a_message(tmp_path_factory, name, cut, noise):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(OBO[:cut].encode() + noise + OBO[cut:].encode())
    with suppress(ph.InputError):
        assert len(ph.read_dictionary(path).terms) > 0


@pytest.mark.parametrize(
    ("file", "concepts"),
    [
        ("disease-ontology/term-names.tsv", 6574),
        ("drugbank-vocabulary/drugbank vocabulary.csv", 16_581),
    ],
)
def test_published_dictionaries_are_read_whole(shared_data, file, concepts):
    assert len(ph.read_dictionary(shared_data / file).codes) == concepts
