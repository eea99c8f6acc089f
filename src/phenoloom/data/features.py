"""The feature table. A feature is (modality, code); tables of them are sorted by that key."""

import numpy as np
import pandas as pd

KEY = ["modality", "code"]
IDENTITY = [*KEY, "name"]


def locate(wanted: pd.DataFrame, features: pd.DataFrame) -> np.ndarray:
    """The row in `features` of each wanted (modality, code), or -1."""
    index = pd.MultiIndex.from_frame(features[KEY])
    return index.get_indexer(pd.MultiIndex.from_frame(wanted[KEY])).astype(np.int32)


def union(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Every feature once, sorted, with the alphabetically first of its names, if it has any."""
    joined = pd.concat([table[IDENTITY] for table in tables]).astype("str")
    joined = joined.sort_values(IDENTITY, na_position="last")
    return joined.drop_duplicates(KEY).reset_index(drop=True)


def display_names(features: pd.DataFrame) -> pd.Series:
    """Each feature's name, or its code where it has none."""
    return features["name"].fillna(features["code"])
