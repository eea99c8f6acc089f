"""Exact sums of the Counts of different patients."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from phenoloom.data.counts import FEATURE_TOTALS, Counts
from phenoloom.data.features import locate, union
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory
from phenoloom.runtime.threads import Pool, balanced_chunks, worker_pool


def add_counts(
    parts: Sequence[Counts],
    *,
    consume: bool = False,
    threads: int | None = None,
    memory: str | int | None = None,
) -> Counts:
    """The Counts of all the parts' patients, over all their features.

    The parts must have one window, and no frequency filter yet. Value columns that some part
    lacks are left out. With `consume`, each column is taken out of the parts once it is added,
    which frees its memory for the next.
    """
    with worker_pool(threads) as pool:
        return reduce(partial(_add, consume=consume, pool=pool, memory=memory), parts)


def check_range(largest_sum: float) -> None:
    """Refuse sums that might not fit 64 bits."""
    if largest_sum >= 2**63 - 2**12:
        raise InputError(
            "The counts could pass 2^63, the largest that is stored. "
            "Check that the count column holds numbers of events."
        )


def cell_bytes(layers: int) -> int:
    return 4 + 8 * layers


def require_cells(cells: float, layers: int, memory: str | int | None, copies: int = 1) -> None:
    require_memory(
        copies * cells * cell_bytes(layers),
        f"Counting about {cells:,.0f} pairs of codes",
        "Raise --min-patients or --memory, roll codes up with --rollup, or narrow --window.",
        memory,
    )


def _add(
    left: Counts, right: Counts, consume: bool, pool: Pool, memory: str | int | None
) -> Counts:
    from phenoloom.cooccurrence.sum_kernel import merge_rows

    if left.window != right.window:
        raise InputError(
            f"Counts with the windows {left.window} and {right.window} cannot be added. "
            "Count both with one --window."
        )
    features = union([left.features, right.features])
    left_number, right_number = (locate(part.features, features) for part in (left, right))
    spans = np.zeros((len(features), 4), np.int64)
    spans[left_number, 0], spans[left_number, 1] = left.offsets[:-1], left.offsets[1:]
    spans[right_number, 2], spans[right_number, 3] = right.offsets[:-1], right.offsets[1:]
    for name in FEATURE_TOTALS:
        check_range(
            sum(float(part.features[name].to_numpy().max(initial=0)) for part in (left, right))
        )
        total = np.zeros(len(features), np.int64)
        total[left_number] += left.features[name].to_numpy()
        total[right_number] += right.features[name].to_numpy()
        features[name] = total

    work = np.cumsum([0, *(spans[:, 1] - spans[:, 0] + spans[:, 3] - spans[:, 2])])
    chunks = [slice(*chunk) for chunk in balanced_chunks(work, 4 * pool.size)]
    offsets, sizes = np.zeros(len(features) + 1, np.int64), np.zeros(len(features), np.int64)

    def merged(name: str, columns: np.ndarray) -> np.ndarray:
        values = np.empty(len(columns), np.int64)
        sides = left.b, left_number, left.values[name], right.b, right_number, right.values[name]
        pool.map(
            lambda rows: merge_rows(
                spans[rows], *sides, offsets[rows], columns, values, sizes[rows]
            ),
            chunks,
        )
        return values

    names = [name for name in left.values if name in right.values]
    for name in names:
        check_range(sum(float(part.values[name].max(initial=0)) for part in (left, right)))
    merged(names[0], np.empty(0, np.int32))
    offsets[1:] = np.cumsum(sizes)
    # A stated limit covers the parts too; what is free has them taken off already.
    require_cells(offsets[-1], len(names), memory, copies=1 if memory is None else 2)
    columns, values = np.empty(offsets[-1], np.int32), {}
    for name in names:
        values[name] = merged(name, columns)
        if consume:
            del left.values[name], right.values[name]
    return Counts(
        features,
        offsets,
        columns,
        values,
        left.window,
        left.n_patients + right.n_patients,
        rollups=tuple(sorted({*left.rollups, *right.rollups})),
    )
