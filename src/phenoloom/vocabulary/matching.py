"""Matches the codes of a user's names and known pairs to features, however they are spelt."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from phenoloom.data.features import KEY, locate
from phenoloom.vocabulary.choice import RollupRequest, choose_maps, look_up
from phenoloom.vocabulary.code_maps import CodeMap
from phenoloom.vocabulary.spelling import ICD_SYSTEMS, bare, split


def names_for(features: pd.DataFrame, names: pd.DataFrame | None) -> pd.Series:
    """Each feature's name in `names`, where "4019" also names "ICD9CM/401.9"."""
    if names is None or names.empty:
        return pd.Series(None, features.index, "str")
    names = names.dropna(subset="name").sort_values("name", kind="stable")
    general = names[names["modality"].isna()].drop(columns="modality")
    everywhere = [general.assign(modality=it) for it in features["modality"].unique()]
    names = pd.concat([names.dropna(subset="modality"), *everywhere]).drop_duplicates(KEY)
    rows = locate(features, names)
    if (rows < 0).any():
        spelt_otherwise = _features_of(names, features)
        unnamed = np.flatnonzero(spelt_otherwise >= 0)[::-1]
        loose = np.full(len(features), -1)
        loose[spelt_otherwise[unnamed]] = unnamed
        rows = np.where(rows < 0, loose, rows)
    return pd.Series(names["name"].array.take(rows, allow_fill=True), features.index, "str")


def translate_pairs(
    pairs: pd.DataFrame,
    features: pd.DataFrame | None,
    request: RollupRequest,
    at_hand: Mapping[str, CodeMap],
) -> pd.DataFrame:
    """Known pairs in the codes of `features`, which were rolled up as `request` records.

    A pair whose two codes fall in one group is left out, since it no longer tests anything.
    """
    sides = [[f"modality_{side}", f"code_{side}"] for side in "ab"]
    codes = pd.concat([pairs[side].set_axis(KEY, axis=1) for side in sides])
    codes = codes.drop_duplicates(ignore_index=True).assign(name=None)
    targets: list[Sequence[str]] = [[code] for code in codes["code"].tolist()]
    rows = np.full(len(codes), -1) if features is None else locate(codes, features)
    if features is not None:
        matched = _features_of(codes, features)
        for at in np.flatnonzero((rows < 0) & (matched >= 0)):
            targets[at] = [features["code"].iloc[matched[at]]]
    for modality, maps in choose_maps(codes, request, (), at_hand).items():
        own = codes[(codes["modality"] == modality) & (rows < 0)]
        for at, groups in zip(own.index, look_up(own, maps) if len(own) else (), strict=True):
            targets[at] = [code for code, _ in groups] or targets[at]
    links = codes[KEY].assign(target=targets).explode("target").astype("str")
    if links["code"].equals(links["target"]):
        return pairs
    for side in sides:
        linked = pairs.merge(links.set_axis([*side, "target"], axis=1), on=side)
        pairs = linked.assign(**{side[1]: linked["target"]}).drop(columns="target")
    same = (pairs["modality_a"] == pairs["modality_b"]) & (pairs["code_a"] == pairs["code_b"])
    return pairs[~same].drop_duplicates(ignore_index=True)


def _features_of(codes: pd.DataFrame, features: pd.DataFrame) -> np.ndarray:
    """The one feature with a system that each code could mean, or -1."""
    index: dict[tuple[str, str], int] = {}
    with_system = np.flatnonzero(features["code"].str.contains("/", regex=False))
    for row, (modality, code) in zip(with_system, _keys(features.iloc[with_system]), strict=True):
        if split(code)[0]:
            for key in ((modality, it) for it in _spellings(code)):
                index[key] = -1 if key in index else int(row)
    if not index:
        return np.full(len(codes), -1)
    return np.array(
        [
            index.get((modality, _spellings(code)[0]), index.get((modality, bare(code)), -1))
            for modality, code in _keys(codes)
        ]
    )


def _keys(table: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(table["modality"].tolist(), table["code"].tolist(), strict=True))


def _spellings(code: str) -> list[str]:
    system, rest = split(code)
    plain = bare(rest) if system in ICD_SYSTEMS else rest
    return [f"{system}/{plain}", plain] if system else [plain]
