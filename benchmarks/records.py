"""Synthetic records of several shapes, for timing. Frequencies are skewed and codes cluster."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MODALITIES = ("diagnosis", "drug", "procedure")
_TOPICS = 40


@dataclass(frozen=True)
class Shape:
    patients: int
    codes: int
    visits: float  # A patient, on average.
    events: float  # A visit, on average.
    years: float  # Over which a patient's visits fall.
    stay_days: int = 1  # Over which a visit's events fall.


def synthetic_table(shape: Shape, seed: int = 0, first_patient: int = 0) -> pa.Table:
    """Flat events in order of patient. Half of a patient's codes come from one topic."""
    rng = np.random.default_rng([seed, first_patient])
    visits = 1 + rng.negative_binomial(2, 2 / (1 + shape.visits), shape.patients)
    owner = np.repeat(np.arange(shape.patients, dtype=np.int32), visits)
    start = rng.integers(0, int(365 * shape.years), len(owner))
    visit = np.repeat(np.arange(len(owner)), 1 + rng.poisson(shape.events - 1, len(owner)))
    day = start[visit] + rng.integers(0, shape.stay_days, len(visit))
    patient = owner[visit]

    # Zipf's law: the chance of the code of rank r goes as 1 / (r + 5).
    rank = (5 * (1 + shape.codes / 5) ** rng.random(len(visit)) - 5).astype(np.int64)
    topic = rng.integers(0, _TOPICS, shape.patients)[patient]
    on_topic = rng.random(len(visit)) < 0.5
    rank = np.where(on_topic, rank - rank % _TOPICS + topic, rank) % shape.codes
    code = np.random.default_rng(seed).permutation(shape.codes).astype(np.int32)[rank]

    def text(positions, values):
        return pa.DictionaryArray.from_arrays(positions, pa.array(values))

    ids = [f"p{first_patient + i:08d}" for i in range(shape.patients)]
    return pa.table(
        {
            "patient_id": text(patient, ids),
            "modality": text(code % len(MODALITIES), MODALITIES),
            "code": text(code, [f"c{i:06d}" for i in range(shape.codes)]),
            "time": (np.datetime64("2015-01-01") + day).astype("datetime64[us]"),
        }
    )


def write_parquet(shape: Shape, path, seed: int = 0, part: int = 20_000) -> int:
    """Write the records without ever holding them all; return the number of events."""
    events, writer = 0, None
    for first in range(0, shape.patients, part):
        size = min(part, shape.patients - first)
        table = synthetic_table(Shape(**vars(shape) | {"patients": size}), seed, first)
        writer = writer or pq.ParquetWriter(path, table.schema, store_schema=False)
        writer.write_table(table)
        events += len(table)
    writer.close()
    return events
