"""The codes and roll-ups of a private share, which come from its options and never from records."""

from typing import Any

import pandas as pd

from phenoloom.data.features import KEY, union
from phenoloom.federation.site import MAX_FEATURES
from phenoloom.runtime.errors import InputError
from phenoloom.sources.flat import CODE, MODALITY, NAME
from phenoloom.tables.columns import PATIENT, Id, Text
from phenoloom.tables.table import open_table
from phenoloom.vocabulary.choice import parse_rollups


def read_vocabulary(source: Any) -> pd.DataFrame:
    """A feature table from a table of modality, code and, optionally, name."""
    table = open_table(source, expect=(*MODALITY, *CODE))
    wanted = {
        "modality": Text(table.require(*MODALITY)),
        "code": Id(table.require(*CODE)),
        "name": Text(table.find(*NAME)),
    }
    if table.find(*PATIENT):
        raise InputError(
            f"{table.name} has patient ids, so it is no public vocabulary. Give --vocabulary a "
            "list of codes that was made without these records."
        )
    frame = table.frame(wanted)
    for column in KEY:
        if (blank := frame[column].isna()).any():
            row = frame.index[blank][0]
            raise InputError(f"{table.name}, row {row}: there is no {column}. Fill or remove it.")
    vocabulary = union([frame.assign(modality=frame["modality"].str.lower())])
    if not 2 <= len(vocabulary) <= MAX_FEATURES:
        raise InputError(
            f"{table.name} has {len(vocabulary):,} codes. Give --vocabulary 2 to {MAX_FEATURES:,}."
        )
    return vocabulary


def stated_rollups(rollup: Any) -> list[str]:
    """The roll-ups as results record them, from the option alone."""
    names: dict[str, set[str]] = {}
    for modality, item in parse_rollups(rollup):
        if item == "none":
            continue
        if modality is None or item == "auto":
            raise InputError(
                "With --epsilon, the records may not decide where a roll-up applies. Name its "
                "modality and its map, as in --rollup diagnosis=ccs."
            )
        names.setdefault(modality, set()).add(item if isinstance(item, str) else item.name)
    return sorted(f"{modality}:{'+'.join(sorted(maps))}" for modality, maps in names.items())
