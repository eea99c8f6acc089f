import gzip
import zipfile

import pandas as pd
import polars as pl
import pytest

import phenoloom as ph
from tests.builders import assert_same_counts, random_frame
from tests.sources.hospital_files import codes, rows

CLEAN = """patient_id,modality,code,time
007,diagnosis,042,2024-01-31
007,diagnosis,0042,2024-02-01
NA,drug,Café crème,2024-02-01
9007199254740993,diagnosis,250.10,2024-03-02
"""
EXPECTED = sorted(
    (*line.split(",")[:3], f"{line[-10:]} 00:00:00") for line in CLEAN.splitlines()[1:]
)
COLUMNS = "patient_id", "modality", "code", "time"
DAY_FIRST = CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024")
SAVED = {
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "a title": f"Extract of patients, 2024\n\n{CLEAN}".encode(),
    "blank rows": CLEAN.replace("\n", "\n,,,\n\n").encode(),
    "blanks": CLEAN.replace(",", ", ").encode(),
    "other headers": CLEAN.replace("patient_id", "Subject ID ").replace("time", "DATE").encode(),
    "modalities in capitals": CLEAN.replace("diagnosis", "Diagnosis", 1).encode(),
    "day first": DAY_FIRST.replace("2024-03-02", "02/03/2024").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, saved):
    (path := tmp_path / "events.csv").write_bytes(SAVED[saved])
    assert rows(ph.read(path), *COLUMNS) == EXPECTED


def test_every_container_gives_the_clean_result(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    frame = pd.read_csv(tmp_path / "a.csv.gz", dtype=str, keep_default_na=False)
    frame["time"] = pd.to_datetime(frame["time"])
    frame.to_parquet(tmp_path / "b.parquet")
    frame.to_excel(tmp_path / "c.xlsx", index=False, startrow=2, startcol=1)
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr("part-0.csv", frame[:1].to_csv(index=False))
        archive.writestr("part-1.csv", frame[1:].to_csv(index=False))
    for source in [*tmp_path.iterdir(), frame, pl.from_pandas(frame)]:
        assert rows(ph.read(source), *COLUMNS) == EXPECTED


def test_each_dropped_row_has_a_reason_and_its_patient_stays(cli, tmp_path):
    lines = ["patient_id,modality,code,count,assertion", "1,dx,a,2,", "2,dx,,1,", ",dx,a,1,"]
    lines += ["3,,a,1,", "4,dx,a,0,", "5,note,a,1,negated"]
    (path := tmp_path / "events.csv").write_text("\n".join(lines))
    events = ph.read(path)
    assert (len(events), events.n_patients, events.count.tolist()) == (1, 5, [2])
    done = cli("convert", path, "--out", tmp_path / "events.parquet")
    assert "6 rows read, 1 kept, 5 dropped" in done.out
    for reason in ("no code", "no patient id", "no modality", "count of 0", "assertion is negated"):
        assert f"1 {reason}" in done.out
    again = ph.read(tmp_path / "events.parquet")
    assert (again.n_patients, again.provenance) == (5, events.provenance)


def test_options_name_other_columns_and_systems():
    frame = pd.DataFrame({"Case": ["1", "1"], "Dx": ["V270", "v270"], "Version": ["9", "10"]})
    columns = {"patient_id": "Case", "code": "Dx", "system": "Version"}
    events = ph.read(frame, column=columns, modality="diagnosis", rollup="none")
    assert codes(events) == ["ICD10CM/V27.0", "ICD9CM/V27.0"]
    with pytest.raises(ph.InputError, match="--column patient_id=HEADER"):
        ph.read(frame)


def test_a_wide_row_is_a_visit():
    frame = pd.DataFrame(
        {
            "patient_id": ["1", "1", "2"],
            "DX1": ["042", "042", None],
            "dx15": ["4019", "NA", None],
            "pr1": [None, "3893", None],
            "x": ["a", None, None],
        }
    )
    events = ph.read(frame)
    visits = events.to_pandas().groupby("visit_id")["code"].agg(sorted).tolist()
    assert (visits, events.n_patients) == ([["042", "4019"], ["042", "3893"]], 2)
    assert events.modalities == ["diagnosis", "procedure"]
    totalled = ph.read(pd.concat([frame, pd.DataFrame({"patient_id": ["Total"], "pr1": "3893"})]))
    assert (len(totalled), totalled.provenance.accounts[0].dropped["row of totals"]) == (4, 1)
    assert rows(ph.read(frame, wide={"x": "drug"}), "modality", "code") == [("drug", "a")]


def test_batches_hold_whole_patients_and_change_no_count(tmp_path):
    frame = random_frame(0, patients=300, rows=20_000)
    frame.to_parquet(path := tmp_path / "events.parquet")
    batches = list(ph.scan(path).batches("2MB"))
    assert len(batches) > 3 and sum(batch.n_patients for batch in batches) == 300
    assert_same_counts(ph.count(path, memory="2MB"), ph.count(frame))


def test_a_source_is_neither_read_twice_nor_overwritten(tmp_path):
    random_frame(0).to_parquet(path := tmp_path / "events.parquet")
    with pytest.raises(ph.InputError, match="given twice"):
        ph.read([path, path])
    with pytest.raises(ph.InputError, match="would replace a source"):
        ph.convert(path, path)
