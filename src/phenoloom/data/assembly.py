"""Builds Events, in their canonical order, from clean rows in any order."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.events import Events
from phenoloom.runtime.threads import balanced_chunks, worker_pool

_QUICKER_THAN_LOADING_NUMBA = 200_000  # Rows.


def events_from_table(
    table: Any, *, patient_ids: Iterable[str] = (), threads: int | None = None, **context: Any
) -> Events:
    """Events from a clean flat table: no cleaning or checking happens here.

    `table` has non-null text `patient_id`, `modality` and `code`, and any of `name`, `visit_id`
    (text), `time`, `known_time` (timestamps without a zone), `count` and `source_row` (integers).
    `patient_ids` adds patients who may have no event. `context` is `stays`, `people` and
    `provenance`.
    """
    table = pa.table(table)
    patient, ids = _encode(table["patient_id"], patient_ids)
    feature, features = _encode_features(table)
    given = {
        name: table[name] for name in table.column_names if table[name].null_count < len(table)
    }
    columns: dict[str, np.ndarray] = {}
    for name in {"time", "known_time"} & given.keys():
        columns[name] = given[name].cast(pa.timestamp("us"), safe=False).to_numpy()
    for name, default in (("count", 1), ("source_row", -1)):
        if name in given:
            columns[name] = given[name].cast(pa.int32()).fill_null(default).to_numpy()
    if "visit_id" in given:
        columns["visit"], context["visit_ids"] = _encode(given["visit_id"])
    return events_from_arrays(ids, features, patient, feature, columns, threads=threads, **context)


def events_from_arrays(
    patient_ids: pd.Index,
    features: pd.DataFrame,
    patient: np.ndarray,
    feature: np.ndarray,
    columns: dict[str, np.ndarray] | None = None,
    *,
    threads: int | None = None,
    in_place: bool = False,
    **context: Any,
) -> Events:
    """Events from positions in the sorted `patient_ids` and `features`.

    `columns` holds the optional per-event arrays, under their names in Events. With `in_place`,
    the given arrays are reordered and become those of the result, which halves the peak memory.
    """
    arrays = {"feature": _writable(feature, np.int32), **(columns or {})}
    patient = _writable(patient, np.int32)
    if len(arrays) == 1:
        # Nothing has to follow the features, so sorting them is enough.
        keys = patient.astype(np.int64) << 32
        keys |= arrays["feature"]
        keys.sort()
        offsets = np.searchsorted(keys, np.arange(len(patient_ids) + 1, dtype=np.int64) << 32)
        return Events(patient_ids, features, offsets, keys.astype(np.int32), **context)
    offsets, order = _canonical_order(patient, len(patient_ids), arrays, threads)
    for name, array in arrays.items():
        arrays[name] = array.take(order)
        if in_place:
            array[:] = arrays[name]
            arrays[name] = array
    del order
    _order_ties(offsets, arrays)
    context.update(arrays)
    return Events(patient_ids, features, offsets, **context)


def _canonical_order(
    patient: np.ndarray, patients: int, arrays: dict[str, np.ndarray], threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of the records, and the rows in their order."""
    feature = arrays["feature"]
    time = _writable(arrays["time"].view(np.int64) if "time" in arrays else [], np.int64)
    visit = _writable(arrays.get("visit", []), np.int32)
    if len(patient) <= _QUICKER_THAN_LOADING_NUMBA:
        order = np.lexsort(
            [key for key in (feature, visit, time, patient) if len(key) == len(patient)]
        )
        return np.searchsorted(patient[order], np.arange(patients + 1)), order

    from phenoloom.data.ordering_kernel import group_rows, sort_records

    offsets, order = group_rows(patient, patients)
    with worker_pool(threads) as pool:
        pool.map(
            lambda span: sort_records(offsets[span[0] : span[1] + 1], order, time, visit, feature),
            balanced_chunks(offsets, 4 * pool.size),
        )
    return offsets, order


def _order_ties(offsets: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
    """Order events that share patient, time, visit and feature by their other columns."""
    integers = {name: array.view(f"i{array.itemsize}") for name, array in arrays.items()}
    others = [integers[name] for name in ("source_row", "count", "known_time") if name in arrays]
    if not others:
        return
    ties_previous = np.ones(len(arrays["feature"]) + 1, bool)
    ties_previous[offsets] = False
    for name in arrays.keys() & {"time", "visit", "feature"}:
        ties_previous[1:-1] &= integers[name][1:] == integers[name][:-1]
    rows = np.flatnonzero(ties_previous[:-1] | ties_previous[1:])
    run = np.cumsum(~ties_previous[rows])
    order = rows[np.lexsort([*(column[rows] for column in others), run])]
    for column in others:
        column[rows] = column[order]


def _writable(array: Any, dtype: type) -> np.ndarray:
    # Numba compiles a kernel once more for each read-only argument.
    return np.require(array, dtype, ["C", "W"])


def _encode(column: pa.ChunkedArray, extra: Iterable[str] = ()) -> tuple[np.ndarray, pd.Index]:
    """Each value's position among the sorted distinct values (-1 for null), and those values."""
    if not pa.types.is_dictionary(column.type):
        column = pc.dictionary_encode(column)
    encoded = column.combine_chunks()
    dictionary = encoded.dictionary.cast(pa.large_string())
    indices = encoded.indices.cast(pa.int32()).fill_null(len(dictionary)).to_numpy()
    used = np.zeros(len(dictionary) + 1, bool)
    used[indices] = True
    others = pa.array(list(extra), pa.large_string())
    values = pc.unique(pa.concat_arrays([dictionary.filter(used[:-1]), others])).drop_null().sort()
    positions = np.append(pc.index_in(dictionary, values).fill_null(-1).to_numpy(), np.int32(-1))
    return positions[indices], pd.Index(pd.array(values, dtype="str"))


def _encode_features(table: pa.Table) -> tuple[np.ndarray, pd.DataFrame]:
    modality, modalities = _encode(table["modality"])
    code, codes = _encode(table["code"])
    feature, keys = pd.factorize(modality.astype(np.int64) * len(codes) + code, sort=True)
    features = pd.DataFrame(
        {"modality": modalities[keys // len(codes)], "code": codes[keys % len(codes)]}
    )
    names = pd.Index([], dtype="str")
    first_name = np.full(len(keys), 2**32 - 1, np.uint32)
    if "name" in table.column_names and table["name"].null_count < len(table):
        name, names = _encode(table["name"])
        np.minimum.at(first_name, feature, name.view(np.uint32))  # Unsigned, null sorts last.
    features["name"] = names.array.take(first_name.view(np.int32), allow_fill=True)
    return feature, features
