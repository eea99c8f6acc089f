"""The parser of delimited text against the csv module, and on arbitrary bytes."""

import csv
import gzip
import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.tables.columns import Raw
from phenoloom.tables.table import open_table

HEADER = ["patient_id", "code", "text"]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("delimited") / "table.csv"


def cells(path, size=2**20, private=True):
    table = open_table(path, private=private)
    chunks = table.chunks({name: Raw(name) for name in HEADER}, size)
    return [[row[name] for name in HEADER] for chunk in chunks for row in chunk.to_pylist()], table


@settings(max_examples=150)
@given(
    texts=st.lists(st.text('ab ,;\t|"\né€', max_size=12), min_size=1, max_size=30),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    title=st.sampled_from([[], [["Export"]]]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    size=st.sampled_from([1, 2**20]),
)
def test_what_the_csv_module_writes_is_read_back(
    file, texts, separator, quoting, ending, title, encoding, size
):
    rows = [[f"p{n}", "042", text] for n, text in enumerate(texts)]
    if ending == "\r":  # Before Python 3.13, only the row's own ending gets a cell quoted.
        quoting = csv.QUOTE_ALL
    stream = io.StringIO(newline="")
    writer = csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([*title, HEADER, *rows])
    file.write_bytes(stream.getvalue().encode(encoding))
    found, table = cells(file, size)
    assert found == rows
    assert table.account().kept == len(rows)


@settings(max_examples=300)
@given(
    start=st.sampled_from([b"", b"patient_id,modality,code,time,count\n1,dx,a,2020-01-31,1\n"]),
    rest=st.binary(max_size=40)
    | st.text('a1-/:., ;"\r\n\0\ufeff\xe9', max_size=60).map(str.encode),
)
def test_any_bytes_give_events_or_a_message(file, start, rest):
    file.write_bytes(start + rest)
    with suppress(ph.InputError):
        assert ph.read(file, threads=1).to_pandas()["code"].notna().all()


def test_every_line_is_accounted_for(file):
    file.write_text("Export\n\npatient_id,code,text\n1,a,x\n\n,,\npatient_id,code,text\n2,b\nEnd\n")
    found, table = cells(file)
    assert found == [["1", "a", "x"], ["2", "b", ""]]
    reasons = {"blank row": 2, "repeated header": 1, "line of text outside the table": 1}
    assert table.account().dropped == reasons


def test_a_stray_quote_is_text(file):
    file.write_text('patient_id,code,text\n1,a,"5 inch\n2,b,12" tube\n3,c,x\n')
    found, _ = cells(file, private=False)
    assert [text for *_, text in found] == ['"5 inch', '12" tube', "x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("patient_id,code,text\n1,a,x\n2,b,x,y\n", "row 3: it has 4 cells under 3 headers"),
        ('patient_id,code,text\n1,a,"x\n2,b,y\n3,c,z"\n', "row 2: a quote opens a cell"),
        ('patient_id,code,text\n1,a,"cut\nshort', "row 2: a quoted cell does not end"),
        ("patient_id,code,Code,text\n1,a,b,x\n", "2 columns named code"),
    ],
)
def test_damage_is_named(file, text, message):
    file.write_text(text)
    with pytest.raises(ph.InputError, match=message):
        cells(file)


def test_a_truncated_gzip_is_refused(tmp_path):
    text = "patient_id,code,text\n" + "".join(f"{n},{n * n},x\n" for n in range(50_000))
    (path := tmp_path / "table.csv.gz").write_bytes(gzip.compress(text.encode())[:-500])
    with pytest.raises(ph.InputError, match="cut short"):
        cells(path)
