"""A synthetic ICU cohort with ten planted phenotypes. Its vocabulary is in icu.toml.

The phenotypes are those that Kim et al. (2017) name in their abstract. They are hidden as real
ones are: they share codes, come together in one patient, vary in severity, and are recorded among
routine drugs, unrelated conditions with their own treatments, and coding errors.
"""

import tomllib
from importlib.resources import files
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from phenoloom.data.assembly import events_from_arrays
from phenoloom.data.cohort import Labels
from phenoloom.data.events import Events
from phenoloom.data.features import IDENTITY, KEY, locate
from phenoloom.data.provenance import Provenance, RowAccount
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory

_SYSTEM = "ICD9CM/"
_MODES = ("diagnosis", "drug")
_READMISSION = 0.2  # The chance that a stay is followed by another.
_RECURRENCE = 0.7  # The chance that a patient's phenotype shows again in a later stay.
_RECORDED = 0.85  # The chance that a condition is coded in a stay.
_TREATED = 0.55  # The chance of a condition's first drug; each further one is rarer.
_CODING_ERROR = 0.001  # The chance of any one code appearing for no reason.
_REORDER = 0.15  # The chance that a drug is ordered a second time.
_BASE_LOG_ODDS = -3.4
_BYTES_PER_PATIENT = 8_000
_DAY = 24 * 60  # Times are drawn in minutes.


class SyntheticICU(NamedTuple):
    events: Events
    labels: Labels  # The outcome is death in the last stay.
    names: pd.DataFrame  # modality, code, name
    known_pairs: pd.DataFrame  # relation, modality_a, code_a, modality_b, code_b
    planted: pd.DataFrame  # phenotype (its title), modality, code, name, weight


def simulate_icu(patients: int = 4000, seed: int = 0) -> SyntheticICU:
    """Draw the cohort. The same seed gives the same patients."""
    if patients < 1:
        raise InputError(f"--patients is {patients}. Give 1 or more.")
    require_memory(patients * _BYTES_PER_PATIENT, "The synthetic cohort", "Lower --patients.")
    spec = tomllib.loads(files(__package__).joinpath("icu.toml").read_text("utf-8"))
    features = _features(spec)
    planted = _planted(spec, features)
    rng = np.random.default_rng(seed)

    stays_each = rng.geometric(1 - _READMISSION, patients)
    owner = np.repeat(np.arange(patients), stays_each)
    last_stay = np.cumsum(stays_each) - 1
    first_stay = last_stay - stays_each + 1
    frailty = rng.standard_normal(patients)  # Never recorded; it brings illness and death.
    burden = np.exp(0.35 * frailty - 0.35**2 / 2)[:, None]

    prevalence, log_odds = (
        np.array([phenotype[key] for phenotype in spec["phenotypes"].values()])
        for key in ("prevalence", "log_odds")
    )
    has = rng.random((patients, len(prevalence))) < prevalence * burden
    shows = rng.random((len(owner), len(prevalence))) < _RECURRENCE
    shows[first_stay] = True
    severity = (has[owner] & shows) * rng.beta(6, 1.5, shows.shape)

    recorded = _phenotype_codes(severity, planted, features, rng)
    _add_conditions(recorded, owner, burden, spec["conditions"], features, rng)
    routine = _rows(features, "drug", list(spec["routine"]))
    care = rng.gamma(8, 1 / 8, (len(owner), 1)) * list(spec["routine"].values())
    recorded[:, routine] |= rng.random(care.shape) < care

    risk = _BASE_LOG_ODDS + severity[last_stay] @ log_odds + 0.5 * frailty
    died = rng.logistic(size=patients) < risk
    events = _events(recorded, owner, first_stay, features, rng)
    labels = pd.DataFrame({"patient_id": events.patient_ids, "outcome": died.astype(np.int8)})
    return SyntheticICU(events, Labels(labels), features, _known_pairs(spec), planted)


def _code(modality: str, code: str) -> str:
    return _SYSTEM + code if modality == "diagnosis" else code


def _rows(features: pd.DataFrame, modality: str, codes: list[str]) -> np.ndarray:
    wanted = [(modality, _code(modality, code)) for code in codes]
    return locate(pd.DataFrame(wanted, columns=KEY), features)


def _features(spec: dict[str, Any]) -> pd.DataFrame:
    drugs = {*spec["routine"]}.union(
        *spec["conditions"].values(), *(entry["drug"] for entry in spec["phenotypes"].values())
    )
    rows = [("diagnosis", _SYSTEM + code, title) for code, title in spec["titles"].items()]
    rows += [("drug", drug, drug[0].upper() + drug[1:]) for drug in drugs]
    return pd.DataFrame(sorted(rows), columns=IDENTITY)


def _planted(spec: dict[str, Any], features: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (title, modality, _code(modality, code), weight)
        for title, phenotype in spec["phenotypes"].items()
        for modality in _MODES
        for code, weight in phenotype[modality].items()
    ]
    planted = pd.DataFrame(rows, columns=["phenotype", *KEY, "weight"]).merge(features, on=KEY)
    return planted[["phenotype", *IDENTITY, "weight"]]


def _phenotype_codes(
    severity: np.ndarray, planted: pd.DataFrame, features: pd.DataFrame, rng: np.random.Generator
) -> np.ndarray:
    """(stays, features): the codes that phenotypes and coding errors leave in each stay."""
    recorded = rng.random((len(severity), len(features)), np.float32) < _CODING_ERROR
    phenotype = pd.factorize(planted["phenotype"])[0]
    chance = severity[:, phenotype] * planted["weight"].to_numpy()
    stay, entry = np.nonzero(rng.random(chance.shape) < chance)
    recorded[stay, locate(planted, features)[entry]] = True
    return recorded


def _add_conditions(
    recorded: np.ndarray,
    owner: np.ndarray,
    burden: np.ndarray,
    conditions: dict[str, list[str]],
    features: pd.DataFrame,
    rng: np.random.Generator,
) -> None:
    """Mark lasting conditions, whose frequencies fall off by a power law, and their drugs."""
    rank = np.arange(1, len(conditions) + 1)
    prevalence = 0.34 * rank**-0.65 * np.exp(-rank / 45)
    has = (rng.random((len(burden), len(rank))) < prevalence * burden)[owner]
    diagnoses = _rows(features, "diagnosis", list(conditions))
    recorded[:, diagnoses] |= has & (rng.random(has.shape) < _RECORDED)
    drugs = _rows(features, "drug", [drug for drugs in conditions.values() for drug in drugs])
    condition = np.repeat(rank - 1, [len(drugs) for drugs in conditions.values()])
    choice = np.concatenate([np.arange(len(drugs)) for drugs in conditions.values()])
    stay, entry = np.nonzero(has[:, condition])
    given = rng.random(len(stay)) < _TREATED * 0.7 ** choice[entry]
    recorded[stay[given], drugs[entry[given]]] = True


def _events(
    recorded: np.ndarray,
    owner: np.ndarray,
    first_stay: np.ndarray,
    features: pd.DataFrame,
    rng: np.random.Generator,
) -> Events:
    """Give times to the codes of each stay: most come early, and some drugs come twice."""
    length = np.minimum(rng.lognormal(1.4, 0.6, len(owner)), 28) * _DAY
    elapsed = np.cumsum(rng.uniform(60, 500, len(owner)) * _DAY)
    arrival = rng.uniform(0, 5 * 365 * _DAY, len(first_stay))
    admitted = (arrival - elapsed[first_stay])[owner] + elapsed

    stay, feature = np.nonzero(recorded)
    is_drug = (features["modality"] == "drug").to_numpy()
    orders = 1 + (is_drug[feature] & (rng.random(len(stay)) < _REORDER))
    stay, feature = np.repeat(stay, orders), np.repeat(feature, orders)
    minutes = admitted[stay] + length[stay] * rng.beta(1, 3, len(stay))
    time = np.datetime64("2015-01-01", "us") + minutes.astype(np.int64) * np.timedelta64(1, "m")

    used, feature = np.unique(feature, return_inverse=True)
    visits, stay = np.unique(stay, return_inverse=True)
    provenance = Provenance(
        formats=("synthetic ICU cohort",),
        accounts=(RowAccount("synthetic events", len(stay)),),
        synthetic=True,
    )
    return events_from_arrays(
        _ids("P", len(first_stay)),
        features.iloc[used].reset_index(drop=True),
        owner[visits][stay],
        feature,
        {"time": time, "visit": stay.astype(np.int32)},
        visit_ids=_ids("V", len(visits)),
        provenance=provenance,
        threads=1,
    )


def _ids(prefix: str, size: int) -> pd.Index:
    width = len(str(size))  # Padded, so that text order is numeric order.
    return pd.Index([f"{prefix}{number:0{width}}" for number in range(1, size + 1)], dtype="str")


def _known_pairs(spec: dict[str, Any]) -> pd.DataFrame:
    pairs = [
        ("may treat", "diagnosis", _SYSTEM + code, "drug", drug)
        for code, drugs in spec["conditions"].items()
        for drug in drugs
    ]
    pairs += [
        ("same phenotype", "diagnosis", _SYSTEM + a, "diagnosis", _SYSTEM + b)
        for phenotype in spec["phenotypes"].values()
        for a, b in combinations(sorted(phenotype["diagnosis"]), 2)
    ]
    columns = ["relation", "modality_a", "code_a", "modality_b", "code_b"]
    return pd.DataFrame(sorted(set(pairs)), columns=columns)
