"""What the card of each phenotype shows."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import pandas as pd

from phenoloom.data.features import KEY, display_names
from phenoloom.evaluation.profile import Profile
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.phenotypes.summary import titles
from phenoloom.reporting.disclosure import WITHHELD, Disclosure, percent

STABLE = 0.8
_MOST_CODES = 30  # A mode. The paper's methods can give weight to hundreds.


@dataclass(frozen=True)
class CodeList:
    modality: str
    codes: list[tuple[str, str, float]]  # Name, code and weight, heaviest first.
    heaviest: float  # Of all its weights, named or not: the length of a full bar.
    further: int  # Light codes that are not listed.
    rare: int  # Codes of too few patients to be named.


@dataclass(frozen=True)
class Outcome:
    """How a phenotype's members fare. What is None is withheld."""

    rate: str = WITHHELD
    odds: tuple[float, float, float] | None = None  # The ratio and its 95% interval.
    direction: int = 0  # 1 or -1 where the 95% interval excludes 1.
    firm: bool = False  # The same after allowing for the number of phenotypes.

    @property
    def order(self) -> float:
        """The key to sort by. That of a withheld ratio tells only its direction."""
        return round(self.odds[0], 2) if self.odds else 1 + self.direction / 100


@dataclass(frozen=True)
class Card:
    number: int
    title: str
    lists: list[CodeList]
    patients: str
    prevalence: str
    prevalence_order: float
    outcome: Outcome | None
    stability: float | None
    selected: bool


def phenotype_cards(model: PhenotypeModel, profile: Profile, disclosure: Disclosure) -> list[Card]:
    weights = model.phenotypes.assign(named=disclosure.may_name(model.phenotypes, profile.features))
    shown_titles = _titles(model, weights)
    lists = code_lists(weights, model.modes)
    people = model.facts["people"]
    cards = []
    for row in model.summary.to_dict("records"):
        members, number = row["patients"], row["phenotype"]
        if pd.isna(members) or disclosure.small(people):
            patients, prevalence, order = "", WITHHELD, 0.0
        elif disclosure.small(members, people - members):
            few = members <= people - members
            patients = disclosure.few if few else f"all but {disclosure.few}"
            prevalence, order = WITHHELD, float(not few)
        else:
            # The odds ratio gives away the labelled members, and so the unlabelled ones.
            labelled = _with_known_outcome(row, model.facts) or members
            blurred = disclosure.small(members - labelled) and not disclosure.small(labelled)
            shown = labelled if blurred else members
            patients = "about " * blurred + disclosure.cell(shown)
            prevalence, order = percent(shown / people), round(shown / people, 4)
        cards.append(
            Card(
                number,
                shown_titles[number],
                lists.get(number, []),
                patients,
                prevalence,
                order,
                _outcome(row, model, profile, disclosure) if model.supervised else None,
                None if pd.isna(row["stability"]) else round(row["stability"], 2),
                bool(row["selected"]),
            )
        )
    return cards


def ratio_text(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}"


def code_lists(weights: pd.DataFrame, modes: tuple[str, ...]) -> dict[int, list[CodeList]]:
    """Each phenotype's lists, from its weights and the column `named`."""
    ranked = weights.assign(label=display_names(weights)).sort_values(
        "weight", ascending=False, kind="stable"
    )
    grouped: dict[int, dict[str, list[Any]]] = {}
    for number, modality, *entry in zip(
        *(ranked[name].tolist() for name in ("phenotype", *KEY, "label", "weight", "named")),
        strict=True,
    ):
        grouped.setdefault(number, {mode: [] for mode in modes})[modality].append(entry)
    return {
        number: [_code_list(modality, entries) for modality, entries in by_mode.items() if entries]
        for number, by_mode in grouped.items()
    }


def _code_list(modality: str, entries: list[Any]) -> CodeList:
    codes = [(label, code, round(weight, 3)) for code, label, weight, named in entries if named]
    further = max(len(codes) - _MOST_CODES, 0)
    return CodeList(
        modality, codes[:_MOST_CODES], entries[0][2], further, len(entries) - len(codes)
    )


def _titles(model: PhenotypeModel, weights: pd.DataFrame) -> dict[int, str]:
    """A title that was made from codes is made again without the rare ones; a user's stays."""
    saved = model.summary.set_index("phenotype")["title"]
    if not weights["named"].all():
        made = titles(weights).reindex(saved.index)
        remade = titles(weights[weights["named"]]).reindex(
            saved.index, fill_value="Rare codes only"
        )
        saved = saved.mask(saved == made, remade)
    return saved.to_dict()


def _with_known_outcome(row: dict[str, Any], facts: dict[str, Any]) -> int | None:
    """The members who have a label, where the summary tells."""
    one_each = facts["samples"] == facts["people"]
    return round(row["cases"] / row["outcome_rate"]) if one_each and row["cases"] > 0 else None


def _outcome(
    row: dict[str, Any], model: PhenotypeModel, profile: Profile, disclosure: Disclosure
) -> Outcome:
    """With the cohort's totals, a rate or an odds ratio gives back all of the two-by-two table."""
    facts, cases, rate = model.facts, row["cases"], row["outcome_rate"]
    if any(map(pd.isna, (row["patients"], cases, rate, row["odds_ratio"]))):
        return Outcome()
    labelled = min(facts["labelled"], profile.facts.get("labelled_patients", math.inf))
    all_cases = min(facts["cases"], profile.facts.get("case_patients", math.inf))
    members = _with_known_outcome(row, facts) or row["patients"] * labelled / facts["people"]
    margins = members, labelled - members, all_cases, labelled - all_cases
    if min(map(round, margins)) < disclosure.min_cell:
        return Outcome()

    ratio, low, high = row["odds_ratio"], row["odds_low"], row["odds_high"]
    direction = int(low > 1) - int(high < 1)
    z = NormalDist().inv_cdf
    margin = math.log(high / ratio) * z(1 - 0.025 / model.rank) / z(0.975)  # Bonferroni.
    firm = abs(math.log(ratio)) > margin
    others = members - cases, all_cases - cases, labelled - members - all_cases + cases
    if min(map(round, others)) < disclosure.min_cell:
        return Outcome(WITHHELD, None, direction, firm)
    if disclosure.small(cases):
        bound = math.ceil(100 * disclosure.min_cell / members)
        return Outcome(f"under {bound}%" if bound <= 20 else WITHHELD, None, direction, firm)
    return Outcome(percent(rate), (ratio, low, high), direction, firm)
