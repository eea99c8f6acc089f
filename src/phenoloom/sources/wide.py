"""Wide tables, as claims and registries come: one row a visit, with columns such as dx1..dx15."""

import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.provenance import RowAccount
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell
from phenoloom.sources.event_columns import EventColumns, constant
from phenoloom.sources.reading import Reading, ReadOptions
from phenoloom.tables.columns import Id
from phenoloom.tables.headers import header_key
from phenoloom.tables.table import Table

_FAMILIES = {
    "diagnosis": "dx|dgns|diag|diagnosis",
    "procedure": "pr|px|proc|prcdr|procedure",
    "drug": "rx|med|medication|drug|ndc",
}
_NUMBERED = r"(?:i10|icd(?:9|10)?|sec|secondary|other)?(?:{})(?:cd|code)?\d+(?:cd|code)?"
_FIRST = r"(?:principal|primary|prncpal|main)(?:{})(?:cd|code)?"
_PADDING = pa.array(["NA", "NULL"])  # What R and databases write in the unused cells of a row.


def wide_columns(table: Table, options: ReadOptions) -> dict[str, str]:
    """The modality of each header that holds codes: as --wide says, or as its name suggests."""
    keys = {header: header_key(header) for header in table.columns}
    columns: dict[str, str] = {}
    for pattern, modality in options.wide.items():
        glob = "*".join(map(header_key, pattern.split("*")))
        matched = [
            header
            for header, key in keys.items()
            if fnmatchcase(key, glob) or key.rstrip("0123456789") == glob
        ]
        if not matched:
            raise InputError(
                f"--wide {pattern}={modality} matches no column of {table.name}. "
                f"Its columns are: {', '.join(table.columns[:60])}."
            )
        columns |= dict.fromkeys(matched, modality)
    if not options.wide:
        for modality, family in _FAMILIES.items():
            pattern = f"{_NUMBERED}|{_FIRST}".format(family, family)
            columns |= {it: modality for it, key in keys.items() if re.fullmatch(pattern, key)}
    return columns


def read_wide(table: Table, options: ReadOptions) -> Reading:
    modalities, columns = wide_columns(table, options), EventColumns(table, options)
    wanted = columns.shared | {f"code {header}": Id(header) for header in modalities}
    columns.tell_unused(wanted)
    for modality in dict.fromkeys(modalities.values()):
        headers = [header for header in modalities if modalities[header] == modality]
        tell(f"{table.name}: {modality} codes are in {', '.join(headers)}.")
    accounts: list[RowAccount] = []

    def chunks() -> Iterator[pa.Table]:
        dropped: Counter[str] = Counter()
        visits = 0
        for chunk in table.chunks(wanted, max(options.chunk_rows // len(modalities), 2**12)):
            chunk = columns.with_patient(chunk, dropped)
            cells = {name: chunk[name].combine_chunks() for name in chunk.column_names}
            cells["visit_id"] = _visits(cells, table.name, visits)
            visits += len(chunk)
            shared, has_code, pieces = (
                pa.table(columns.timed(cells)),
                pa.repeat(False, len(chunk)),
                [],
            )
            for header, name in modalities.items():
                modality, code = constant(name, len(chunk)), cells[f"code {header}"]
                filled = pc.and_not(code.is_valid(), pc.is_in(code, _PADDING))
                has_code = pc.or_(has_code, filled)
                code = columns.spelt(code, modality, cells)
                piece = shared.append_column("modality", modality).append_column("code", code)
                pieces.append(piece.filter(filled))
            yield pa.concat_tables(pieces)
            eventless = shared.select(["patient_id"]).filter(pc.invert(has_code))
            dropped["no code"] += len(eventless)
            nothing = pa.nulls(len(eventless), pa.string())
            yield eventless.append_column("modality", nothing).append_column("code", nothing)
        accounts.append(table.account(dropped))

    return Reading("wide table", [chunks()], accounts)


def _visits(cells: dict[str, pa.Array], table: str, first: int) -> pa.Array:
    """Each row's visit id; a row without one is a visit of its own."""
    given = cells.get("visit_id")
    if given is not None and not given.null_count:
        return given
    numbers = pa.array(first + 1 + np.arange(len(cells["row"]))).cast(pa.string())
    made = pc.binary_join_element_wise(table, pc.utf8_lpad(numbers, 9, "0"), ":")
    visits = made if given is None else pc.coalesce(given.cast(pa.string()), made)
    return visits.dictionary_encode()
