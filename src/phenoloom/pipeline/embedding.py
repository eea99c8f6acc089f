"""Concept embeddings from records or from counts."""

import os
from dataclasses import replace
from typing import Any

import pandas as pd

from phenoloom.data.counts import Counts, Window
from phenoloom.data.embedding import Embedding
from phenoloom.data.features import locate
from phenoloom.data.storage import saved_kind
from phenoloom.data.window import parse_window
from phenoloom.embeddings.fit import check_options, embed_counts
from phenoloom.embeddings.sides import Sides
from phenoloom.pipeline.arguments import as_list
from phenoloom.runtime.errors import InputError


def embed(
    source: Any,
    *,
    method: str = "auto",
    dim: int | None = None,
    min_patients: int | None = None,
    window: Window | None = None,
    sides: Sides | None = None,
    epochs: int | None = None,
    temperature: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | int | None = None,
    **reading: Any,
) -> Embedding:
    """One vector for each feature of `source`: records in any form, or Counts, loaded or saved.

    method: "auto", "claime", "claime-weighted", "claime-gd", "claime-softmax", "cl",
        "cl-debiased", "cl-gd", "concate", "concate-debiased", "kpca" or "sppmi".
    dim: the length of the vectors. By default it is chosen from the data.
    min_patients: leave out rarer features. The default rises with the data from 1 to 10.
    window: days, "visit" or "patient", as for `count`.
    sides: groups of modalities to contrast, as in [["diagnosis", "drug"], ["note"]]. Those not
        named form one more side, so "note" sets notes against all codes.
    epochs, temperature: for the gradient methods, and for "claime-softmax".
    reading: the options of `read`.
    """
    options: dict[str, Any] = {"dim": dim, "min_patients": min_patients, "sides": sides}
    options |= {"epochs": epochs, "temperature": temperature, "seed": seed}
    chosen = check_options(method, **options)
    window = None if window is None else parse_window(window)
    if (counts := _given_counts(source)) is not None:
        counts = _checked_counts(counts, window, reading)
    else:
        from phenoloom.pipeline.counting import count
        from phenoloom.pipeline.reading import read

        if chosen.on_patients:
            if window not in (None, "patient"):
                raise InputError(
                    f"--method {method} contrasts whole records. Leave --window out, or use "
                    f"--method {method.split('-')[0]}."
                )
            source = options["events"] = read(source, threads=threads, memory=memory, **reading)
            window, reading = "patient", {}
        least = min_patients or 1
        counts = count(
            source, window=window, min_patients=least, threads=threads, memory=memory, **reading
        )
    return embed_counts(counts, method=method, threads=threads, **options)


def as_embedding(embedding: Embedding | str | os.PathLike[str]) -> Embedding:
    """An Embedding, or the one saved in a folder."""
    if isinstance(embedding, str | os.PathLike):
        return Embedding.load(embedding)
    if not isinstance(embedding, Embedding):
        raise InputError(
            f"A {type(embedding).__name__} is not an embedding. Give the result of embed, or the "
            "folder where it was saved."
        )
    return embedding


def _given_counts(source: Any) -> Counts | None:
    sources = as_list(source)
    for one in sources:
        is_saved = isinstance(one, str | os.PathLike) and saved_kind(one) == "counts"
        if is_saved or isinstance(one, Counts):
            if len(sources) > 1:
                raise InputError(
                    "Counts cannot be embedded together with another source. Count all the "
                    "records in one go, or combine sites with share and merge."
                )
            return Counts.load(one) if is_saved else one
    return None


def _checked_counts(counts: Counts, window: Window | None, reading: dict[str, Any]) -> Counts:
    """Of the options for records, only names can still be applied."""
    if window not in (None, counts.window):
        raise InputError(
            f"--window is {window}, and these counts were made with --window {counts.window}. "
            "Leave it out, or count again."
        )
    for name, value in reading.items():
        if name != "names" and value is not None:
            raise InputError(
                f"--{name.replace('_', '-')} applies to records, and these are counts. "
                "Give it to count."
            )
    if reading.get("names") is None:
        return counts

    from phenoloom.pipeline.reading import read_names

    names = read_names(reading["names"])

    def named(features: pd.DataFrame) -> pd.DataFrame:
        given = names["name"].array.take(locate(features, names), allow_fill=True)
        return features.assign(name=pd.Series(given, features.index).fillna(features["name"]))

    return replace(counts, features=named(counts.features), excluded=named(counts.excluded))
