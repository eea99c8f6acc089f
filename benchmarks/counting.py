"""30-day counts beside a SciPy sparse product and a DuckDB self-join, from data in memory.

Every contender starts from integer patient, day and code columns in order of patient and time,
and ends with the upper triangle. The peers compute the counts only; phenoloom also computes the
patient-weighted counts and each feature's totals.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pyarrow as pa
from scipy import sparse

import phenoloom as ph
from benchmarks.harness import best_time, isolated, print_table
from benchmarks.records import Shape, synthetic_table
from phenoloom.data.assembly import events_from_table
from phenoloom.runtime.threads import balanced_chunks, thread_count

DAYS = 30
SHAPES = {
    "outpatient": Shape(patients=40_000, codes=5000, visits=40, events=4, years=5),
    "inpatient": Shape(patients=30_000, codes=5000, visits=2, events=100, years=5, stay_days=6),
    "long records": Shape(patients=4000, codes=5000, visits=500, events=3, years=15),
    "300 codes": Shape(patients=100_000, codes=300, visits=12, events=5, years=3),
    "25,000 codes": Shape(patients=60_000, codes=25_000, visits=12, events=8, years=4),
}


def columns_of(events):
    return events.patient, events.time.astype("datetime64[D]").astype(np.int32), events.feature


def with_phenoloom(events, threads):
    def count():
        return ph.count(events, window=DAYS, threads=threads)

    seconds, counts = best_time(count, 4)
    return seconds, (counts.a, counts.b, counts.values["count"])


def with_scipy(events, threads):
    """X'(WX) over patient-days, with the patients split among the threads."""
    patient, day, code = columns_of(events)
    codes = len(events.features)

    def part(span):
        rows = slice(*events.offsets[list(span)])
        key = patient[rows].astype(np.int64) << 20 | day[rows]
        starts = np.flatnonzero(np.diff(key, prepend=-1))
        days = key[starts]
        ones = np.ones(len(key), np.int32)
        offsets = np.append(starts, len(key)).astype(np.int32)
        x = sparse.csr_array((ones, code[rows].copy(), offsets), (len(days), codes))
        x.sum_duplicates()
        x.data[:] = 1
        low = np.searchsorted(days, days - DAYS).astype(np.int32)
        sizes = np.searchsorted(days, days + DAYS, "right") - low
        ends = np.append(0, np.cumsum(sizes)).astype(np.int32)
        near = np.arange(ends[-1], dtype=np.int32) - np.repeat(ends[:-1] - low, sizes)
        w = sparse.csr_array((np.ones(len(near), np.int32), near, ends), (len(days), len(days)))
        return x.T.tocsr() @ (w @ x), x.sum(axis=0)

    def count():
        with ThreadPoolExecutor(threads) as pool:
            products, totals = zip(
                *pool.map(part, balanced_chunks(events.offsets, threads)), strict=True
            )
        upper = sparse.triu(sum(products[1:], products[0]))
        upper.data -= np.where(upper.row == upper.col, sum(totals)[upper.row], 0)
        return upper

    seconds, upper = best_time(count, 2)
    return seconds, (upper.row, upper.col, upper.data)


def with_duckdb(events, threads):
    connection = duckdb.connect(config={"threads": threads})
    connection.execute("SET enable_progress_bar = false")
    connection.from_arrow(pa.table(columns_of(events), ["patient", "day", "code"])).create("events")
    # Joining on the month too keeps a long record from being joined with all of itself.
    query = f"""
        WITH token AS MATERIALIZED (SELECT DISTINCT patient, day, code FROM events),
        near AS (SELECT *, day // {DAYS} + unnest([-1, 0, 1]) AS month FROM token)
        SELECT x.code AS a, y.code AS b, count(*) AS n
        FROM near x JOIN token y ON x.patient = y.patient AND x.month = y.day // {DAYS}
        WHERE abs(x.day - y.day) <= {DAYS} AND x.code <= y.code
            AND (x.code < y.code OR x.day <> y.day)
        GROUP BY ALL"""
    seconds, cells = best_time(lambda: connection.sql(query).fetchnumpy(), 1)
    return seconds, (cells["a"], cells["b"], cells["n"])


def measure(contender, shape, threads):
    """Seconds, events, and a checksum of the cells that does not depend on their order."""
    events = events_from_table(synthetic_table(shape))
    seconds, (a, b, count) = contender(events, threads)
    checksum = 0
    for rows in (slice(start, start + 2**20) for start in range(0, len(a), 2**20)):
        cell = a[rows].astype(np.int64) * 1_000_003 + b[rows]
        checksum += int((cell * cell % 999_983 * count[rows]).sum())
    return seconds, len(events), checksum


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=thread_count(None))
    threads = parser.parse_args(arguments).threads
    contenders = {"phenoloom": with_phenoloom, "SciPy": with_scipy, "DuckDB": with_duckdb}
    rows = []
    for name, shape in SHAPES.items():
        runs = {who: isolated(measure, job, shape, threads) for who, job in contenders.items()}
        seconds = {who: result[0] for who, (result, _) in runs.items()}
        rows.append(
            {
                "shape": name,
                "events": runs["phenoloom"][0][1],
                **{who: f"{seconds[who]:.2f} s, {peak:,.0f} MB" for who, (_, peak) in runs.items()},
                "faster peer / ours": min(seconds["SciPy"], seconds["DuckDB"])
                / seconds["phenoloom"],
                "equal counts": "yes" if len({r[2] for r, _ in runs.values()}) == 1 else "NO",
            }
        )
    print_table(f"30-day counts, {threads} threads", rows)


if __name__ == "__main__":
    main(None)
