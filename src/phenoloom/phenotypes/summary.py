"""One row a phenotype: its title, its members and how they fare."""

import numpy as np
import pandas as pd
from scipy import sparse

from phenoloom.data.features import display_names
from phenoloom.phenotypes.design import people_with

_NAME_LENGTH = 60
_EXTREMES = 11
_Z_95 = 1.959964
OUTCOME_COLUMNS = ["cases", "outcome_rate", "odds_ratio", "odds_low", "odds_high"]


def titles(phenotypes: pd.DataFrame) -> pd.Series:
    """A title for each phenotype: its two most telling codes, and more if it needs them.

    A telling code has both weight and points, so that one which most patients have seldom leads.
    """
    legible = np.where(phenotypes["name"].isna(), 0.2, 1)  # A name beats a bare code.
    ranked = phenotypes.assign(
        label=display_names(phenotypes).map(_shortened),
        mode=pd.factorize(phenotypes["modality"])[0],
        telling=phenotypes["weight"] ** 2 * phenotypes["points"].fillna(1) * legible,
    ).sort_values("telling", ascending=False, kind="stable")
    ranked["place"] = ranked.groupby(["phenotype", "mode"]).cumcount()
    ranked = ranked[ranked["place"] < 4].sort_values(["phenotype", "place", "mode"])
    made: dict[int, str] = {}
    for number, labels in ranked.groupby("phenotype")["label"]:
        distinct = list(dict.fromkeys(labels))
        choices = [" + ".join(distinct[:length]) for length in (2, 3, 4)]
        unused = [title for title in choices if title not in made.values()]
        made[number] = unused[0] if unused else f"{choices[0]} ({number})"
    return pd.Series(made, name="title", dtype="str").rename_axis("phenotype")


def _shortened(name: str) -> str:
    name = ": ".join(name.split("|")[-2:])  # A path in a hierarchy ends in what is specific.
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1].rstrip() + "…"


def member_thresholds(memberships: np.ndarray) -> np.ndarray:
    """(R,): half of a typical member's membership, to two digits.

    The typical member splits the sum of squared memberships in half. Squares leave out the many
    patients with a trace of the phenotype, and a clip leaves out the few with extreme values.
    """
    thresholds = []
    for column in memberships.T:
        values = np.sort(column[column > 0])
        total = np.cumsum(np.minimum(values, values[-_EXTREMES:][:1]) ** 2, dtype=float)
        typical = values[np.searchsorted(total, total[-1] / 2)] if len(values) else 1.0
        thresholds.append(float(f"{typical / 2:.2g}"))
    return np.array(thresholds)


def member_table(is_member: np.ndarray, person: np.ndarray, outcome: np.ndarray) -> pd.DataFrame:
    """patients, prevalence and OUTCOME_COLUMNS, from a (samples, R) mask."""

    def people(marked: np.ndarray) -> np.ndarray:
        return people_with(sparse.csr_array(marked), person)

    patients = people(is_member)
    table = pd.DataFrame({"patients": patients, "prevalence": patients / (person.max() + 1)})
    if np.isnan(outcome).all():
        return table.assign(**dict.fromkeys(OUTCOME_COLUMNS, np.nan))
    samples, distinct = np.zeros((2, 4, is_member.shape[1]))
    for cell, (inside, value) in enumerate([(True, 1), (True, 0), (False, 1), (False, 0)]):
        marked = (is_member == inside) & (outcome == value)[:, None]
        samples[cell] = marked.sum(axis=0)
        distinct[cell] = samples[cell] if person.max() + 1 == len(person) else people(marked)
    members, others = samples[:2].sum(axis=0), samples[2:].sum(axis=0)
    # Haldane's half keeps an empty cell finite. Woolf's variance counts people, not their samples.
    half = 0.5 * (samples == 0).any(axis=0)
    log_ratio = np.where(members * others > 0, [1, -1, -1, 1] @ np.log(samples + half), np.nan)
    margin = _Z_95 * np.sqrt((1 / (distinct + half)).sum(axis=0))
    return table.assign(
        cases=distinct[0],
        outcome_rate=samples[0] / np.where(members > 0, members, np.nan),
        odds_ratio=np.exp(log_ratio),
        odds_low=np.exp(log_ratio - margin),
        odds_high=np.exp(log_ratio + margin),
    )
