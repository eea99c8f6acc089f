"""Small synthetic inputs for tests."""

import numpy as np
import pandas as pd

from phenoloom.data.assembly import events_from_table


def events_of(rows, columns=("patient_id", "modality", "code"), **context):
    frame = pd.DataFrame(rows, columns=list(columns))
    for name in {"time", "known_time"} & set(columns):
        frame[name] = pd.to_datetime(frame[name], format="ISO8601")
    return events_from_table(frame, **context)


def random_frame(seed, patients=30, codes=8, rows=400, days=90, modalities=("diagnosis", "drug")):
    """Flat events with times and visits and no structure."""
    rng = np.random.default_rng(seed)
    minutes = rng.integers(0, days * 24 * 60, rows)
    return pd.DataFrame(
        {
            "patient_id": [f"p{i}" for i in rng.integers(0, patients, rows)],
            "modality": rng.choice(modalities, rows),
            "code": [f"c{i}" for i in rng.integers(0, codes, rows)],
            "time": np.datetime64("1969-12-01", "us") + minutes * np.timedelta64(1, "m"),
            "visit_id": [f"v{i}" for i in rng.integers(0, 4, rows)],
        }
    )


def assert_same_counts(found, expected):
    pd.testing.assert_frame_equal(found.features, expected.features)
    pd.testing.assert_frame_equal(found.pairs, expected.pairs)
    assert found.excluded["code"].tolist() == expected.excluded["code"].tolist()
    assert (found.settings, found.n_patients) == (expected.settings, expected.n_patients)
