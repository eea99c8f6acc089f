"""What a report says about the records and the cohort."""

from dataclasses import dataclass

from phenoloom.data.features import display_names
from phenoloom.data.provenance import RowAccount
from phenoloom.evaluation.profile import Profile
from phenoloom.reporting.disclosure import WITHHELD, Disclosure

_COMMONEST = 5


@dataclass(frozen=True)
class OutcomeCount:
    unit: str  # "patients", or "prediction times" where a patient can have several.
    labelled: str
    cases: str
    rate: str | None  # None where too few had the outcome, or lacked it.


@dataclass(frozen=True)
class Records:
    """Counts as they may be printed."""

    patients: str
    cohort: str | None  # Only where it is not everybody.
    events: str
    codes: int
    outcome: OutcomeCount | None
    modalities: list[tuple[str, int, str, str]]  # Modality, codes, events, patients.
    commonest: dict[str, list[tuple[str, str]]]  # By modality: name, share.
    accounts: list[tuple[str, str, str, list[tuple[str, str]]]]  # Table, read, kept, dropped.
    coverage: list[tuple[str, str, str, int, int]]  # Modality, roll-up, events, mapped of codes.


def describe_records(profile: Profile, disclosure: Disclosure) -> Records:
    """The counts that matter most are worded first, so that they are the ones to stay exact."""
    facts, table = profile.facts, profile.modalities
    patients = disclosure.count(facts["patients"])
    outcome = _outcome(profile, disclosure)
    in_cohort = facts.get("cohort_patients", facts["patients"])
    events = disclosure.count(facts["events"])
    modalities = [
        (row.modality, row.codes, worded, disclosure.count(row.patients))
        for row, worded in zip(
            table.itertuples(), disclosure.parts(table["events"].tolist())[1], strict=True
        )
    ]
    return Records(
        patients,
        None if in_cohort == facts["patients"] else disclosure.count(in_cohort),
        events,
        int(table["codes"].sum()),
        outcome,
        modalities,
        _commonest(profile, disclosure),
        [
            _account(account, disclosure)
            for account in (*profile.provenance.accounts, *profile.statement.accounts)
        ],
        [
            (
                c.modality,
                c.rollup,
                disclosure.share(c.mapped_events, c.events),
                c.mapped_codes,
                c.codes,
            )
            for c in profile.provenance.coverage
        ],
    )


def _outcome(profile: Profile, disclosure: Disclosure) -> OutcomeCount | None:
    facts = profile.facts
    if not facts.get("labelled"):
        return None
    labelled, cases = facts["labelled"], facts["cases"]
    people, people_with = facts["labelled_patients"], facts["case_patients"]
    unit = "patients" if labelled == people else "prediction times"
    total = disclosure.count(labelled)
    rate = disclosure.rate(cases, labelled)
    if rate is None or disclosure.small(people_with, people - people_with):
        return OutcomeCount(unit, total, WITHHELD, None)
    return OutcomeCount(unit, total, disclosure.cell(cases), rate)


def _commonest(profile: Profile, disclosure: Disclosure) -> dict[str, list[tuple[str, str]]]:
    features = profile.features[profile.features["patients"] >= disclosure.min_cell]
    ranked = features.sort_values("patients", ascending=False, kind="stable")
    top = ranked.groupby("modality").head(_COMMONEST)
    everyone = profile.facts["patients"]
    holders = profile.modalities.set_index("modality")["patients"]
    commonest: dict[str, list[tuple[str, str]]] = {}
    for row, name in zip(top.itertuples(), display_names(top), strict=True):
        share = disclosure.share(row.patients, everyone)
        if share.endswith("%") and disclosure.small(holders[row.modality] - row.patients):
            share = WITHHELD  # Its modality's count of patients is printed too.
        commonest.setdefault(row.modality, []).append((name, share))
    return dict(sorted(commonest.items()))


def _account(
    account: RowAccount, disclosure: Disclosure
) -> tuple[str, str, str, list[tuple[str, str]]]:
    dropped = {reason: rows for reason, rows in account.dropped.items() if rows}
    read, (kept, *worded) = disclosure.parts([account.kept, *dropped.values()])
    return account.table, read, kept, list(zip(dropped, worded, strict=True))
