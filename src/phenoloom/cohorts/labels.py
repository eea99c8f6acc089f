"""Samples from a user's labels, checked against the patients in the source."""

from dataclasses import replace

import numpy as np
import pandas as pd

from phenoloom.cohorts.samples import Samples, positions
from phenoloom.data.cohort import Labels
from phenoloom.runtime.errors import InputError


def labelled_samples(labels: Labels, patient_ids: pd.Index) -> Samples:
    """One sample a label. A labelled patient whom the source lacks stays, with an empty record."""
    title = labels.account.table if labels.account else "labels"
    given = [name for name in ("prediction_time", "fold", "person_id") if name in labels.table]
    given = [name for name in given if labels.table[name].notna().any()]
    table = labels.table[["patient_id", "outcome", *given, *labels.covariates]]
    table = table.astype({"patient_id": "str", "outcome": float}).reset_index(drop=True)
    samples = Samples(
        table,
        title,
        dict(labels.account.dropped) if labels.account else {},
        outcome=f"As given in {title}." if table["outcome"].notna().any() else None,
        when=f"at the times in {title}" if "prediction_time" in given else None,
    )
    return _check_ids(_without_repeats(_check_times(samples)), patient_ids)


def with_unlabelled(samples: Samples, patient_ids: pd.Index) -> Samples:
    """Add the other patients, whose records stop at the last prediction time if there is one."""
    others = patient_ids[positions(patient_ids, samples.table["patient_id"]) < 0]
    if not len(others):
        return samples
    added = pd.DataFrame({"patient_id": others, "outcome": np.nan})
    if samples.timed:
        added["prediction_time"] = samples.table["prediction_time"].max()
    return replace(samples, table=pd.concat([samples.table, added], ignore_index=True))


def _check_times(samples: Samples) -> Samples:
    if not samples.timed:
        return samples
    table = samples.table
    blank = table["prediction_time"].isna()
    if (at_fault := blank & table["outcome"].notna()).any():
        raise InputError(
            f"{samples.unit}: patient {table['patient_id'][at_fault].iloc[0]!r} has no "
            "prediction_time, though others have. Cutting only some records would give the "
            "outcome away. Give every label a time, or remove the column."
        )
    return samples.drop("no prediction time", blank)


def _without_repeats(samples: Samples) -> Samples:
    key = ["patient_id", "prediction_time"] if samples.timed else ["patient_id"]
    if not samples.table.duplicated(key).any():
        return samples
    samples = samples.drop("repeats another row", samples.table.duplicated())
    table = samples.table
    clashing = table[table.duplicated(key, keep=False)].sort_values(key)
    if clashing.empty:
        return samples
    first, second = clashing.iloc[0], clashing.iloc[1]
    column = first.compare(second).index[0]
    remedy = "and prediction_time" if samples.timed else "or add a prediction_time column"
    raise InputError(
        f"{samples.unit}: patient {first['patient_id']!r} has rows that disagree on {column} "
        f"({_spelled(first[column])} and {_spelled(second[column])}). "
        f"Keep one row for each patient {remedy}."
    )


def _spelled(value: object) -> str:
    if pd.isna(value):
        return "blank"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _check_ids(samples: Samples, patient_ids: pd.Index) -> Samples:
    ids = samples.table["patient_id"]
    if ids.empty:
        raise InputError(f"{samples.unit} has no rows. Give a row for each patient.")
    absent = ids[positions(ids, patient_ids) < 0]
    if len(absent) == len(ids):
        raise InputError(
            f"No patient_id in {samples.unit} (such as {_examples(absent)}) matches a patient in "
            f"the source (such as {_examples(patient_ids)}). Ids are compared as text, so "
            "leading zeros and letter case count. Use the source's patient ids."
        )
    if absent.empty:
        return samples
    unlabelled = pd.Series(patient_ids[positions(patient_ids, ids) < 0])
    twin = positions(_loosely(absent), _loosely(unlabelled))
    if (twin >= 0).sum() > max(2, len(absent) / 2):
        row = int(np.argmax(twin >= 0))
        raise InputError(
            f"Some ids are spelled differently in {samples.unit} ({absent.iloc[row]!r}) and in the "
            f"source ({unlabelled.iloc[twin[row]]!r}). A spreadsheet may have removed leading "
            "zeros. Save the ids as text, spelled as in the source."
        )
    if len(absent) > len(ids) / 2:
        return samples.caution(
            f"Most patients in {samples.unit} are not in the source and have empty records. "
            "Check that the two describe the same patients."
        )
    return samples


def _loosely(ids: pd.Series) -> pd.Series:
    return ids.str.lower().str.lstrip("0").str.removesuffix(".0")


def _examples(ids: pd.Series | pd.Index) -> str:
    return ", ".join(repr(one) for one in list(ids[:3]))
