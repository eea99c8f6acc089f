"""The options that say how to read a source, for every command that takes one."""

from pathlib import Path
from typing import Annotated

from typer import Option

from phenoloom.cli.option_groups import option_group
from phenoloom.cli.options import Memory


def _one(metavar: str, help: str) -> object:
    return Annotated[str | None, Option(metavar=metavar, help=help)]


def _many(metavar: str, help: str) -> object:
    return Annotated[list[str] | None, Option(metavar=metavar, help=f"{help} May be repeated.")]


with_read_options = option_group(
    "reading",
    {
        "names": Annotated[
            Path | None, Option(metavar="FILE", help="A table of modality, code and name.")
        ],
        "rollup": _many(
            "[MODALITY=]MAP",
            "Group codes: icd3, ccs, ingredient, none, auto, or a CCS, CCSR, PheCode, FDA NDC or "
            "two-column file.",
        ),
        "modalities": _one("A,B", "Keep only these modalities."),
        "column": _many("NAME=HEADER", "A column under another header, as in patient_id=MRN."),
        "modality": _one("NAME", "The modality of a table without such a column."),
        "wide": _many("PREFIX=MODALITY", "The code columns of a wide table, as in dx=diagnosis."),
        "system": _many("[MODALITY=]SYSTEM", "The system of bare codes: 9, 10, NDC and so on."),
        "table": _one("NAME", "The table of a database or folder, or the sheet of a workbook."),
        "date_order": _one("dmy|mdy|ymd", "How to read dates such as 01/02/2024."),
        "assertions": _one("A,B|all", "Rows of an assertion column to keep. Default: present."),
        "format_in": _one(
            "FORMAT", "flat, wide, mimic, eicu, omop, meds or fhir. Default: recognised."
        ),
        "memory": Memory,
    },
)
