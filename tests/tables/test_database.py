import os
import traceback
import uuid

import pandas as pd
import pytest
import sqlalchemy as sa

import phenoloom as ph
from tests.builders import random_frame
from tests.sources.hospital_files import read_raw, write_tables
from tests.sources.test_omop import TABLES


@pytest.fixture
def postgres():
    if not (url := os.environ.get("PHENOLOOM_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL URL in PHENOLOOM_TEST_POSTGRES")
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """The URL of an empty database, and a function that stores a table in it."""
    schema = None
    if request.param == "sqlite":
        engine = sa.create_engine(url := f"sqlite:///{tmp_path / 'records.db'}")
    else:
        url, schema = request.getfixturevalue("postgres"), f"test_{uuid.uuid4().hex}"
        engine = sa.create_engine(sa.make_url(url).set(drivername="postgresql+pg8000"))
        with engine.begin() as connection:
            connection.execute(sa.schema.CreateSchema(schema))
        url += f"?schema={schema}"
    yield url, lambda name, frame: frame.to_sql(name, engine, schema=schema, index=False)
    if schema:
        with engine.begin() as connection:
            connection.execute(sa.schema.DropSchema(schema, cascade=True))
    engine.dispose()


def test_a_flat_table_gives_the_events_of_its_frame(database):
    url, store = database
    frame, odd_name = random_frame(0), 'events"; DROP TABLE other; --'
    store(odd_name, frame)
    store("other", frame.head(5))
    with pytest.raises(ph.InputError, match="--table"):
        ph.read(url)
    found = ph.read(url, table=odd_name)
    pd.testing.assert_frame_equal(found.to_pandas(), ph.read(frame).to_pandas())
    assert len(ph.read(url, table="other")) == 5


def test_omop_with_typed_columns_gives_the_events_of_its_files(database, tmp_path):
    url, store = database
    folder = write_tables(tmp_path / "omop", **TABLES)
    for path in folder.iterdir():
        frame = pd.read_csv(path, dtype_backend="numpy_nullable")
        for column in frame.filter(regex="date(time)?$"):
            frame[column] = pd.to_datetime(frame[column])
            if column.endswith("date"):
                frame[column] = frame[column].dt.date
        store(path.stem, frame)
    found, expected = read_raw(url), read_raw(folder)
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas())
    pd.testing.assert_frame_equal(found.stays, expected.stays)


def test_no_password_reaches_a_result(postgres, database, cli, tmp_path):
    url, store = database
    store("events", random_frame(0))
    done = cli("run", url, "--out", tmp_path / "run")
    written = b"".join(file.read_bytes() for file in (tmp_path / "run").rglob("*.*"))
    assert done.code == 0
    assert sa.make_url(postgres).password.encode() not in written + (done.out + done.err).encode()


def message_of(url):
    with pytest.raises(ph.InputError) as error:
        ph.read(url)
    return "".join(traceback.format_exception(error.value))


def test_a_refused_login_is_explained_without_its_password(postgres):
    url = sa.make_url(postgres).set(password="hunter2").render_as_string(hide_password=False)
    assert "authentication failed" in message_of(url) and "hunter2" not in message_of(url)


@pytest.mark.parametrize(
    "url", ["nosuchdriver://me:hunter2@/db", "postgresql://me:a@hunter2@/db", "x+y://:hunter2"]
)
def test_an_unusable_url_is_explained_without_its_password(url):
    assert "hunter2" not in message_of(url)


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    assert "does not exist" in message_of(f"sqlite:///{tmp_path / 'absent.db'}")
    assert not list(tmp_path.iterdir())
