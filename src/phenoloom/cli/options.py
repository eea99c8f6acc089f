"""Arguments and options that several commands share, so that they agree everywhere."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Sources = Annotated[
    list[str],
    Argument(metavar="SOURCE", help="Files, folders, zips or database URLs of health records."),
]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")]
OutFile = Annotated[Path, Option("--out", metavar="FILE", help="The file to write.")]
Seed = Annotated[
    int, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
Threads = Annotated[
    int | None, Option(metavar="N", min=1, help="Threads to use. Default: all cores.")
]
Memory = Annotated[
    str | None,
    Option(metavar="SIZE", help="Memory to stay within, such as 8GB. Default: all free."),
]
MinPatients = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Leave out codes that fewer patients than this have."),
]
Dim = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Length of the vectors. Default: chosen from the data."),
]
Rank = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Number of phenotypes. Default: chosen from the data."),
]
Window = Annotated[
    str | None,
    Option(
        metavar="DAYS|visit|patient",
        help="Codes pair when at most DAYS apart, in one visit, or anywhere in a record.",
    ),
]
