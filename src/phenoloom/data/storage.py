"""Saved results: a folder of Parquet tables with a manifest."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from phenoloom.data.atomic import MANIFEST, StrPath, atomic_folder, own_manifest
from phenoloom.data.sealing import check_manifest_size, check_seal
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory
from phenoloom.runtime.version import __version__

FORMAT_VERSION = 1


@contextmanager
def result_folder(
    path: StrPath, kind: str, settings: Mapping[str, Any], **details: Any
) -> Iterator[Path]:
    """Yield a folder to fill. Its manifest is written last, and then it becomes `path`."""
    with atomic_folder(path, kind) as folder:
        yield folder
        manifest = {
            "kind": kind,
            "format_version": FORMAT_VERSION,
            "phenoloom_version": __version__,
            "seed": settings.get("seed"),
            "settings": dict(settings),
            **details,
            "files": sorted(entry.name for entry in folder.iterdir()),
        }
        write_json(folder / MANIFEST, manifest)


def save_result(
    path: StrPath,
    kind: str,
    tables: Mapping[str, pd.DataFrame | pa.Table],
    settings: Mapping[str, Any],
    **details: Any,
) -> None:
    """Save each table as NAME.parquet. `details` are further entries of the manifest."""
    with result_folder(path, kind, settings, **details) as folder:
        for name, table in tables.items():
            write_table(folder, name, table)


def write_table(folder: Path, name: str, table: pd.DataFrame | pa.Table) -> None:
    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False)
    pq.write_table(table.replace_schema_metadata(), folder / f"{name}.parquet")


def write_json(path: Path, content: Any) -> None:
    """Strict JSON: NumPy values become plain ones, and NaN becomes null."""
    lenient = json.dumps(content, default=lambda value: np.asarray(value).tolist())
    plain = json.loads(lenient, parse_constant=lambda _: None)
    path.write_text(json.dumps(plain, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class SavedResult:
    folder: Path
    manifest: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.manifest["kind"]

    @property
    def settings(self) -> dict[str, Any]:
        return self.manifest["settings"]

    def has(self, name: str) -> bool:
        return f"{name}.parquet" in self.manifest["files"]

    def arrow(self, name: str, required: Sequence[str] = ()) -> pa.Table:
        with self._parquet(name, required) as parquet:
            return parquet.read()

    def integers(self, name: str, required: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """A large table of whole numbers, read straight into arrays so that it is held once."""
        wrong = self.damaged(f"{name}.parquet holds values that are not whole numbers")
        with self._parquet(name, required) as parquet:
            schema, rows = parquet.schema_arrow, parquet.metadata.num_rows
            if not all(map(pa.types.is_integer, schema.types)):
                raise wrong
            size = rows * sum(kind.byte_width for kind in schema.types)
            require_memory(size, f"Loading {self.folder}", "Count with a higher --min-patients.")
            arrays = {it.name: np.empty(rows, it.type.to_pandas_dtype()) for it in schema}
            filled = 0
            for batch in parquet.iter_batches(2**20):
                for column, array in zip(batch.columns, arrays.values(), strict=True):
                    if column.null_count:
                        raise wrong
                    array[filled : filled + len(batch)] = column.to_numpy()
                filled += len(batch)
        return {column: array[:filled] for column, array in arrays.items()}

    @contextmanager
    def _parquet(self, name: str, required: Sequence[str]) -> Iterator[pq.ParquetFile]:
        file = self.folder / f"{name}.parquet"
        try:
            with pq.ParquetFile(file, pre_buffer=False) as parquet:
                if missing := [it for it in required if it not in parquet.schema_arrow.names]:
                    raise self.damaged(f"{file.name} lacks the column {missing[0]}")
                yield parquet
        except (OSError, pa.ArrowException) as error:
            raise self.damaged(f"{file.name} is missing or unreadable") from error

    def frame(self, name: str, required: Sequence[str] = ()) -> pd.DataFrame:
        return self.arrow(name, required).to_pandas()

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.folder} is damaged: {cause}. Copy or make it again.")


def saved_kind(path: StrPath) -> str | None:
    """The kind of result saved at `path`, or None if it is anything else."""
    kind = own_manifest(Path(path)).get("kind")
    return kind if isinstance(kind, str) else None


def open_result(path: StrPath, kind: str | None = None) -> SavedResult:
    """Read a manifest and check it. In the folder of a whole run, find the part of `kind`."""
    folder = Path(path)
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Give the folder that --out named.")
    check_manifest_size(folder)
    found = saved_kind(folder)
    if found is None:
        raise InputError(
            f"{folder} is not a saved phenoloom result: it has no readable {MANIFEST}. "
            "Give the folder that --out named."
        )
    saved = SavedResult(folder, own_manifest(folder))
    for entry, shape in (("format_version", int), ("settings", dict), ("files", list)):
        if not isinstance(saved.manifest.get(entry), shape):
            raise saved.damaged(f"{MANIFEST} lacks its {entry}")
    if (version := saved.manifest["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {version}, and phenoloom {__version__} reads up to "
            f"{FORMAT_VERSION}. Upgrade phenoloom."
        )
    if found == "share" or {"seal", "checksums"} & saved.manifest.keys():
        check_seal(folder, saved.manifest)
    if kind is None or found == kind:
        return saved
    if found == "run" and saved_kind(folder / kind) == kind:
        return open_result(folder / kind, kind)
    raise InputError(f"{folder} holds a saved '{found}' result. Give a saved '{kind}' result.")


def matrix_column(matrix: np.ndarray) -> pa.Array:
    """A (rows, width) matrix as one list a row."""
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def column_matrix(saved: SavedResult, column: pa.ChunkedArray) -> np.ndarray:
    """The inverse of `matrix_column`."""
    lists = column.combine_chunks()
    if not pa.types.is_list(lists.type) or lists.null_count:
        raise saved.damaged("its vectors are not lists of numbers")
    widths = lists.value_lengths().unique().to_pylist()
    values = lists.flatten().to_numpy(zero_copy_only=False, writable=True)
    if len(widths) != 1 or values.dtype.kind != "f" or not np.isfinite(values).all():
        raise saved.damaged("its vectors differ in length or are not finite numbers")
    return values.reshape(len(lists), widths[0])
