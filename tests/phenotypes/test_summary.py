import numpy as np
import pandas as pd
import pytest

from phenoloom.phenotypes.summary import member_table, member_thresholds, titles

IS_MEMBER = np.repeat([True, True, False, False], [20, 30, 10, 140])[:, None]
OUTCOME = np.repeat([1.0, 0, 1, 0], [20, 30, 10, 140])


def test_the_odds_ratio_has_woolfs_interval():
    row = member_table(IS_MEMBER, np.arange(200), OUTCOME).iloc[0]
    ratio, error = 20 * 140 / (30 * 10), (1 / 20 + 1 / 30 + 1 / 10 + 1 / 140) ** 0.5
    expected = [50, 0.25, 20, 0.4, ratio, *(ratio * np.exp(z * error) for z in (-1.96, 1.96))]
    assert row.tolist() == pytest.approx(expected, rel=1e-4)


def test_repeating_each_person_does_not_narrow_the_interval():
    thrice = (np.repeat(array, 3, axis=0) for array in (IS_MEMBER, np.arange(200), OUTCOME))
    once = member_table(IS_MEMBER, np.arange(200), OUTCOME)
    pd.testing.assert_frame_equal(member_table(*thrice), once)


def test_a_phenotype_without_members_has_no_rate():
    row = member_table(np.zeros((200, 1), bool), np.arange(200), OUTCOME).iloc[0]
    assert row["patients"] == 0 and row[["outcome_rate", "odds_ratio"]].isna().all()


def test_the_threshold_ignores_traces_and_outliers():
    column = np.concatenate([np.full(900, 0.02), np.full(100, 0.6), [500.0]])
    assert member_thresholds(np.column_stack([column, 0 * column])).tolist() == [0.3, 0.5]


def test_titles_lead_with_telling_codes_and_differ():
    rows = [("diagnosis", "hypertension", 0.7, 0.05), ("diagnosis", "gout", 0.6, 0.9)]
    rows += [("drug", "allopurinol", 1.0, 0.5)]
    table = pd.DataFrame(
        [(number, *row) for number in (1, 2, 3) for row in rows],
        columns=["phenotype", "modality", "name", "weight", "points"],
    ).assign(code="c")
    first = "gout + allopurinol"
    assert titles(table).tolist() == [first, f"{first} + hypertension", f"{first} (3)"]
