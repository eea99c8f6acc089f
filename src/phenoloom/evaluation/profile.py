"""Profile: all that a report says about the data and the run. It holds no patient rows."""

import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import pandas as pd

from phenoloom.data.atomic import StrPath
from phenoloom.data.cohort import Cohort, CohortStatement
from phenoloom.data.counts import Counts
from phenoloom.data.events import Events
from phenoloom.data.features import IDENTITY
from phenoloom.data.provenance import Provenance, RollupCoverage, RowAccount
from phenoloom.data.storage import open_result, save_result
from phenoloom.evaluation.distributions import (
    HISTOGRAM,
    cooccurrence_histogram,
    frequency_histogram,
    length_histogram,
    take_census,
)
from phenoloom.runtime.version import __version__

MIN_CELL = 11  # The fewest patients that may be shown as a group, as in the CMS policy.
_LIBRARIES = {"NumPy": "numpy", "SciPy": "scipy", "Numba": "numba", "scikit-learn": "scikit-learn"}
_TABLES = {
    "modalities": ["modality", "codes", "events", "patients"],
    "features": [*IDENTITY, "patients"],
    "frequencies": HISTOGRAM,
    "lengths": HISTOGRAM,
    "cooccurrence": HISTOGRAM,
    "known_pairs": ["relation", "auc", "low", "high", "pairs", "covered"],
    "recovery": ["planted", "phenotype", "cosine"],
}


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """The columns of each table are in `_TABLES`; one that does not apply is empty."""

    modalities: pd.DataFrame
    features: pd.DataFrame  # Only those of at least MIN_CELL patients.
    frequencies: pd.DataFrame  # Codes with `low` to `high` patients.
    lengths: pd.DataFrame  # Patients with `low` to `high` events.
    cooccurrence: pd.DataFrame  # Pairs of codes that occur together `low` to `high` times.
    known_pairs: pd.DataFrame
    recovery: pd.DataFrame
    # patients, events; with counts: window; with a cohort: cohort_patients, samples,
    # labelled, cases (both in samples), labelled_patients and case_patients.
    facts: dict[str, Any]
    provenance: Provenance
    statement: CohortStatement
    settings: dict[str, Any]
    remarks: tuple[str, ...]
    versions: dict[str, str]  # Of the software that ran, which a later report must not restate.

    def __repr__(self) -> str:
        return f"Profile({self.facts['patients']:,} patients, {self.facts['events']:,} events)"

    def save(self, path: StrPath) -> None:
        save_result(
            path,
            "profile",
            {name: getattr(self, name) for name in _TABLES},
            self.settings,
            facts=self.facts,
            provenance=asdict(self.provenance),
            statement=asdict(self.statement),
            remarks=self.remarks,
            versions=self.versions,
        )

    @classmethod
    def load(cls, path: StrPath) -> "Profile":
        saved = open_result(path, "profile")
        tables = {name: saved.frame(name, columns) for name, columns in _TABLES.items()}
        try:
            return cls(
                **tables,
                facts=saved.manifest["facts"],
                provenance=Provenance(**_restored(saved.manifest["provenance"])),
                statement=CohortStatement(**_restored(saved.manifest["statement"])),
                settings=saved.settings,
                remarks=tuple(saved.manifest["remarks"]),
                versions=saved.manifest["versions"],
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise saved.damaged("its manifest does not describe the data") from error


def build_profile(
    events: Events,
    *,
    cohort: Cohort | None = None,
    counts: Counts | None = None,
    known_pairs: pd.DataFrame | None = None,
    recovery: pd.DataFrame | None = None,
    settings: Mapping[str, Any] | None = None,
    remarks: Iterable[str] = (),
) -> Profile:
    """Describe a run. `known_pairs` holds AUCs by relation, and `recovery` a phenotype match."""
    census = take_census(events)
    facts: dict[str, Any] = {
        "patients": len(census.lengths),
        "events": len(events),
    }
    if counts is not None:
        facts["window"] = counts.window
    if cohort is not None:
        facts |= _cohort_facts(cohort)
    tables = {
        "modalities": census.modalities,
        "features": census.features[census.features["patients"] >= MIN_CELL],
        "frequencies": frequency_histogram(census.features),
        "lengths": length_histogram(census.lengths),
        "cooccurrence": None if counts is None else cooccurrence_histogram(counts),
        "known_pairs": known_pairs,
        "recovery": recovery,
    }
    versions = {"phenoloom": __version__, "Python": platform.python_version()}
    return Profile(
        **{
            name: pd.DataFrame(columns=_TABLES[name])
            if table is None
            else table.reset_index(drop=True)
            for name, table in tables.items()
        },
        facts=facts,
        provenance=events.provenance,
        statement=CohortStatement() if cohort is None else cohort.statement,
        settings=dict(settings or {}),
        remarks=tuple(remarks),
        versions=versions | {title: version(name) for title, name in _LIBRARIES.items()},
    )


def _cohort_facts(cohort: Cohort) -> dict[str, int]:
    person, cases = cohort.samples["person_id"], cohort.outcome == 1
    return {
        "cohort_patients": person.nunique(),
        "samples": len(person),
        "labelled": int(cohort.labelled.sum()),
        "cases": int(cases.sum()),
        "labelled_patients": person[cohort.labelled].nunique(),
        "case_patients": person[cases].nunique(),
    }


def _restored(fields: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a Provenance or CohortStatement from their JSON form."""
    nested = {"accounts": RowAccount, "coverage": RollupCoverage}
    return {
        name: tuple(nested[name](**item) if name in nested else item for item in value)
        if isinstance(value, list)
        else value
        for name, value in fields.items()
    }
