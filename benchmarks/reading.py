"""`convert` on each format, on a small and a large synthetic input."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import duckdb

from benchmarks.harness import isolated, print_table, timed_command
from benchmarks.hospital_extracts import write_fhir, write_meds, write_mimic
from benchmarks.records import write_parquet
from benchmarks.scale import MILLION


def write_flat(rows, folder):
    folder.mkdir()
    return write_parquet(replace(MILLION, patients=rows // 100), folder / "events.parquet")


def write_csv(rows, folder):
    written, parquet = write_flat(rows, folder), folder / "events.parquet"
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.read_parquet(str(parquet)).write_csv(str(folder / "events.csv.gz"))
    parquet.unlink()
    return written


WRITERS = {
    "flat Parquet": write_flat,
    "flat CSV, gzip": write_csv,
    "MIMIC": write_mimic,
    "MEDS": write_meds,
    "FHIR": write_fhir,
}


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 5_000_000])
    parser.add_argument("--format", action="append", choices=list(WRITERS), help="only these")
    options = parser.parse_args(arguments)
    table = []
    for name in options.format or WRITERS:
        for rows in options.rows:
            with tempfile.TemporaryDirectory() as scratch:
                source, out = Path(scratch) / "source", Path(scratch) / "events.parquet"
                written, _ = isolated(WRITERS[name], rows, source)
                seconds, peak = timed_command("convert", source, "--out", out)
            table.append({"format": name, "rows": written, "seconds": seconds, "peak MB": peak})
    print_table("convert, from start to exit", table)


if __name__ == "__main__":
    main(None)
