"""Test folds. All of a person's samples fall on the same side of every split."""

import numpy as np
import pandas as pd

from phenoloom.runtime.errors import InputError

UNTESTED = -1
_TRAINING = ("train", "training", "tuning", "tune", "val", "valid", "validation", "dev", "-1")
_TEST = ("test", "testing", "held_out", "heldout", "holdout")


def assign_folds(table: pd.DataFrame, folds: int, seed: int) -> tuple[np.ndarray, str]:
    """Each sample's test fold, and a sentence that says where the folds come from.

    `table` has person_id and outcome, and may have the labels' fold and the source's split.
    """
    labelled = table["outcome"].notna().to_numpy()
    if "fold" in table and table["fold"][labelled].notna().any():
        fold = np.where(labelled, _numbered(table["fold"].where(labelled)), UNTESTED)
        _check_given(table[labelled].assign(number=fold[labelled]))
        return fold, "The labels' own folds, each person in one fold."
    for split in ("held_out", "tuning") if "split" in table else ():
        tested = labelled & table["split"].eq(split).fillna(False).to_numpy(bool)
        if tested.any() and (labelled & ~tested).any():
            sentence = f"The source's own split: its {split} patients are the test set."
            return np.where(tested, 0, UNTESTED), sentence
    fold = np.full(len(table), UNTESTED)
    fold[labelled] = _stratified(table[labelled], folds, seed)
    return fold, f"{fold.max() + 1} folds by person, stratified by outcome, with seed {seed}."


def _stratified(table: pd.DataFrame, folds: int, seed: int) -> np.ndarray:
    """Deals people round the folds in a seeded order, cases first."""
    person, people = pd.factorize(table["person_id"], sort=True)
    is_case = np.bincount(person, table["outcome"].to_numpy()) > 0
    has_control = np.bincount(person, 1 - table["outcome"].to_numpy()) > 0
    folds = max(2, min(folds, int(is_case.sum()), int(has_control.sum())))
    shuffled = np.random.default_rng(seed).permutation(len(people))
    # People with both outcomes go between the two pure groups, so each class is one run.
    stratum = has_control.astype(np.int8) - is_case
    fold = np.empty(len(people), np.int64)
    fold[shuffled[np.argsort(stratum[shuffled], kind="stable")]] = np.arange(len(people)) % folds
    return fold[person]


def _numbered(given: pd.Series) -> np.ndarray:
    """Whole numbers stay; names are numbered in order; blank and 'train' are never tested."""
    position, spellings = pd.factorize(given)
    names = (
        pd.Series(spellings)
        .astype("str")
        .str.strip()
        .str.lower()
        .str.replace(r"\.0$", "", regex=True)
    )
    names = names.str.replace(r"(?<=\w)[ -]", "_", regex=True)
    untested = (
        names.isin(_TRAINING)
        if names.isin(_TEST).any()
        else names.isin(("train", "training", "-1"))
    )
    number = pd.Series(UNTESTED, index=names.index)
    tested = names[~untested]
    if tested.str.fullmatch(r"\d{1,9}").all():
        number[~untested] = tested.astype(int)
    else:
        number[~untested] = pd.factorize(tested, sort=True)[0]
    return np.append(number.to_numpy(), UNTESTED)[position]


def _check_given(table: pd.DataFrame) -> None:
    pairs = table.drop_duplicates(["person_id", "number"])
    torn = pairs[pairs.duplicated("person_id", keep=False)].sort_values(["person_id", "number"])
    if len(torn):
        first, second = torn["fold"].fillna("blank").iloc[:2]
        raise InputError(
            f"The labels put person {torn['person_id'].iloc[0]!r} in folds {first} and {second}, "
            "so a model would be tested on somebody it was trained on. Give each person one "
            "fold, or remove the fold column."
        )
    if pairs["number"].nunique() < 2:
        raise InputError(
            "All labels are in one fold, which leaves nothing to train or to test on. "
            "Give two folds or more, or remove the fold column."
        )
