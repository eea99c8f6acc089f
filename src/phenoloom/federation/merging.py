"""Pools the parts of a merge into one Embedding or one Counts, and says who brought what."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from phenoloom.cooccurrence.summing import add_counts
from phenoloom.data.counts import Counts
from phenoloom.data.embedding import Embedding
from phenoloom.data.features import locate, union
from phenoloom.federation.completion import Block, complete
from phenoloom.federation.parts import Part
from phenoloom.federation.withheld_cells import with_estimates
from phenoloom.runtime.memory import require_memory
from phenoloom.runtime.progress import stage, tell
from phenoloom.runtime.threads import worker_pool

SEPARATOR = ", "  # No site's name holds a comma.
_WORKING_COPIES = 12


def merge_embeddings(
    parts: Sequence[Part], dim: int | None, seed: int, threads: int | None
) -> Embedding:
    embeddings = [part.content for part in parts if isinstance(part.content, Embedding)]
    tables = [_brought(part) for part in parts]
    features = union(tables)
    rows = [locate(table, features) for table in tables]
    total = sum(part.precision for part in parts)
    blocks = [
        Block(part.label, where, e.vectors[table.index].astype(float), part.precision / total)
        for part, where, e, table in zip(parts, rows, embeddings, tables, strict=True)
    ]
    widest = max(embedding.dim for embedding in embeddings)
    require_memory(
        _WORKING_COPIES * 8 * len(features) * max(widest, min(dim or 0, len(parts) * widest)),
        f"Merging vectors of {len(features):,} features",
        "Lower --dim, here or at the sites.",
    )
    with stage("Aligning the sites"), worker_pool(threads):
        vectors = complete(blocks, len(features), dim or widest)
    if dim and vectors.shape[1] < dim:
        tell(f"The sites' vectors fill {vectors.shape[1]} dimensions, not {dim}.")

    if "patients" in tables[0]:
        features["patients"] = 0
        for where, table in zip(rows, tables, strict=True):
            features.loc[where, "patients"] += table["patients"].to_numpy()
    features["sites"] = _sites_of(parts, tables, features)
    listed = union([table for e in embeddings for table in (e.features, e.excluded)])
    excluded = listed[locate(listed, features) < 0].reset_index(drop=True)
    excluded["reason"] = "no site's count of it rose above the privacy noise"
    settings = {name: embeddings[0].settings[name] for name in ("method", "window", "rollups")}
    settings |= {"dim": vectors.shape[1], "seed": seed}
    settings["pooling"] = _pooling(parts, features["sites"])
    return Embedding(features, vectors.astype(np.float32), settings, excluded)


def merge_counts(parts: Sequence[Part], threads: int | None, memory: str | int | None) -> Counts:
    exact = all(site["min_cell"] == 1 for part in parts for site in part.sites)
    summands = [
        part.content if exact else _with_withheld(part, part.content)
        for part in parts
        if isinstance(part.content, Counts)
    ]
    with stage("Adding the sites' counts"):
        counts = add_counts(summands, threads=threads, memory=memory)
    counts = replace(counts, min_patients=1)
    if exact:  # No column is added, so the tables are those of one pooled run.
        return replace(counts, pooling=_pooling(parts, None))
    sites = _sites_of(parts, [summand.features for summand in summands], counts.features)
    features = counts.features.assign(sites=sites)
    return replace(counts, features=features, pooling=_pooling(parts, sites))


def site_table(merged: Embedding | Counts) -> pd.DataFrame:
    """One row a site of a merged result, with the columns that apply to its kind."""
    pooling = merged.settings["pooling"]
    table = pd.DataFrame(pooling["sites"]).rename(columns={"name": "site"})
    if isinstance(merged, Embedding):
        table["weight"] = table["precision"] / table["precision"].sum()
    return table.drop(columns=["named", "fingerprint", "precision"]).dropna(axis=1, how="all")


def _with_withheld(part: Part, counts: Counts) -> Counts:
    if "withheld" in counts.values:
        return counts
    min_cell = part.sites[0]["min_cell"]
    if min_cell > 1:
        return with_estimates(counts, min_cell)
    none = np.zeros(len(counts.b), np.int64)
    return replace(counts, values=counts.values | {"withheld": none})


def _sites_of(
    parts: Sequence[Part], tables: Sequence[pd.DataFrame], features: pd.DataFrame
) -> pd.Series:
    """For each feature, the names of the sites that brought it."""
    names: list[list[str]] = [[] for _ in range(len(features))]
    for part, table in zip(parts, tables, strict=True):
        everyone = SEPARATOR.join(site["name"] for site in part.sites)
        brought = table["sites"] if "sites" in table else [everyone] * len(table)
        for row, text in zip(locate(table, features), brought, strict=True):
            names[row] += text.split(SEPARATOR)
    return pd.Series([SEPARATOR.join(sorted(row)) for row in names], dtype="str")


def _pooling(parts: Sequence[Part], sites_of: pd.Series | None) -> dict[str, Any]:
    sites = []
    for part in parts:
        for site in part.sites:
            brought = site["features"] if "features" in site else len(_brought(part))
            alone = None if sites_of is None else int((sites_of == site["name"]).sum())
            sites.append(site | {"features": brought, "only_here": alone})
    return {"kind": parts[0].kind, "sites": sorted(sites, key=lambda site: site["name"])}


def _brought(part: Part) -> pd.DataFrame:
    """A private share lists its whole vocabulary, with zeros for codes lost in the noise."""
    content = part.content
    if isinstance(content, Embedding):
        return content.features[content.vectors.any(axis=1)]
    return content.features
