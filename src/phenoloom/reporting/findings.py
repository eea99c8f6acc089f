"""The findings in plain words. Each sentence claims no more than its interval allows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from phenoloom.evaluation.profile import Profile
from phenoloom.evaluation.recovery import RECOGNISABLE
from phenoloom.reporting.cards import STABLE, Card, ratio_text
from phenoloom.reporting.disclosure import WITHHELD
from phenoloom.reporting.records import Records
from phenoloom.reporting.scores import Scores

_LISTED = 3
_WELL_CALIBRATED = (0.8, 1.25)
_BASELINES = {
    "logistic regression": "A regression on all codes, which has no phenotypes to read,",
    "plain CP": "A plain factorization",
    "covariates alone": "A model of the covariates alone",
}


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str = ""
    cards: Sequence[tuple[Card, str]] = ()  # Phenotypes to link to, each with a remark.


def findings(
    profile: Profile,
    records: Records,
    cards: list[Card],
    scores: Scores | None,
    evaluated: bool,
) -> list[Finding]:
    found = [_cohort(records, profile), _phenotypes(cards, profile)]
    if cards and records.outcome is None:
        detail = "The phenotypes describe the records, and nothing here is a risk or a prediction."
        found.append(Finding("No outcome was given.", detail))
    elif cards:
        beats_chance = scores is None or scores.metrics.loc[("auroc", "phenotypes"), "low"] > 0.5
        found += _associations(cards, beats_chance)
        found.append(_prediction(scores, evaluated))
    return [*found, *_known_pairs(profile.known_pairs)]


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def outcome_sentence(profile: Profile) -> str:
    text = profile.statement.outcome or "As given in the labels."
    return f"The outcome was {text[0].lower()}{text[1:].removesuffix('.')}."


def _cohort(records: Records, profile: Profile) -> Finding:
    kinds = listed(modality for modality, *_ in records.modalities)
    detail = f"They hold {records.events} events with {counted(records.codes, 'code')} ({kinds})."
    if outcome := records.outcome:
        detail += f" {outcome_sentence(profile)}"
        among = f"{outcome.labelled} {outcome.unit} with a known outcome"
        if outcome.rate is None:
            detail += f" Among {among}, one of the two outcomes is too rare to be counted here."
        else:
            detail += f" It occurred in {outcome.cases} of {among} ({outcome.rate})."
    return Finding(f"The records of {records.patients} patients were read.", detail)


def _phenotypes(cards: list[Card], profile: Profile) -> Finding:
    if not cards:
        return Finding("No phenotypes were fitted.", "This report describes the records only.")
    sentences = ["A phenotype is a group of codes that tend to be recorded together."]
    if stability := [card.stability for card in cards if card.stability is not None]:
        stable = sum(value >= STABLE for value in stability)
        again = (
            "came back in nearly the same form when the fit was repeated on half of the patients"
        )
        if stable == len(cards):
            sentences.append(f"{'All' if stable > 1 else 'It'} {again}.")
        elif stable:
            sentences.append(f"Of these, {stable} {again}; treat the others as tentative.")
        else:
            sentences.append(f"None {again}, so treat them as tentative.")
    if len(recovery := profile.recovery):
        recovered = (recovery["cosine"] >= RECOGNISABLE).sum()
        sentences.append(
            f"The fit recovered {recovered} of the {len(recovery)} phenotypes that were planted "
            "in this synthetic cohort."
        )
    commonest: list[tuple[Card, str]] = []
    if not any(card.outcome and card.outcome.firm for card in cards):
        common = (card for card in cards if card.prevalence != WITHHELD)
        ranked = sorted(common, key=lambda card: -card.prevalence_order)[:_LISTED]
        commonest = [(card, f"{card.prevalence} of patients") for card in ranked]
        sentences += ["The commonest:"] * bool(commonest)
    headline = f"{counted(len(cards), 'phenotype')} {'was' if len(cards) == 1 else 'were'} found."
    return Finding(headline, " ".join(sentences), commonest)


def _associations(cards: list[Card], beats_chance: bool) -> Iterator[Finding]:
    outcomes = [(card, card.outcome) for card in cards if card.outcome]
    firm = [(card, outcome) for card, outcome in outcomes if outcome.firm]
    if not firm or not beats_chance:
        if any(outcome.odds or outcome.direction for _, outcome in outcomes):
            yield Finding(
                "No phenotype is clearly linked to the outcome.",
                "The odds ratios on the cards could be due to chance.",
            )
        else:
            yield Finding(
                "The outcome cannot be reported by phenotype.",
                "The groups are so small that their figures could single out patients.",
            )
        return
    for direction, word in ((1, "more"), (-1, "less")):
        linked = [pair for pair in firm if pair[1].direction == direction]
        linked.sort(key=lambda pair: -direction * pair[1].order)
        remarks = [
            (
                card,
                f"outcome rate {o.rate}"
                + (f", odds ratio {ratio_text(o.odds[0])}" if o.odds else ""),
            )
            for card, o in linked[:_LISTED]
        ]
        if linked:
            yield Finding(
                f"The outcome was {word} frequent in {counted(len(linked), 'phenotype')}.",
                "These are associations, not causes. " * (direction == 1)
                + "The strongest:" * (len(linked) > _LISTED),
                remarks,
            )


def _prediction(scores: Scores | None, evaluated: bool) -> Finding:
    if scores is None:
        reason = "The phenotypes were not tested on held-out patients."
        if evaluated:
            reason = (
                "So few of the tested patients had one of the two outcomes that scores could "
                "single them out. The analyst has the scores in metrics.json."
            )
        return Finding("How well the phenotypes predict is not shown.", reason)
    auroc = scores.metrics.loc["auroc"]
    own = auroc.loc["phenotypes"]
    figure = f"AUROC {own.value:.2f}, 95% interval {own.low:.2f} to {own.high:.2f}"
    if own.low > 0.5:
        grade = "well" if own.low >= 0.8 else "fairly well" if own.low >= 0.65 else "weakly"
        headline = f"In patients held out from the fit, the phenotypes predict the outcome {grade}."
        sentences = [
            "Given one patient with the outcome and one without, they rank the two correctly "
            f"{own.value:.0%} of the time ({figure})."
        ]
    else:
        headline = "The phenotypes were not shown to predict the outcome better than chance."
        sentences = [f"In held-out patients they reached {figure}; chance is 0.50."]
    for model, subject in _BASELINES.items():
        if model in auroc.index:
            sentences.append(f"{subject} {_compared(auroc.loc[model], own)}.")
    if own.low > 0.5 and ("calibration_slope", "phenotypes") in scores.metrics.index:
        slope = scores.metrics.loc[("calibration_slope", "phenotypes")]
        if slope.high < _WELL_CALIBRATED[0] or slope.low > _WELL_CALIBRATED[1]:
            fault = "extreme" if slope.value < 1 else "close to the average"
            sentences.append(f"The predicted risks are too {fault}.")
    return Finding(headline, " ".join(sentences))


def _compared(other: pd.Series, own: pd.Series) -> str:
    value = f"{other.value:.2f}"
    if other.low > own.high or other.high < own.low:
        return f"did {'better' if other.value > own.value else 'worse'} ({other.value:.3f})"
    if abs(other.value - own.value) < 0.01:
        return f"did about as well ({value})"
    side = "higher" if other.value > own.value else "lower"
    return f"scored {side} ({value}), though the intervals overlap"


def _known_pairs(table: pd.DataFrame) -> Iterator[Finding]:
    if not len(table):
        return
    scored = table.dropna(subset="auc")
    if not len(scored):
        yield Finding(
            "The concept vectors could not be checked.",
            "None of the known pairs has vectors for both of its codes.",
        )
        return
    clear = scored["low"] > 0.5
    if clear.all():
        headline = "Concepts that are known to be related lie closer together than others."
    elif clear.any():
        headline = "Some kinds of related concepts lie closer together than others, but not all."
    else:
        headline = "Related concepts were not shown to lie closer together than others."
    figures = listed(f"{row.auc:.3f} for “{row.relation}”" for row in scored.head(6).itertuples())
    yield Finding(headline, f"The AUC is {figures}; chance is 0.50.")
