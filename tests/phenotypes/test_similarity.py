import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from phenoloom.data.embedding import Embedding
from phenoloom.phenotypes import similarity
from phenoloom.phenotypes.paper import matched_clusters
from phenoloom.phenotypes.similarity import similarity_graph, spectral_start
from phenoloom.phenotypes.tensor import GroupedTensor


def features_of(size):
    return pd.DataFrame({"modality": "drug", "code": [f"{j:03}" for j in range(size)], "name": ""})


def graph_of(vectors, size=None):
    embedding = Embedding(features_of(len(vectors)), vectors.astype(np.float32))
    return similarity_graph(embedding, features_of(size or len(vectors)), threads=1)


def clustered(clusters=4, size=12):
    noise = np.random.default_rng(0).normal(0, 0.1, (clusters * size, clusters))
    return graph_of(np.eye(clusters).repeat(size, axis=0) + noise)


@pytest.mark.parametrize("size", [1, 2, 5, 32, 50])
def test_the_graph_follows_the_papers_recipe(monkeypatch, size):
    monkeypatch.setattr(similarity, "_COSINES_A_BLOCK", 300)
    vectors = np.random.default_rng(size).normal(size=(size, 4))
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    edges = np.zeros((size, size))
    for j, cosines in enumerate(units @ units.T):
        for k in np.argsort(-cosines)[: int(np.log2(size)) + 2]:
            edges[j, k] = edges[k, j] = max(cosines[k], 0)
    degree = edges.sum(axis=1)
    expected = edges / np.sqrt(np.outer(degree, degree))
    np.testing.assert_allclose(graph_of(vectors).toarray(), expected, atol=1e-6)


def test_a_code_without_a_vector_has_only_its_loop_and_starts_in_no_cluster():
    graph = graph_of(np.random.default_rng(0).random((6, 3)), size=8)
    np.testing.assert_array_equal(graph.toarray()[6:], np.eye(8)[6:])
    assert (spectral_start(graph, 2) > 0).sum(axis=1).tolist() == [1] * 6 + [0, 0]


def test_spectral_clusters_are_the_planted_ones():
    found = {tuple(np.flatnonzero(column)) for column in spectral_start(clustered(), 4).T}
    assert found == {tuple(range(first, first + 12)) for first in range(0, 48, 12)}


def test_a_rank_above_the_vocabulary_repeats_clusters():
    start = spectral_start(graph_of(np.ones((1, 2)), size=3), 5)
    np.testing.assert_allclose(np.linalg.norm(start, axis=0), np.ones(5))


def test_clusters_that_occur_together_start_in_one_component():
    blocks, partner = np.eye(4).repeat(12, axis=1), [2, 0, 3, 1]
    modes = [sparse.csr_array(blocks), sparse.csr_array(blocks[partner])]
    tensor = GroupedTensor.from_modes(np.arange(5), modes)
    first, second = matched_clusters(tensor, [clustered()] * 2, 4, seed=0, threads=1)
    assert [partner[j // 12] for j in first.argmax(axis=0)] == list(second.argmax(axis=0) // 12)
