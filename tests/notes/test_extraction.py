import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.notes import pieces

TERMS = {"fever": "F", "heart failure": "HF", "heart": "H", "ALL": "ALL", "Ménière's disease": "M"}
DICTIONARY = pd.DataFrame({"term": list(TERMS), "code": list(TERMS.values())})


def notes_of(*texts):
    return pd.DataFrame({"patient_id": [f"p{n}" for n in range(len(texts))], "text": texts})


def found(*texts, dictionary=DICTIONARY, **options):
    return ph.extract_concepts(notes_of(*texts), dictionary, **options).to_pandas()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HEART\n  Failure", ["HF"]),
        ("heart\n\nfailure", ["H"]),
        ("hearty feverfew", []),
        ("Relapsed ALL, and that is all.", ["ALL"]),
        ("menieres disease, or rather meniere\u2019s disease", ["M"]),
        ("No fever. Mother had heart failure. Possible ALL.", []),
    ],
)
def test_matching(text, expected):
    assert found(text)["code"].tolist() == expected


@given(
    words=st.lists(st.sampled_from(["red", "eye", "pain", "leg"]), max_size=25),
    terms=st.sets(
        st.lists(st.sampled_from(["red", "eye", "pain"]), min_size=1, max_size=3).map(tuple),
        min_size=1,
    ),
)
def test_matches_equal_the_longest_first_by_brute_force(words, terms):
    free, chosen = [True] * len(words), []
    for size in (3, 2, 1):
        for start in range(len(words) - size + 1):
            span = slice(start, start + size)
            if tuple(words[span]) in terms and all(free[span]):
                free[span] = [False] * size
                chosen.append((start, " ".join(words[span])))
    spelt = [" ".join(term) for term in sorted(terms)]
    table = found(" ".join(words), dictionary=pd.DataFrame({"term": spelt, "code": spelt}))
    assert table["code"].tolist() == [code for _, code in sorted(chosen)]


PARTS = ["no", "fever", "if", "mother", "?", ":", "(", ")", "\n", "-", "denied", "or", ",", "FH"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=4), max_size=30).map(" ".join))
def test_any_text_is_counted_and_leaves_the_next_note_alone(text):
    concepts = ph.extract_concepts(notes_of(text, "Has fever"), DICTIONARY, keep="all", threads=1)
    assert concepts.accounts[0].read == 2
    assert concepts.to_pandas().query("patient_id == 'p1'")["assertion"].tolist() == ["present"]


def test_odd_notes_are_counted():
    texts = "", None, "发热 fever 患者", "Nothing here.", "No fever.", "x" * 3_000_000 + " fever"
    concepts = ph.extract_concepts(notes_of(*texts), DICTIONARY)
    assert concepts.to_pandas()["patient_id"].tolist() == ["p2", "p5"]
    dropped = {"no text": 2, "no concept found": 1, "no mention with a kept assertion": 1}
    assert (concepts.accounts[0].dropped, concepts.not_english) == (dropped, 1)


def test_cutting_a_long_note_into_jobs_changes_nothing(monkeypatch):
    text = "Denies fever or heart failure. Ménière's disease is present. " * 2000
    whole = found(text, "fever", keep="all", threads=1)
    monkeypatch.setattr(pieces, "JOB_BYTES", 10_007)
    pd.testing.assert_frame_equal(found(text, "fever", keep="all", threads=2), whole)
    assert whole["assertion"].value_counts().to_dict() == {"negated": 4000, "present": 2001}


def test_a_folder_of_text_files_gives_patients_and_dates(tmp_path):
    (tmp_path / "007").mkdir()
    (tmp_path / "007" / "ward 2020-03-04.txt").write_text("Fever.", "utf-16")
    (tmp_path / "8.txt").write_text("Heart failure.")
    table = ph.extract_concepts(tmp_path, DICTIONARY).to_pandas()
    assert table[["patient_id", "code"]].to_numpy().tolist() == [["007", "F"], ["8", "HF"]]
    assert table["time"][0] == pd.Timestamp("2020-03-04")


def test_no_note_text_reaches_an_output_or_a_message(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DICTIONARY.to_csv("terms.csv", index=False)
    files = {
        "patient_id,text\n1,Zebra has no fever\n": 0,
        "patient_id,text\n1,Zebra\nthe Zebra was seen, with fever\n": 1,
        'patient_id,text\n1,"Zebra\nwas cut short': 1,
        "patient_id,text,time\n1,fever,Zebra\n": 1,
        "1,Zebra has fever\n": 1,
    }
    for text, code in files.items():
        (tmp_path / "notes.csv").write_text(text)
        options = "--dictionary", "terms.csv", "--keep", "all", "--out", "found.parquet"
        done = cli("notes", "notes.csv", *options)
        assert done.code == code
        assert not re.search(b"(?i)zebra", (done.out + done.err).encode())
        assert b"Zebra" not in (tmp_path / "found.parquet").read_bytes()
    assert pd.read_parquet("found.parquet")["assertion"].tolist() == ["negated"]


def test_run_sets_note_concepts_against_all_codes():
    icu = ph.simulate("icu", patients=400)
    diagnoses = icu.events.to_pandas().query("modality == 'diagnosis'")
    notes = diagnoses[["patient_id", "time"]].assign(text="Seen for " + diagnoses["name"] + ".")
    result = ph.run(icu.events, notes=notes, embedding_method="claime-weighted", resamples=0)
    assert result.embedding.settings["sides"] == [["note"], ["diagnosis", "drug"]]
    nearest = result.embedding.most_similar("note:ICD9CM/401.9", modality="diagnosis", top=1)
    assert nearest["code"].tolist() == ["ICD9CM/401.9"]
