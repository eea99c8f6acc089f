import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.data.assembly import events_from_table
from phenoloom.data.provenance import Provenance, RollupCoverage
from phenoloom.embeddings.methods import METHODS
from phenoloom.federation.completion import Block, complete
from tests.builders import events_of, random_frame
from tests.federation.sites import cluster_contrast, clustered_frame

SUMMARY_METHODS = [name for name, method in METHODS.items() if not method.on_patients]


@pytest.fixture(scope="module")
def frames():
    return [clustered_frame(seed) for seed in range(3)]


def exact(frame, **options):
    return ph.share(events_from_table(frame), kind="counts", min_cell=1, **options)


def assert_same_tables(found, expected):
    pd.testing.assert_frame_equal(found.features, expected.features)
    pd.testing.assert_frame_equal(found.pairs, expected.pairs)
    assert (found.n_patients, found.window) == (expected.n_patients, expected.window)


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([3, "visit", "patient"]))
def test_exact_counts_merge_into_one_pooled_run(seed, window):
    frame = random_frame(seed, codes=40, rows=150)
    sites = [site for _, site in frame.groupby(frame["patient_id"].str[1:].astype(int) % 3)]
    merged = ph.merge([exact(site, window=window) for site in sites])
    assert_same_tables(merged, ph.count(events_from_table(frame), window=window, min_patients=1))


def test_next_years_share_adds_to_a_saved_merge_for_every_method(frames, tmp_path):
    for number, frame in enumerate(frames):
        exact(frame, out=tmp_path / f"site{number}")
    ph.merge(tmp_path / "site0", tmp_path / "site1", out=tmp_path / "all")
    ph.merge(tmp_path / "all", tmp_path / "site2", out=tmp_path / "all")
    merged, pooled = ph.load(tmp_path / "all"), ph.count(pd.concat(frames), min_patients=1)
    assert_same_tables(merged, pooled)
    assert ph.merged_sites(merged)["site"].tolist() == ["site0", "site1", "site2"]
    for method in SUMMARY_METHODS:
        found, expected = (ph.embed(c, method=method, dim=4) for c in (merged, pooled))
        np.testing.assert_array_equal(found.vectors, expected.vectors)
    with pytest.raises(ph.InputError, match="given twice"):
        ph.merge(tmp_path / "all", tmp_path / "site1")
    with pytest.raises(ph.InputError, match="filter afterwards"):
        ph.merge(merged.frequent(5), exact(clustered_frame(9)))


def test_a_code_rare_at_every_site_survives_the_filter_after_merging():
    sites = [events_of([(f"{s}{i}", "drug", c) for i in range(4) for c in "ab"]) for s in "xyz"]
    merged = ph.merge([exact(site.to_pandas()) for site in sites])
    assert merged.frequent(12).features["patients"].tolist() == [12, 12]


def test_withheld_unknown_and_zero_stay_distinct(tmp_path):
    def site(name, **sizes):
        rows = [(f"{p}{i}", "drug", c) for p, n in sizes.items() for i in range(n) for c in p]
        ph.share(events_of(rows), kind="counts", site=name, out=tmp_path / name)
        return tmp_path / name

    folders = site("north", ab=20, cd=20, ac=3, bc=2), site("south", ab=15, ac=12, ae=30)
    ph.merge(folders, out=tmp_path / "merged")
    merged = ph.load(tmp_path / "merged")
    cells = {"abcde"[c.a] + "abcde"[c.b]: (c.count, c.withheld) for c in merged.pairs.itertuples()}
    assert cells == {"ab": (35, 0), "ac": (13, 1), "ae": (30, 0), "bc": (1, 1), "cd": (20, 0)}
    assert merged.features["sites"].tolist() == ["north, south"] * 3 + ["north", "south"]


def test_suppressed_counts_embed_and_mix_with_exact_ones(frames):
    shares = [ph.share(frame, kind="counts") for frame in frames[:2]]
    merged = ph.merge(shares)
    assert merged.values["withheld"].mean() > 1
    assert cluster_contrast(ph.embed(merged, dim=5)) > 0.5
    again, at_once = ph.merge(merged, exact(frames[2])), ph.merge(*shares, exact(frames[2]))
    pd.testing.assert_frame_equal(again.pairs, at_once.pairs)
    for method in SUMMARY_METHODS:
        assert np.isfinite(ph.embed(again, method=method, dim=4).vectors).all()


@given(st.integers(0, 999))
def test_with_one_vocabulary_the_merge_factors_the_mean_gram_matrix(seed):
    rng = np.random.default_rng(seed)
    sites, weights = rng.normal(size=(3, 20, 4)), rng.dirichlet(np.ones(3))
    blocks = [Block("", np.arange(20), v, w) for v, w in zip(sites, weights, strict=True)]
    values, axes = np.linalg.eigh(np.einsum("s,sik,sjk->ij", weights, sites, sites))
    vectors = complete(blocks, 20, 5)
    best = (axes[:, -5:] * values[-5:]) @ axes[:, -5:].T
    np.testing.assert_allclose(vectors @ vectors.T, best, atol=1e-8)


@given(st.integers(0, 999))
def test_blocks_that_no_site_saw_are_recovered_along_a_chain(seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(70, 4))
    spans = [np.arange(start, start + 20) for start in rng.permutation(6) * 10]
    turned = [truth[rows] @ np.linalg.qr(rng.normal(size=(4, 4)))[0] for rows in spans]
    vectors = complete([Block("", r, v, 1 / 6) for r, v in zip(spans, turned, strict=True)], 70, 4)
    np.testing.assert_allclose(vectors @ vectors.T, truth @ truth.T, atol=1e-8)


def test_the_merge_says_what_each_site_brought(cli, frames, tmp_path):
    folders = [tmp_path / name for name in ("north", "south", "east")]
    for number, (folder, frame) in enumerate(zip(folders, frames, strict=True)):
        own = frame["code"].str.endswith(("-0", "-1", "-2"))
        ph.share(frame[~own | frame["code"].str.endswith(f"-{number}")], dim=5 + number, out=folder)
    finished = cli("merge", *folders, "--out", tmp_path / "merged")
    merged = ph.load(tmp_path / "merged")
    assert finished.code == 0 and "south" in finished.out
    sites = merged.features.set_index("code")["sites"]
    assert (sites["3-0"], sites["3-1"], sites["3-5"]) == ("north", "south", "east, north, south")
    table = ph.merged_sites(merged)
    assert table["features"].tolist() == [60] * 3 and table["only_here"].tolist() == [6] * 3
    assert merged.dim == 7 and merged.similarity("3-0", "3-1") > 0.6
    np.testing.assert_array_equal(ph.merge(folders[::-1], threads=1).vectors, merged.vectors)
    again = ph.merge(tmp_path / "merged", ph.share(clustered_frame(7), site="west"))
    assert again.features.set_index("code")["sites"]["3-0"] == "north, west"


def test_small_and_noisy_sites_weigh_little(frames):
    sites = {
        "large": clustered_frame(3, patients=3000),
        "small": frames[0],
        "noisy": clustered_frame(4, patients=3000, stray=0.9),
    }
    merged = ph.merge([ph.share(frame, site=name, dim=5) for name, frame in sites.items()])
    weight = ph.merged_sites(merged).set_index("site")["weight"]
    assert weight["large"] > 4 * max(weight["small"], weight["noisy"])


def test_sites_that_overlap_too_little_are_refused(frames):
    other = frames[1].assign(code=frames[1]["code"].str.replace(r"-([1-9])", r"/\1", regex=True))
    with pytest.raises(ph.InputError, match=r"overlaps too little.*share 6 features"):
        ph.merge(ph.share(frames[0], dim=6), ph.share(other, dim=6))


def test_each_mismatch_is_refused_by_name(cli, frames, tmp_path):
    rolled = Provenance(coverage=(RollupCoverage("diagnosis", "ccs", 1, 1, 1, 1),))
    ph.share(frames[0], site="north", out=tmp_path / "first")
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    others = {
        "kinds differ": ph.share(frames[1], kind="counts"),
        "windows differ": ph.share(frames[1].assign(visit_id="v"), window="visit"),
        "roll-ups differ": ph.share(events_from_table(frames[1], provenance=rolled), rollup="none"),
        "given twice": ph.share(frames[0], site="other", dim=3, min_cell=20, seed=5),
        "both hold the site 'north'": ph.share(frames[1], site="north"),
        "unsuppressed output of `count`": ph.count(frames[1]),
        "output of `embed`": ph.embed(frames[1], dim=4),
    }
    folders = {"hold the same records": tmp_path / "copy"}
    for number, (message, other) in enumerate(others.items()):
        other.save(folders.setdefault(message, tmp_path / f"other{number}"))
    for message, folder in folders.items():
        finished = cli("merge", tmp_path / "first", folder, "--out", tmp_path / "merged")
        assert finished.code == 1 and message in finished.err and str(folder) in finished.err
    assert not (tmp_path / "merged").exists()


def test_the_same_records_under_new_ids_are_noticed():
    frame = clustered_frame(0, patients=4000)
    with pytest.raises(ph.InputError, match="given twice"):
        ph.merge(exact(frame), exact(frame.assign(patient_id="new" + frame["patient_id"])))


def test_folders_of_one_name_are_told_apart(frames, tmp_path):
    folders = [tmp_path / site / "share" for site in "ab"]
    for folder, frame in zip(folders, frames, strict=False):
        ph.share(frame, out=folder)
    assert ph.merged_sites(ph.merge(folders))["site"].is_unique
