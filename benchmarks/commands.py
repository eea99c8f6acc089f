"""Each command from start to exit, on a small and a large synthetic ICU cohort; and cold starts."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.harness import print_table, timed_command


def jobs(folder):
    events, labels = folder / "icu" / "events.parquet", ["--labels", folder / "icu" / "labels.csv"]
    return {
        "count": [events, "--out", folder / "counts"],
        "embed": [events, "--out", folder / "embedding"],
        "neighbors": [folder / "embedding", "sepsis"],
        "export": [folder / "embedding", "--out", folder / "vectors.txt"],
        "patients": [folder / "embedding", events, "--out", folder / "patients.csv"],
        "phenotype": [events, *labels, "--out", folder / "model"],
        "predict": [folder / "model", events, "--out", folder / "risks.csv"],
        "evaluate": [events, *labels],
        "share": [events, "--out", folder / "share"],
        "run": [events, *labels, "--out", folder / "run"],
        "report": [folder / "run"],
    }


def cell(*arguments, **options):
    seconds, peak = timed_command(*arguments, **options)
    return f"{seconds:.2f} s, {peak:,.0f} MB"


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, nargs="+", default=[1000, 50_000])
    sizes = parser.parse_args(arguments).patients
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba")}
        demo = ["demo", "--out", folder / "demo"]
        starts = {"--help": cell("--help")}
        starts["demo, first ever (compiles)"] = cell(*demo, environment=empty_cache)
        starts["demo, warm"] = cell(*demo, environment=empty_cache)
        print_table("Start-up", [{"command": name, "time": time} for name, time in starts.items()])

        rows = {name: {"command": name} for name in jobs(folder)}
        # The first size runs twice, so that nothing is compiled while it is timed.
        for patients in [sizes[0], *sizes]:
            timed_command("simulate", "icu", "--patients", patients, "--out", folder / "icu")
            for name, job in jobs(folder).items():
                rows[name][f"{patients:,} patients"] = cell(name, *job)
        print_table("Commands, with their defaults", list(rows.values()))


if __name__ == "__main__":
    main(None)
