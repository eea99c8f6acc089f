import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.tables.workspace import Workspace
from phenoloom.vocabulary.spelling import ICD_SYSTEMS, spell, spell_sql
from tests.sources.hospital_files import codes


def rolled(given, rollup=None, modality="diagnosis"):
    frame = pd.DataFrame({"patient_id": "1", "modality": modality, "code": given})
    return ph.read(frame, rollup=rollup)


def test_each_system_has_its_own_place_for_the_dot():
    assert spell("ICD9CM", "4019 ") == "ICD9CM/401.9"
    assert spell("ICD9CM", "e9308") == "ICD9CM/E930.8"
    assert spell("ICD9Proc", "3893") == "ICD9Proc/38.93"
    assert spell("ICD10CM", "E119") == "ICD10CM/E11.9"
    assert spell("ICD10PCS", "02HV33Z") == "ICD10PCS/02HV33Z"


@given(st.sampled_from([*ICD_SYSTEMS, "NDC"]), st.text("019EeV. ", min_size=1, max_size=8))
def test_sql_spells_as_python_does(system, code):
    with Workspace(1) as workspace:
        query = workspace.sql(f"SELECT {spell_sql('$1', '$2')}", [system, code])
        assert query.fetchall() == [(spell(system, code),)]


def test_by_default_mixed_icd_versions_do_not_split_a_disease():
    events = rolled(["ICD9CM/401.9", "ICD10CM/I10", "local"])
    assert codes(events) == ["CCS/98", "CCS/98", "local"]
    (coverage,) = events.provenance.coverage
    assert (coverage.codes, coverage.mapped_codes, coverage.mapped_events) == (3, 2, 2)
    assert events.features["name"][0] == "Essential hypertension"
    assert codes(rolled(["ICD9CM/401.9", "ICD9CM/428.0"])) == ["ICD9CM/401.9", "ICD9CM/428.0"]


def test_three_characters_and_no_guess_at_the_version():
    assert codes(rolled(["4019", "E9308", "V270"], "icd3")) == ["401", "E930", "V27"]
    with pytest.raises(ph.InputError, match="V270 is in both ICD-9 and ICD-10"):
        rolled(["4019", "I10", "V270"], "ccs")


def test_codes_from_one_source_row_are_no_evidence_of_a_pair():
    two_columns = pd.DataFrame({"code": ["combo", "combo"], "target": ["a", "b"]})
    counts = ph.count(rolled(["combo", "c"], two_columns, "drug"))
    assert counts.features["code"].tolist() == ["a", "b", "c"]
    assert counts.matrix().toarray().tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]


LAYOUTS = {
    "ccs": (
        "NOTE: a remark\n'ICD-9-CM CODE','CCS CATEGORY','CCS CATEGORY DESCRIPTION'\n"
        "'0011 ','135  ','Intest infct'\n'V270 ','196  ','Delivery'\n",
        ["CCS/135"],
    ),
    "phecode": (
        "ICD,flag,phecode,phecode_string\n001.1,9,008,Infection\n001.1,9,008.5,Enteritis\n",
        ["Phecode/008", "Phecode/008.5"],
    ),
    "no header": ("001.1\tgut\n401.9\theart\n", ["gut"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_map_files_in_their_publishers_layouts(tmp_path, layout):
    text, expected = LAYOUTS[layout]
    (path := tmp_path / "map.csv").write_text(text)
    assert codes(rolled(["ICD9CM/001.1"], path)) == expected


def test_ccsr_gives_a_code_several_categories(tmp_path):
    (path := tmp_path / "DXCCSR.csv").write_text(
        "'ICD-10-CM CODE','CCSR CATEGORY 1','CCSR CATEGORY 1 DESCRIPTION','CCSR CATEGORY 2'\n"
        "'I110','CIR008',\"Hypertension, complicated\",'CIR019'\n'I10','CIR007',Essential,' '\n"
    )
    assert codes(rolled(["I11.0", "I10"], path)) == ["CCSR/CIR007", "CCSR/CIR008", "CCSR/CIR019"]


@pytest.mark.parametrize(
    ("files", "modality", "least"),
    [
        (["phecode/phecode12.csv.gz"], "diagnosis", 0.85),
        (["phecode/phecodeX.csv.gz"], "diagnosis", 0.7),
        (["ccs/$dxref 2015.csv", "ccs/ccs_dx_icd10cm_2019_1.csv.gz"], "diagnosis", 0.98),
        (["ccs/ccs_multi_dx_tool_2015.csv.gz"], "diagnosis", 0.48),
        (["ccs/$prref 2015.csv", "ccs/ccs_pr_icd10pcs_2019_1.csv.gz"], "procedure", 0.97),
        (["fda-ndc/product.txt.gz"], "drug", 0.77),
    ],
)
def test_published_maps_cover_real_codes(shared_data, files, modality, least):
    maps = [shared_data / file for file in files]
    events = ph.read(shared_data / "mimic-iv-demo", rollup=maps, modalities=modality)
    (coverage,) = events.provenance.coverage
    assert coverage.mapped_events >= least * coverage.events


def test_names_and_known_pairs_follow_the_events_spelling_and_roll_up():
    frame = pd.DataFrame({"patient_id": "1", "modality": "diagnosis", "code": ["ICD9CM/401.9"]})
    names = pd.DataFrame({"modality": ["Diagnosis"], "code": "4019", "name": "Pressure"})
    assert ph.read(frame, names=names).features["name"].tolist() == ["Pressure"]
    pairs = pd.DataFrame({"code_a": ["4019", "4019"], "code_b": ["4280", "4011"]})
    pairs = pairs.assign(relation="r", modality_a="diagnosis", modality_b="diagnosis")
    found = ph.read_known_pairs(pairs, rolled(["4019", "4280", "4011"], "icd3"))
    assert found[["code_a", "code_b"]].to_numpy().tolist() == [["401", "428"]]
