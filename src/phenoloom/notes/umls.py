"""Dictionaries from the user's own copy of the UMLS Metathesaurus."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from phenoloom.data.provenance import RowAccount
from phenoloom.notes.dictionary import Dictionary, build_dictionary
from phenoloom.notes.lexicon import is_grammar
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell
from phenoloom.tables.members import Member

# The positions of the fields that are used.
_MRCONSO = {"CUI": 0, "LAT": 1, "TS": 2, "STT": 4, "ISPREF": 6, "STR": 14, "SUPPRESS": 16}
_MRSTY = {"CUI": 0, "TUI": 1, "STY": 3}
CLINICAL_TYPES = (
    *("T019", "T020", "T033", "T037", "T046", "T047", "T048", "T184", "T190", "T191"),  # Disorders
    *("T121", "T125", "T127", "T195", "T200"),  # Drugs
    *("T034", "T059", "T060", "T061"),  # Tests and procedures
)


def read_umls(
    concepts: Member, types: Member | None, semantic_types: Sequence[str] = ()
) -> Dictionary:
    """The English terms of MRCONSO.RRF that are not suppressed, for the given semantic types.

    Without `semantic_types` the clinical ones are kept, or all where MRSTY.RRF is not there.
    """
    wanted = _concepts_of_types(concepts, types, semantic_types)
    dropped: Counter[str] = Counter()
    parts, kept = [], 0
    for rows in _blocks(concepts, _MRCONSO):
        for reason, keep in (
            ("not English", pc.field("LAT") == "ENG"),
            ("suppressed", ~pc.field("SUPPRESS").isin(["O", "E", "Y"])),
            (
                "other semantic type",
                pc.scalar(True) if wanted is None else pc.field("CUI").isin(wanted),
            ),
        ):
            dropped[reason] += len(rows) - len(rows := rows.filter(keep))
        everyday = is_grammar(rows["STR"])
        dropped["everyday word"] += int(everyday.sum())
        rows = rows.filter(~everyday)
        kept += len(rows)
        preferred = pc.equal(
            pc.binary_join_element_wise(rows["TS"], rows["STT"], rows["ISPREF"], " "), "P PF Y"
        )
        rows = rows.append_column("name", pc.if_else(preferred, rows["STR"], None))
        # Most strings stand once for each vocabulary that has them.
        parts.append(rows.group_by(["CUI", "STR"], use_threads=False).aggregate([("name", "min")]))
    table = pa.concat_tables(parts)
    account = RowAccount(concepts.file_name, kept, dict(+dropped))
    return build_dictionary(table["STR"], table["CUI"], account, names=table["name_min"])


def _concepts_of_types(
    concepts: Member, types: Member | None, semantic_types: Sequence[str]
) -> pa.Array | None:
    # Identifiers may be joined by commas; names may hold one.
    split = (re.split(r"(?<=\d),", names) for names in semantic_types)
    asked = [name.strip().lower() for names in split for name in names]
    if asked == ["all"]:
        return None
    if types is None:
        if asked:
            raise InputError(
                f"--semantic-types needs MRSTY.RRF beside {concepts.file_name}. Put it there."
            )
        tell(f"No MRSTY.RRF lies beside {concepts.file_name}, so all semantic types are kept.")
        return None
    table = pa.concat_tables(_blocks(types, _MRSTY))
    known = table.group_by(["TUI", "STY"]).aggregate([]).to_pylist()
    identifiers = {name.lower(): row["TUI"] for row in known for name in row.values()}
    if unknown := [name for name in asked if name not in identifiers]:
        raise InputError(
            f"{types.file_name} has no semantic type {unknown[0]!r}. For --semantic-types give "
            "identifiers such as T047, names such as 'Sign or Symptom', or all."
        )
    chosen = [identifiers[name] for name in asked] or list(CLINICAL_TYPES)
    return pc.unique(table.filter(pc.field("TUI").isin(chosen))["CUI"])


def _blocks(member: Member, fields: dict[str, int]) -> Iterator[pa.Table]:
    """Rich Release Format is UTF-8, separated by bars, with no header and no quoting."""
    columns = [f"f{position}" for position in fields.values()]
    with member.open() as stream:
        try:
            for batch in pyarrow.csv.open_csv(
                stream,
                # Large blocks, since each one builds a table of the wanted concepts anew.
                pyarrow.csv.ReadOptions(
                    autogenerate_column_names=True, block_size=2**25, use_threads=False
                ),
                pyarrow.csv.ParseOptions(delimiter="|", quote_char=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=columns, column_types=dict.fromkeys(columns, pa.string())
                ),
            ):
                yield pa.table(batch.columns, names=list(fields))
        except (pa.ArrowInvalid, pa.ArrowKeyError):
            raise InputError(
                f"{member.file_name} is not in Rich Release Format: UTF-8 lines with the same "
                "number of fields between bars. Give the file as the UMLS release has it."
            ) from None
