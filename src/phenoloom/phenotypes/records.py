"""New patients as a frozen model needs them: in its vocabulary, and with its covariates."""

import numpy as np
import pandas as pd

from phenoloom.data.cohort import Cohort, Labels
from phenoloom.data.events import Events
from phenoloom.data.features import locate
from phenoloom.runtime.errors import InputError

Records = Events | Cohort


def events_for(records: Records, features: pd.DataFrame, rollups: list[str]) -> Events:
    """The records' events under a model's roll-ups, if they share a code with its features."""
    events = _events(records)
    if events.provenance.rollups != rollups:
        from phenoloom.vocabulary.choice import RollupRequest
        from phenoloom.vocabulary.recoding import recode

        events = recode(events, RollupRequest(trained_with=tuple(rollups)))
    if not (locate(features, events.features) >= 0).any():
        raise InputError(
            f"The data share no code with the model: it knows {_examples(features)}, and the data "
            f"have {_examples(events.features)}. Give data with the same modalities, code "
            "spelling and --rollup."
        )
    return events


def patient_index(records: Records) -> pd.Index:
    if isinstance(records, Cohort):
        return pd.Index(records.samples["patient_id"], name="patient_id")
    return _events(records).patient_ids.rename("patient_id")


def covariate_values(
    records: Records, given: pd.DataFrame | Labels | None, names: list[str]
) -> pd.DataFrame:
    """(samples, names): from a table with patient_id, or else the cohort. NaN where unknown."""
    ids = patient_index(records)
    if not names:
        return pd.DataFrame(index=pd.RangeIndex(len(ids)))
    table = given.table if isinstance(given, Labels) else given
    if table is None and isinstance(records, Cohort) and set(names) <= set(records.covariates):
        return records.samples[names]
    if table is None or not {"patient_id", *names} <= set(table.columns):
        raise InputError(
            f"The model uses the covariates {', '.join(names)}. Give a table with patient_id and "
            "those columns, as --labels or covariates=; it needs no outcome."
        )
    listed = pd.Index(table["patient_id"].astype("str").str.strip())
    if not listed.is_unique:
        raise InputError(
            f"The covariates list patient {listed[listed.duplicated()][0]!r} twice. "
            "Give one row a patient, or a prediction_time for each row."
        )
    if not ids.isin(listed).any():
        raise InputError("The covariates match no patient of the data. Check the patient ids.")
    try:
        values = table[names].to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The covariates {', '.join(names)} must be numbers: {error}.") from None
    return pd.DataFrame(values, index=listed, columns=names).reindex(ids).reset_index(drop=True)


def _events(records: Records) -> Events:
    if not isinstance(records, Records):
        raise InputError(
            f"A model scores Events or a Cohort, not {type(records).__name__}. "
            "Use ph.read(source) first, or ph.predict(model, source)."
        )
    return records.events if isinstance(records, Cohort) else records


def _examples(features: pd.DataFrame) -> str:
    first = features.drop_duplicates("modality").head(3)
    shown = [f"{row.modality} {row.code!r}" for row in first.itertuples()]
    return f"codes such as {', '.join(shown)}" if shown else "no codes"
