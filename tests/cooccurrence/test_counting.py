from collections import Counter, defaultdict
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenoloom.cooccurrence.counting import count_events
from phenoloom.cooccurrence.summing import add_counts
from phenoloom.cooccurrence.weights import pair_weights
from phenoloom.data.assembly import events_from_table
from phenoloom.data.counts import WEIGHT_SCALE, Counts
from phenoloom.runtime.errors import InputError, TooLargeError
from tests.builders import assert_same_counts, events_of, random_frame

WINDOWS = [0, 1, 7, 30, "visit", "patient"]


def tokens_of(record, window):
    """(feature, day, visit, source rows) for each token, straight from the definition."""
    dated, tokens = defaultdict(set), []
    for row in record.to_dict("records"):
        feature = row["modality"], row["code"]
        visit = row["visit_id"] if window == "visit" and pd.notna(row["visit_id"]) else None
        source = row.get("source_row") if pd.notna(row.get("source_row")) else None
        if pd.notna(row.get("time")):
            dated[feature, row["time"].toordinal(), visit].add(source)
        else:
            tokens += [(feature, None, visit, {source})] * row.get("count", 1)
    return tokens + [(*key, sources) for key, sources in dated.items()]


def inside(first, second, window):
    if window == "visit":
        return first[2] is not None and first[2] == second[2]
    if window == "patient":
        return True
    return None not in (first[1], second[1]) and abs(first[1] - second[1]) <= window


def brute_force(frame, window):
    modalities = sorted(set(frame["modality"]))
    count, weighted, patients, totals = Counter(), Counter(), defaultdict(set), Counter()
    for patient, record in frame.groupby("patient_id"):
        tokens = tokens_of(record, window)
        totals.update(token[0] for token in tokens)
        placed = [token for token in tokens if inside(token, token, window)]
        near = Counter(t[0][0] for s in placed for t in placed if inside(s, t, window))
        neighbours = np.array([[near[m] / max(len(placed), 1) for m in modalities]])
        weight = np.rint(pair_weights(neighbours)[0] * WEIGHT_SCALE)
        for s, t in permutations(placed, 2):
            siblings = s[0] != t[0] and s[3] == t[3] and None not in s[3]
            if s[0] <= t[0] and inside(s, t, window) and not siblings:
                count[s[0], t[0]] += 1
                weighted[s[0], t[0]] += weight[modalities.index(s[0][0]), modalities.index(t[0][0])]
                patients[s[0], t[0]].add(patient)
    cells = {cell: (count[cell], weighted[cell], len(patients[cell])) for cell in count}
    return cells, dict(totals)


def as_dicts(counts):
    keys = list(zip(counts.features["modality"], counts.features["code"], strict=True))
    cells = {(keys[a], keys[b]): tuple(rest) for a, b, *rest in counts.pairs.to_numpy().tolist()}
    return cells, dict(zip(keys, counts.features["events"], strict=True))


@given(
    seed=st.integers(0, 10_000),
    window=st.sampled_from(WINDOWS),
    days=st.sampled_from([2, 20, 200]),
    codes=st.sampled_from([2, 8, 300]),
    gaps=st.booleans(),
)
def test_counts_equal_brute_force(seed, window, days, codes, gaps):
    frame = random_frame(seed, patients=5, codes=codes, rows=120, days=days)
    rng = np.random.default_rng(seed)
    frame["count"] = rng.integers(1, 4, len(frame))
    if gaps:
        frame["time"] = frame["time"].mask(rng.random(len(frame)) < 0.2)
        frame["visit_id"] = frame["visit_id"].mask(rng.random(len(frame)) < 0.2)
    counts = count_events(events_from_table(frame), window=window, cell_patients=True)
    assert as_dicts(counts) == brute_force(frame, window)


@pytest.mark.parametrize("window", WINDOWS)
def test_concepts_from_one_source_row_do_not_pair(window):
    frame = random_frame(1, patients=4, codes=5, rows=90, days=15)
    split = frame[:40].assign(source_row=range(40))
    frame = pd.concat([split, split.assign(code=split["code"] + "b"), frame[40:]])
    counts = count_events(events_from_table(frame), window=window, cell_patients=True)
    assert as_dicts(counts) == brute_force(frame, window)


def test_rare_codes_of_a_large_vocabulary_equal_brute_force():
    frame = random_frame(2, patients=700, codes=3000, rows=2500, days=40)
    counts = count_events(events_from_table(frame), window=7, cell_patients=True)
    assert as_dicts(counts) == brute_force(frame, 7)


def test_whole_record_is_the_papers_formula():
    frame = random_frame(3, codes=200, rows=6000).drop(columns="time")
    x = pd.crosstab(frame["patient_id"], [frame["modality"], frame["code"]]).to_numpy()
    counts = count_events(events_from_table(frame))
    assert counts.window == "patient"
    np.testing.assert_array_equal(counts.matrix().toarray(), x.T @ x - np.diag(x.sum(axis=0)))
    np.testing.assert_array_equal(counts.features["patients"], (x > 0).sum(axis=0))


def test_the_window_is_in_calendar_days_with_its_edge():
    rows = [
        ("p", "d", "a", "2020-01-01T00:01"),
        ("p", "d", "edge", "2020-01-31T23:59"),
        ("q", "d", "a", "2020-01-01T23:59"),
        ("q", "d", "past", "2020-02-01T00:01"),
    ]
    counts = count_events(events_of(rows, ("patient_id", "modality", "code", "time")))
    assert counts.window == 30
    assert counts.pairs[["a", "b", "count"]].to_numpy().tolist() == [[0, 1, 1]]


def test_an_undated_modality_makes_the_whole_record_the_default():
    frame = random_frame(0)
    frame["time"] = frame["time"].where(frame["modality"] == "drug")
    assert count_events(events_from_table(frame)).window == "patient"


@pytest.mark.parametrize("window", [7, "visit", "patient"])
def test_threads_row_order_and_batches_change_nothing(window):
    frame = random_frame(4, patients=9000, codes=40, rows=150_000)
    expected = count_events(events_from_table(frame), window=window, threads=1)
    shuffled = events_from_table(frame.sample(frac=1, random_state=0))
    assert_same_counts(count_events(shuffled, window=window, threads=3), expected)
    assert_same_counts(count_events(shuffled, window=window, memory="3MB"), expected)


@given(seed=st.integers(0, 10_000), min_patients=st.integers(1, 3))
def test_sums_over_sites_equal_one_count(seed, min_patients):
    frame = random_frame(seed, codes=25, rows=150)
    sites = [
        events_from_table(part) for _, part in frame.groupby(frame["patient_id"].str[-1] < "4")
    ]
    total = add_counts([count_events(site, cell_patients=True) for site in sites])
    expected = count_events(events_from_table(frame), min_patients=min_patients, cell_patients=True)
    assert_same_counts(total.frequent(min_patients), expected)


def test_counts_pass_32_bits_and_never_overflow():
    columns = ("patient_id", "modality", "code", "count")
    counts = count_events(events_of([("p", "d", "a", 10**6), ("p", "d", "b", 10**6)], columns))
    assert counts.values["count"].tolist() == [10**12 - 10**6, 10**12, 10**12 - 10**6]
    with pytest.raises(InputError, match="add up to"):
        count_events(events_of([("p", "d", code, 2**30) for code in "abc"], columns))
    with pytest.raises(InputError, match="2\\^63"):
        count_events(events_of([(p, "d", "a", 2**31 - 1) for p in "pqr"], columns))
    huge = replace(counts, values={"count": counts.values["count"] + 2**62})
    with pytest.raises(InputError, match="2\\^63"):
        add_counts([huge, huge])


def test_a_result_that_cannot_fit_is_refused_with_its_size():
    events = events_of([("p", "d", str(code)) for code in range(3000)])
    with pytest.raises(TooLargeError, match=r"about 4,4\d\d,\d+ pairs.*--min-patients"):
        count_events(events, memory="10MB")


@pytest.mark.parametrize(
    ("window", "cause"),
    [(30, "time column"), ("visit", "visit_id"), ("month", "whole number"), (-1, "whole number")],
)
def test_a_window_that_the_events_cannot_have_is_explained(window, cause):
    with pytest.raises(InputError, match=cause):
        count_events(events_of([("p", "d", "a")]), window=window)


def test_counts_open_as_they_were_saved(tmp_path):
    counts = count_events(events_from_table(random_frame(5, codes=60)), min_patients=3)
    counts.save(tmp_path / "counts")
    assert len(counts.excluded)
    assert_same_counts(Counts.load(tmp_path / "counts"), counts)
