"""Time and peak memory of the commands as synthetic records grow to a million patients."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table, timed_command
from benchmarks.records import Shape, write_parquet

MILLION = Shape(patients=1_000_000, codes=25_000, visits=12.5, events=8, years=4)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=MILLION.patients)
    largest = parser.parse_args(arguments).patients
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        events, labels = folder / "events.parquet", folder / "labels.csv"
        jobs = {
            "count --memory 4GB": ["count", events, "--memory", "4GB"],
            "embed --dim 100": ["embed", events, "--dim", 100],
            "phenotype --rank 30": ["phenotype", events, "--labels", labels, "--rank", 30],
        }
        # The first size only warms the compilation cache.
        for patients in (3000, largest // 10, largest):
            size = write_parquet(replace(MILLION, patients=patients), events)
            outcome = np.random.default_rng(0).random(patients) < 0.05
            ids = [f"p{i:08d}" for i in range(patients)]
            pd.DataFrame({"patient_id": ids, "outcome": outcome}).to_csv(labels, index=False)
            for name, job in jobs.items():
                seconds, peak = timed_command(*job, "--out", folder / job[0])
                rows.setdefault(name, []).append((f"{size / 1e6:,.0f}M events", seconds, peak))
    print_table(
        f"Up to {largest:,} patients and {MILLION.codes:,} codes, from Parquet",
        [
            {"command": name}
            | {size: f"{seconds:.1f} s, {peak / 1024:.1f} GB" for size, seconds, peak in runs[1:]}
            | {"time ratio": runs[2][1] / runs[1][1]}
            for name, runs in rows.items()
        ],
    )


if __name__ == "__main__":
    main(None)
