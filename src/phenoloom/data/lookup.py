"""Finding a feature from what a person types: a code, a name, or words of a name."""

import re
from difflib import get_close_matches

import numpy as np
import pandas as pd

from phenoloom.data.features import display_names

# What clinicians say, and what the titles of ICD and CCS have in its place.
_TITLE_WORDS = {
    "sepsis": "septicemia",
    "heart attack": "myocardial infarction",
    "stroke": "cerebral infarction",
    "cancer": "malignant neoplasm",
    "kidney": "renal",
    "renal": "kidney",
    "high blood pressure": "hypertension",
    "copd": "chronic obstructive",
}


def exact_rows(features: pd.DataFrame, query: str) -> np.ndarray:
    """Rows whose code, `modality:code` or name is `query`, by the strictest rule that matches.

    Letter case, a code's system and the dot of an ICD code may be left out.
    """
    prefix, colon, rest = query.partition(":")
    in_modality = (features["modality"].str.lower() == prefix.lower()).to_numpy()
    if colon and in_modality.any():
        rows = np.flatnonzero(in_modality)
        if len(found := exact_rows(features.iloc[rows], rest.strip())):
            return rows[found]
    code, lowered = features["code"], query.lower()
    bare = code.str.lower().str.replace(r"^[^/\s]+/+", "", regex=True)
    for matches in (
        code == query,
        code.str.lower() == lowered,
        features["name"].astype("str").str.lower() == lowered,
        bare == lowered,
        bare.str.replace(".", "", regex=False) == lowered.replace(".", ""),
    ):
        if matches.any():
            return np.flatnonzero(matches)
    return np.empty(0, int)


def word_rows(features: pd.DataFrame, query: str) -> np.ndarray:
    """Rows whose name holds all the words of `query`: whole if any does, else as word starts."""
    if not any(map(str.isalpha, query)):  # A number is a code, and a similar one is another code.
        return np.empty(0, int)
    # An ICD code is not the start of a longer one either.
    ends = [r"(?![^\W_]|\.\d)"] + [""] * (not any(map(str.isdigit, query)))
    typed = " ".join(re.findall(r"\w+(?:\.\d+)?", query.lower()))
    wordings = {typed} | {
        re.sub(rf"\b{said}\b", written, typed) for said, written in _TITLE_WORDS.items()
    }
    names = display_names(features).str.lower().tolist()
    for end in ends:
        alternatives = (
            "".join(rf"(?=.*(?<![^\W_]){re.escape(word)}{end})" for word in wording.split())
            for wording in wordings
        )
        pattern = re.compile("|".join(alternatives), re.S)
        if rows := [row for row, name in enumerate(names) if pattern.match(name)]:
            return np.array(rows)
    return np.empty(0, int)


def suggestions(features: pd.DataFrame, query: str) -> list[str]:
    """Up to three codes or words of names that are spelled nearly like `query`."""
    words = re.findall(r"[^\W\d_]{4,}", " ".join(display_names(features).str.lower()))
    return get_close_matches(query.lower(), sorted({*words, *features["code"]}), cutoff=0.75)


def describe(feature: pd.Series) -> str:
    """`modality:code (name)`; the part before the name finds the feature again."""
    named = pd.notna(feature["name"]) and feature["name"] != feature["code"]
    return f"{feature['modality']}:{feature['code']}" + (f" ({feature['name']})" if named else "")
