"""Non-negative CP beside SPLATT, pygenten, pyttb and tensorly; and what the paper's terms cost.

A peer starts from the expanded tensor in memory. phenoloom starts from events, or from the same
cells, and its time includes grouping them and choosing its start.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from threadpoolctl import threadpool_limits

import phenoloom as ph
from benchmarks.factorization_shapes import MODES, SHAPES, synthetic_events
from benchmarks.harness import best_time, isolated, print_table
from phenoloom.phenotypes.grouping import build_tensor
from phenoloom.phenotypes.paper import fit_paper_method
from phenoloom.phenotypes.similarity import similarity_graph
from phenoloom.pipeline.phenotyping import training_embedding
from phenoloom.runtime.threads import thread_count

WITHIN = 1.001
PEER_SWEEPS = 20  # For the Python peers, which would take many minutes to converge.


def tensor_of(events):
    return build_tensor(events, MODES[: len(events.modalities)])


def ours(shape, from_cells, threads):
    """Seconds since the start at the end of each sweep, and the relative errors."""
    events = synthetic_events(shape)
    cells = tensor_of(events).to_coo() if from_cells else None
    seconds, fit = best_time(
        lambda: ph.factorize(
            cells if from_cells else tensor_of(events), shape.rank, threads=threads
        )
    )
    clock = fit.history["seconds"].to_numpy()
    return clock + seconds - clock[-1], fit.history["relative_error"].to_numpy()


def with_splatt(binary, shape, threads):
    """Only its sweeps are timed: neither reading nor building its compressed tensor."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "cells.tns"
        isolated(write_cells, shape, path)
        command = [binary, "cpd", path, "--con=nonneg", "--nowrite", "--seed=1", "--tol=1e-5"]
        command += ["-r", shape.rank, "-t", threads]
        # It calls BLAS from its own threads.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        printed, peak = isolated(output_of, list(map(str, command)), environment)
    sweeps = np.array(re.findall(r"its = +\d+ \(([\d.]+)s\) +rel-err = ([\d.]+)", printed), float)
    return (sweeps[:, 0].cumsum(), sweeps[:, 1]), peak


def write_cells(shape, path):
    cells = tensor_of(synthetic_events(shape)).to_coo()
    columns = [*(index + 1 for index in cells.coords), cells.data]
    table = pa.table(columns, names=list(map(str, range(len(columns)))))
    pyarrow.csv.write_csv(
        table, path, pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
    )


def output_of(command, environment):
    return subprocess.run(command, env=environment, capture_output=True, check=True).stdout.decode()


def with_python_peer(name, shape, threads):
    """The same as `ours`, but with errors known only for the last sweep."""
    os.environ |= {"OMP_NUM_THREADS": str(threads), "OMP_PROC_BIND": "false"}
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # pygenten prints from C++, among the tables.
    cells, rank = tensor_of(synthetic_events(shape)).to_coo(), shape.rank
    if name == "tensorly":  # Its sparse backend needs more memory than its dense one.
        from tensorly.decomposition import non_negative_parafac_hals

        dense = cells.toarray()

        def fit():
            options = {"init": "random", "random_state": 0, "return_errors": True, "tol": 1e-12}
            return non_negative_parafac_hals(dense, rank, PEER_SWEEPS, **options)[1][-1]
    else:
        import pyttb

        tensor = pyttb.sptensor(np.column_stack(cells.coords), cells.data[:, None], cells.shape)
        if name == "pygenten":
            import pygenten

            converted = pygenten.make_gt_sptensor(tensor)

        def fit():
            if name == "pyttb":
                rng = np.random.default_rng(0)
                start = pyttb.ktensor([rng.random((size, rank)) for size in cells.shape])
                result = pyttb.cp_als(tensor, rank, 0, PEER_SWEEPS, init=start, printitn=0)
                return 1 - result[2]["fit"]
            options = {"rank": rank, "maxiters": PEER_SWEEPS, "tol": 0, "printitn": 0, "seed": 1}
            return 1 - pygenten.cp_als(converted, **options)[2].lastEntry().fit

    with threadpool_limits(threads):
        started = time.perf_counter()
        error = fit()
    clock = np.linspace(0, time.perf_counter() - started, PEER_SWEEPS + 1)[1:]
    return clock, np.append(np.ones(PEER_SWEEPS - 1), error)


def compared(shape, peer, peer_peak, threads):
    """A row for each of our two inputs."""

    def reached(clock, errors):
        return np.append(clock, np.inf)[np.argmax(np.append(errors, 0) <= WITHIN * peer[1][-1])]

    def a_sweep(clock, _):
        return np.median(np.diff(clock))

    for start, from_cells in (("visits", False), ("cells", True)):
        own, peak = isolated(ours, shape, from_cells, threads)
        seconds = reached(*own)  # A peer without the non-negativity constraint can end lower.
        yield {
            "ours from": start,
            "peer": f"{reached(*peer):.2f} s, {peer_peak:,.0f} MB",
            "ours": f"{seconds:.2f} s, {peak:,.0f} MB" if seconds < np.inf else "not reached",
            "ratio": reached(*peer) / seconds if seconds < np.inf else "",
            "ratio a sweep": a_sweep(*peer) / a_sweep(*own),
            "final error, peer and ours": f"{peer[1][-1]:.4f}, {own[1][-1]:.4f}",
        }


def cost_of_terms(shape, threads):
    events = synthetic_events(shape)
    tensor, embedding = tensor_of(events), training_embedding(events, threads=threads)
    graphs = [similarity_graph(embedding, rows) for _, rows in events.features.groupby("modality")]
    outcome = (np.random.default_rng(0).random(shape.patients) < 0.1).astype(float)
    row = {}
    for method in ("cp", "kim") * 2:  # The first round compiles.
        options = {"outcome": outcome, "graphs": graphs, "threads": threads}
        fit = fit_paper_method(tensor, shape.rank, method, **options)
        row[f"{method}, ms"] = 1000 * fit.history["seconds"].diff().median()
    return row | {"ratio": row["kim, ms"] / row["cp, ms"]}


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splatt", help="a SPLATT binary: branch wip/ao-admm, single precision")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    options = parser.parse_args(arguments)
    threads = options.threads
    shapes = {name: shape for name, shape in SHAPES.items() if name != "small"}
    if options.splatt:
        rows = [
            {"shape": name} | row
            for name, shape in shapes.items()
            for row in compared(shape, *with_splatt(options.splatt, shape, threads), threads)
        ]
        print_table(f"Time to come within 0.1% of SPLATT's final error, {threads} threads", rows)
    else:
        print("\nSPLATT is left out: give the path of its binary with --splatt.")
    survivable = {
        "pygenten": ("admissions", SHAPES["admissions"]),
        "pyttb": ("a tenth of admissions", replace(SHAPES["admissions"], patients=3000)),
        "tensorly": ("small", SHAPES["small"]),
    }
    rows = []
    for peer, (name, shape) in survivable.items():
        if find_spec(peer) is None:
            print(f"\n{peer} is left out: it is not installed.")
            continue
        measured = compared(shape, *isolated(with_python_peer, peer, shape, threads), threads)
        rows += [{"library": peer, "shape": name} | row for row in measured]
    print_table(f"Time to come within 0.1% of a peer's error after {PEER_SWEEPS} sweeps", rows)
    rows = [{"shape": n} | isolated(cost_of_terms, s, threads)[0] for n, s in shapes.items()]
    print_table("A sweep of kim against one of cp", rows)


if __name__ == "__main__":
    main(None)
