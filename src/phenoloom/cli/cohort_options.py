"""The options of `ph.cohort`, for commands with a `cohort_options: dict[str, Any]` parameter."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from phenoloom.cli.option_groups import option_group

_CUTTING: dict[str, Any] = {
    "predict_at": Annotated[
        str | None,
        Option(
            metavar="HOURS|discharge|DATE",
            help="When to predict: hours after admission, at discharge, or on one date.",
        ),
    ],
    "look_back": Annotated[
        float | None,
        Option(metavar="DAYS", help="Use only this many days before each prediction time."),
    ],
    "with_code": Annotated[
        list[str] | None,
        Option(
            metavar="CODE",
            help="Keep patients who had this code by then: 714, '714*' or words of a name. "
            "Repeat it for any of several.",
        ),
    ],
    "drop_code": Annotated[
        list[str] | None,
        Option(metavar="CODE", help="Leave this code out of every record. May be repeated."),
    ],
}
_LABELLING: dict[str, Any] = {
    "labels": Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table of patient_id and outcome, and optionally prediction_time and fold.",
        ),
    ],
    "outcome": Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A built-in outcome: mortality, mortality-30d, mortality-1y or readmission-30d.",
        ),
    ],
    "covariates": Annotated[
        list[str] | None,
        Option(
            "--covariate",
            "--covariates",
            metavar="COLUMN",
            help="A numeric column of the labels to adjust for. May be repeated.",
        ),
    ],
    "folds": Annotated[
        int | None,
        Option(
            metavar="N", min=2, help="Folds by person, unless the data has its own. Default: 5."
        ),
    ],
}
_PREDICTION_TIMES = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A table of patient_id and prediction_time: one prediction a row, from what was "
        "known by then.",
    ),
]

with_cohort_options = option_group("cohort_options", _LABELLING | _CUTTING)
with_study_cohort_options = option_group(
    "cohort_options", _LABELLING | _CUTTING, without=("covariates", "folds")
)
with_time_options = option_group(
    "cohort_options", {"prediction_times": _PREDICTION_TIMES, **_CUTTING}
)
