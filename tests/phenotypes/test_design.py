import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from phenoloom import InputError
from phenoloom.phenotypes.design import choose_design, presence
from phenoloom.phenotypes.spectrum import choose_rank, rotated_start
from tests.builders import events_of


def records(**patients_with):
    return events_of([(f"p{i}", name, "c") for name, n in patients_with.items() for i in range(n)])


@pytest.mark.parametrize(
    ("patients_with", "most", "expected"),
    [
        ({"lab": 100, "drug": 90, "diagnosis": 40, "procedure": 30}, 2, ("diagnosis", "drug")),
        ({"lab": 100, "drug": 90, "procedure": 50}, 2, ("drug", "lab")),
        ({"lab": 100, "drug": 90, "procedure": 80}, 2, ("drug", "procedure")),
        ({"lab": 100, "drug": 90, "diagnosis": 5}, 3, ("drug", "lab")),
        ({"treatment": 60, "drug": 90, "diagnosis": 80}, 3, ("diagnosis", "drug", "treatment")),
        ({"x": 8, "y": 100}, 3, ("y", "x")),
    ],
)
def test_default_modes_are_the_telling_ones_that_patients_have(patients_with, most, expected):
    assert choose_design(records(**patients_with), most_modes=most).modes == expected


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        (records(drug=30), {}, "only 'drug'.*--modes drug"),
        (records(drug=30, lab=30), {"modes": ["drug", "dx"]}, "'dx'.*Choose from drug, lab"),
        (records(drug=30, lab=30), {"modes": ["drug", "Drug"]}, "once each"),
        (records(drug=30, lab=3), {"min_patients": 9}, "No lab code has 9 patients.*has 3"),
    ],
)
def test_impossible_designs_name_the_remedy(events, options, message):
    with pytest.raises(InputError, match=message):
        choose_design(events, **options)


def test_a_code_counts_people_and_not_their_samples():
    design = choose_design(records(a=6, b=6), np.array([0, 0, 0, 1, 1, 2]))
    assert design.features["patients"].tolist() == [3, 3]


def test_presence_ignores_repeats_and_follows_the_given_features():
    events = events_of([("p", "m", "a"), ("p", "m", "a"), ("p", "m", "z"), ("q", "m", "b")])
    wanted = pd.DataFrame({"modality": "m", "code": ["b", "absent", "a", "also absent"]})
    assert presence(events, wanted).toarray().tolist() == [[0, 0, 1, 0], [1, 0, 0, 0]]


def blocks(count, codes, records=3000):
    rng = np.random.default_rng(count)
    chance = np.full((records, codes), 0.02)
    chance[:, : 6 * count] += 0.6 * np.repeat(rng.random((records, count)) < 0.15, 6, axis=1)
    chance[:, -3:] = 0.9
    return sparse.csr_array((rng.random(chance.shape) < chance).astype(np.float32))


@pytest.mark.parametrize(("count", "codes"), [(3, 60), (7, 200), (14, 700)])
def test_the_rank_and_the_start_find_planted_blocks(count, codes):
    held = blocks(count, codes)
    assert choose_rank(held, seed=0) == count
    leading = np.sort(np.argsort(-rotated_start(held, count, seed=0), axis=0)[:6], axis=0)
    assert sorted(leading.T.tolist()) == np.arange(6 * count).reshape(count, 6).tolist()
