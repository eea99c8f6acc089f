"""Finds the features that a user names in --with-code or --drop-code."""

import re
from collections.abc import Sequence
from fnmatch import translate

import numpy as np
import pandas as pd

from phenoloom.data.events import Events
from phenoloom.runtime.errors import InputError

_SHOWN = 5


def named_features(patterns: Sequence[str], events: Events, option: str) -> np.ndarray:
    """Marks the features that any pattern names; (features,) bool. Each must name one."""
    marked = np.zeros(len(events.features), bool)
    for pattern in patterns:
        found = _matching(pattern.strip(), events.features)
        if not found.any():
            hint = ""
            if rollups := events.provenance.rollups:
                hint = (
                    f" Codes were rolled up ({', '.join(rollups)}): name a rolled-up code, or "
                    "keep the original ones with --rollup none."
                )
            raise InputError(
                f"{option} {pattern!r} matches no code or name in the source, whose codes look "
                f"like {listed(events.features.drop_duplicates('modality'))}. Give a code, a code "
                f"with * for any ending, or words of its name.{hint}"
            )
        marked |= found
    return marked


def listed(features: pd.DataFrame) -> str:
    """A few features, for a sentence."""
    shown = [
        code if pd.isna(name) or name == code else f"{code} ({name})"
        for code, name in zip(features["code"][:_SHOWN], features["name"][:_SHOWN], strict=True)
    ]
    more = len(features) - len(shown)
    return ", ".join(dict.fromkeys(shown)) + (f" and {more:,} more" if more else "")


def _matching(pattern: str, features: pd.DataFrame) -> np.ndarray:
    """By code with its dotted children, else by code without dots, else by words of the name."""
    modality, _, rest = pattern.partition(":")
    allowed = features["modality"].str.lower() == modality.strip().lower()
    if rest and allowed.any():
        pattern = rest.strip()
    else:
        allowed[:] = True
    if not pattern:
        return np.zeros(len(features), bool)
    codes = features["code"].astype(object)
    found = allowed & _with_or_without_system(codes, pattern, children=True)
    if not found.any():
        undotted = codes.str.replace(".", "")
        found = allowed & _with_or_without_system(undotted, pattern.replace(".", ""))
    if not found.any() and re.search(r"[^\W\d]{3}", pattern):
        names = features["name"].fillna(features["code"]).astype(object)
        found = allowed & names.str.contains(re.escape(pattern), case=False)
    return found.to_numpy(bool)


def _with_or_without_system(codes: pd.Series, pattern: str, children: bool = False) -> pd.Series:
    glob = pattern.replace("[", "[[]")
    globs = [glob, f"*/{glob}"]
    if children:
        globs += [f"{one}*" if "." in pattern else f"{one}.*" for one in globs]
    return codes.str.match("|".join(map(translate, globs)), case=False)
