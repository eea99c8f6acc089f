"""An embedding in the formats that other tools read."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.atomic import StrPath, atomic_file, check_file_destination
from phenoloom.data.embedding import Embedding, vector_frame
from phenoloom.data.features import IDENTITY
from phenoloom.data.spreadsheet import write_csv
from phenoloom.data.storage import matrix_column
from phenoloom.pipeline.embedding import as_embedding
from phenoloom.runtime.errors import InputError

_SUFFIXES = {".csv": "csv", ".txt": "word2vec", ".vec": "word2vec", ".w2v": "word2vec"}


def export(embedding: Any, out: StrPath, *, format: str | None = None) -> None:
    """Write "csv" or "word2vec" text. By default the format follows from the file's name.

    The CSV has modality, code, name, dim_1, dim_2, ... A word2vec key is `modality:code|name`,
    with underscores for blanks.
    """
    if format is None and (format := _SUFFIXES.get(Path(out).suffix.lower())) is None:
        raise InputError(
            f"The format of {out} is not clear. End its name in {', '.join(_SUFFIXES)}, or give "
            "--format csv or --format word2vec."
        )
    if format not in _SUFFIXES.values():
        raise InputError(f"--format is {format!r}. Give csv or word2vec.")
    check_file_destination(out)
    embedding = as_embedding(embedding)
    if format == "csv":
        features = embedding.features[IDENTITY]
        write_csv(features.join(vector_frame(embedding.vectors, features.index)), out)
    else:
        _write_word2vec(embedding, out)


def _write_word2vec(embedding: Embedding, out: StrPath) -> None:
    numbers = pc.binary_join(matrix_column(embedding.vectors).cast(pa.list_(pa.string())), " ")
    lines = zip(_keys(embedding.features), numbers.to_pylist(), strict=True)
    with atomic_file(out) as draft, draft.open("w", encoding="utf-8", newline="\n") as stream:
        stream.write(f"{len(embedding.vectors)} {embedding.dim}\n")
        stream.writelines(f"{key} {vector}\n" for key, vector in lines)


def _keys(features: pd.DataFrame) -> pd.Series:
    name = ("|" + features["name"].astype("str")).fillna("")
    keys = (features["modality"] + ":" + features["code"] + name).map(
        lambda key: "_".join(key.split())
    )
    # The codes "a b" and "a_b" would share a key, and gensim would drop one.
    repeat = keys.groupby(keys).cumcount()
    return keys.mask(repeat > 0, keys + "#" + (repeat + 1).astype("str"))
