"""The options of `ph.Phenotyper`, for commands with a `fitting: dict[str, Any]` parameter."""

from typing import Annotated, Any

from typer import Option

from phenoloom.cli.option_groups import option_group
from phenoloom.cli.options import MinPatients, Rank, Window

_FITTING: dict[str, Any] = {
    "modes": Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="The modalities that make a phenotype. Default: chosen from the data.",
        ),
    ],
    "rank": Rank,
    "method": Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="auto (the default), or one of the paper's: cp, supervised, similarity or kim.",
        ),
    ],
    "min_patients": MinPatients,
    "window": Window,
    "cap": Annotated[
        float | None,
        Option(metavar="X", help="The most that one cell counts, in the paper's methods."),
    ],
    "supervision": Annotated[
        float | None,
        Option(metavar="X", min=0, help="The weight w of the paper's supervised term."),
    ],
    "similarity": Annotated[
        float | None, Option(metavar="X", min=0, help="The weight mu of the similarity term.")
    ],
    "restarts": Annotated[
        int | None,
        Option(metavar="N", min=1, help="Keep the best of this many starts. Default: 1."),
    ],
    "max_sweeps": Annotated[
        int | None, Option(metavar="N", min=1, help="The solver's limit on sweeps.")
    ],
    "tolerance": Annotated[
        float | None,
        Option(metavar="X", min=0, help="Stop when a sweep improves the fit by less than this."),
    ],
}
Resamples = Annotated[
    int,
    Option(
        metavar="N",
        min=0,
        help="Refits on half of the people, which measure stability. 0 skips them.",
    ),
]

with_phenotype_options = option_group("fitting", _FITTING)
with_study_fitting_options = option_group("fitting", _FITTING, without=("method", "restarts"))
