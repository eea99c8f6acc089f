"""Reads a Share that another site sent. Its seal may be forged, so every value is checked."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.atomic import StrPath
from phenoloom.data.counts import FEATURE_TOTALS, WEIGHT_SCALE, Counts
from phenoloom.data.embedding import Embedding
from phenoloom.data.features import IDENTITY, KEY, union
from phenoloom.data.sealing import refusal
from phenoloom.data.storage import SavedResult, column_matrix, open_result
from phenoloom.data.window import MAX_DAYS
from phenoloom.federation.share import COUNTS, EMBEDDING, PRIVATE_EMBEDDING, Share
from phenoloom.federation.site import MAX_DIM, MAX_FEATURES, SITE_NAME, Site

_MAX_PATIENTS = 10**10
_MAX_COUNT = 2**63 - 1
_MAX_COORDINATE = 1e6
Rule = Callable[[Any], Any]


def _whole(low: int, high: int) -> Rule:
    return lambda value: type(value) is int and low <= value <= high


def _positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < 1e30 and math.isfinite(value)


def _text(pattern: str | re.Pattern[str]) -> Rule:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value)


def _optional(rule: Rule) -> Rule:
    return lambda value: value is None or rule(value)


def _is_account(value: Any) -> bool:
    return isinstance(value, dict) and all(_positive(value.get(k)) for k in ("epsilon", "delta"))


def _is_absent(value: Any) -> bool:
    return value is None


_SETTINGS: dict[str, Rule] = {
    "kind": lambda value: value in (EMBEDDING, PRIVATE_EMBEDDING, COUNTS),
    "window": lambda value: value in ("visit", "patient") or _whole(0, MAX_DAYS)(value),
    "rollups": lambda value: (
        isinstance(value, list) and all(isinstance(v, str) and v.isprintable() for v in value)
    ),
}
_VECTOR_SETTINGS: dict[str, Rule] = {
    "method": _text(r"[a-z -]{1,40}"),
    "dim": _whole(1, MAX_DIM),
    "seed": _whole(0, 2**128),
}
_SITE: dict[str, Rule] = {
    "name": _optional(_text(SITE_NAME)),
    "fingerprint": _text("[0-9a-f]{16}"),
    "min_cell": _whole(1, _MAX_PATIENTS),
    "patients": _whole(1, _MAX_PATIENTS),
    "precision": _positive,
    "withheld_features": _optional(_whole(0, _MAX_COUNT)),
    "privacy": _is_absent,
}
_PRIVATE_SITE = _SITE | {"min_cell": _is_absent, "patients": _is_absent, "privacy": _is_account}
_POOLED_SITE = {
    "name": lambda value: isinstance(value, str) and value.isprintable(),
    "named": lambda value: isinstance(value, bool),
    **{name: _SITE[name] for name in ("fingerprint", "precision")},
    **dict.fromkeys(("patients", "min_cell", "epsilon", "delta"), _optional(_positive)),
}


def read_share(path: StrPath) -> Share:
    saved = open_result(path, "share")  # Checks the seal and the sizes.
    settings = _entries(saved, saved.settings, _SETTINGS)
    kind = settings.pop("kind")
    rules = _PRIVATE_SITE if kind == PRIVATE_EMBEDDING else _SITE
    site = Site(**_entries(saved, saved.manifest.get("site"), rules))
    if kind == COUNTS:
        return Share(kind, _counts(saved, settings, site), site)
    settings |= _entries(saved, saved.settings, _VECTOR_SETTINGS)
    return Share(kind, _embedding(saved, settings, site), site)


def _entries(saved: SavedResult, given: Any, rules: dict[str, Rule]) -> dict[str, Any]:
    given = given if isinstance(given, dict) else {}
    for name, rule in rules.items():
        if not rule(given.get(name)):
            raise refusal(saved.folder, f"its manifest has no valid {name}")
    return {name: given.get(name) for name in rules}


def _table(saved: SavedResult, name: str, columns: list[str]) -> pa.Table:
    table = saved.arrow(name)
    if table.column_names != columns:
        raise refusal(saved.folder, f"{name}.parquet should have the columns {', '.join(columns)}")
    return table


def _integers(saved: SavedResult, table: pa.Table, name: str, low: int, high: int) -> np.ndarray:
    column = table[name]
    if not pa.types.is_signed_integer(column.type) or column.null_count:
        raise refusal(saved.folder, f"its column {name} does not hold whole numbers")
    values = column.to_numpy().astype(np.int64)
    if len(values) and not low <= values.min() <= values.max() <= high:
        raise refusal(saved.folder, f"its column {name} has values outside {low:,} to {high:,}")
    return values


def _features(saved: SavedResult, table: pa.Table, site: Site) -> pd.DataFrame:
    if not 1 <= len(table) <= MAX_FEATURES:
        cause = f"it has {len(table):,} features, and a share has 1 to {MAX_FEATURES:,}"
        raise refusal(saved.folder, cause)
    is_text = all(table[name].type in (pa.string(), pa.large_string()) for name in IDENTITY)
    if not is_text or any(table[name].null_count for name in KEY):
        raise refusal(saved.folder, "its features lack a modality or a code, as text")
    features = table.select(IDENTITY).to_pandas().astype("str")
    if not union([features])[KEY].equals(features[KEY]):
        raise refusal(saved.folder, "its features are repeated or out of order")
    ranges = {"patients": (site.min_cell or 1, _MAX_PATIENTS), "events": (1, _MAX_COUNT)}
    for name in FEATURE_TOTALS:
        if name in table.column_names:
            features[name] = _integers(saved, table, name, *ranges.get(name, (0, _MAX_COUNT)))
    return features


def _embedding(saved: SavedResult, settings: dict[str, Any], site: Site) -> Embedding:
    table = _table(saved, "vectors", [*IDENTITY, *([] if site.privacy else ["patients"]), "vector"])
    features = _features(saved, table, site)
    if table["vector"].type != pa.list_(pa.float32()):
        raise refusal(saved.folder, "its vectors are not lists of 32-bit numbers")
    if pc.list_value_length(table["vector"]).unique().to_pylist() != [settings["dim"]]:
        raise refusal(saved.folder, "its vectors do not have the length that its manifest gives")
    vectors = column_matrix(saved, table["vector"])
    if not 0 < np.abs(vectors).max() <= _MAX_COORDINATE:
        raise refusal(saved.folder, "its vectors are all zero, or larger than any embedding's")
    return Embedding(features, vectors, settings)


def _counts(saved: SavedResult, settings: dict[str, Any], site: Site) -> Counts:
    min_cell = site.min_cell or 1
    exact = min_cell == 1
    if saved.manifest.get("weight_scale") != WEIGHT_SCALE:
        raise refusal(saved.folder, "its weighted counts are in other units")
    totals = FEATURE_TOTALS if exact else ["patients"]
    features = _features(saved, _table(saved, "features", [*IDENTITY, *totals]), site)
    size = len(features)
    ranges = {"count": (min_cell, _MAX_COUNT)}
    ranges |= {"weighted": (0, _MAX_COUNT)} if exact else {"patients": (min_cell, _MAX_PATIENTS)}
    pairs = _table(saved, "pairs", ["a", "b", *ranges])
    values = {name: _integers(saved, pairs, name, *limits) for name, limits in ranges.items()}
    cells = pairs.select(["a", "b"])
    a, b = (_integers(saved, cells, end, 0, size - 1) for end in "ab")
    if not exact:
        withheld = _table(saved, "withheld", ["a", "b"])
        a = np.append(a, _integers(saved, withheld, "a", 0, size - 1))
        b = np.append(b, _integers(saved, withheld, "b", 0, size - 1))
        order = np.argsort(a * size + b, kind="stable")
        a, b = a[order], b[order]
        values = {name: np.pad(v, (0, len(withheld)))[order] for name, v in values.items()}
    if (a > b).any() or (np.diff(a * size + b) <= 0).any():
        raise refusal(saved.folder, "its pairs are repeated or out of order")
    return Counts(
        features,
        np.searchsorted(a, np.arange(size + 1)),
        b.astype(np.int32),
        values,
        settings["window"],
        n_patients=site.patients or 0,
        min_patients=min_cell,
        rollups=tuple(settings["rollups"]),
    )


def check_pooling(saved: SavedResult) -> None:
    """Checks an earlier merge's record of its sites, before it is merged again."""
    pooling = saved.settings["pooling"]
    rules = {"kind": _SETTINGS["kind"], "sites": lambda value: isinstance(value, list) and value}
    pooling = _entries(saved, pooling, rules)
    _entries(saved, {**saved.settings, "kind": pooling["kind"]}, _SETTINGS)
    for site in pooling["sites"]:
        _entries(saved, site, _POOLED_SITE)
