"""The small tables that go with events: labels, names and known pairs."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from phenoloom.data.cohort import Labels
from phenoloom.data.features import IDENTITY, KEY
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell
from phenoloom.sources.extract import describe_account
from phenoloom.sources.flat import CODE, MODALITY, NAME
from phenoloom.tables.columns import PATIENT, Column, Flag, Id, Number, Text, Time
from phenoloom.tables.table import Table, open_table

OUTCOME = ("outcome", "boolean_value", "label")
PREDICTION_TIME = ("prediction_time", "prediction_date", "index_time", "index_date")
PAIR_COLUMNS = ["relation", "modality_a", "code_a", "modality_b", "code_b"]


def labels_from(
    source: Any, covariates: Sequence[str], date_order: str | None, outcome_required: bool
) -> Labels:
    table = open_table(source, expect=(*OUTCOME, "fold", *PREDICTION_TIME), date_order=date_order)
    wanted: dict[str, Column] = {
        "patient_id": Id(table.require(*PATIENT)),
        "outcome": Flag(table.require(*OUTCOME) if outcome_required else table.find(*OUTCOME)),
    }
    if header := table.find("fold", "split"):
        wanted["fold"] = Text(header)
    if (header := table.find("person_id")) not in (None, wanted["patient_id"].header):
        wanted["person_id"] = Id(header)  # Where patient_id names a stay.
    if header := table.find(*PREDICTION_TIME):
        wanted["prediction_time"] = Time(header)
    for name in covariates:
        header = table.require(name)
        if name == "row" or header in {column.header for column in wanted.values()}:
            raise InputError(f"--covariate {name} names a column that is in use. Give another.")
        wanted[name] = Number(header)
    required = {"patient_id": "no patient id"} | (
        {"outcome": "no outcome"} if outcome_required else {}
    )
    frame, dropped = _complete_rows(table, wanted, required)
    frame["outcome"] = frame["outcome"].astype("int64" if outcome_required else "float64")
    return Labels(frame, tuple(covariates), table.account(dropped))


def names_from(source: Any) -> pd.DataFrame:
    """modality, code and name. A name without a modality holds in every modality."""
    table = open_table(source, expect=NAME)
    wanted = {
        "modality": Text(table.find(*MODALITY)),
        "code": Id(table.require(*CODE)),
        "name": Text(table.require(*NAME)),
    }
    frame, _ = _complete_rows(table, wanted, {"code": "no code", "name": "no name"})
    frame["modality"] = frame["modality"].str.lower()
    return frame.sort_values(IDENTITY).drop_duplicates(KEY, ignore_index=True)


def known_pairs_from(source: Any) -> pd.DataFrame:
    table = open_table(source, expect=PAIR_COLUMNS)
    wanted = {it: (Id if "code" in it else Text)(table.require(it)) for it in PAIR_COLUMNS}
    frame, _ = _complete_rows(table, wanted, {column: f"no {column}" for column in PAIR_COLUMNS})
    return frame.assign(**{it: frame[it].str.lower() for it in ("modality_a", "modality_b")})


def _complete_rows(
    table: Table, wanted: Mapping[str, Column], required: dict[str, str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows that have every required column, and how many lacked each."""
    frame, dropped = table.frame(wanted), {}
    for column, reason in required.items():
        if (blank := frame[column].isna()).any():
            frame, dropped[reason] = frame[~blank], int(blank.sum())
    account = f"{table.name}: {describe_account(table.account(dropped))}"
    if frame.empty:
        raise InputError(f"{account}. Give rows with {' and '.join(required)}.")
    if dropped:
        tell(account)
    return frame.reset_index(drop=True), dropped
