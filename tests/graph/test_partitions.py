"""Stacked partitions, graphs and trees, against scikit-learn, SciPy and brute force."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

from clustervet.graph.cluster_trees import density_tree, similarity_tree, single_linkage_tree
from clustervet.graph.communities import Communities
from clustervet.graph.dips import Moments
from clustervet.graph.k_means import equal_slices, lloyd, ward_tree
from clustervet.graph.neighbours import RANKS, NeighbourGraph
from clustervet.graph.partitions import Partitions, renumbered

R = np.random.default_rng
Z = R(0).normal(size=(150, 3))
LABELS = [renumbered(R(k).integers(k, size=150)) for k in (2, 3, 7)] + [(Z[:, 0] > 0) * 1]


def test_rand_indices_are_scikit_learns():
    expected = [[adjusted_rand_score(a, b) for a in LABELS] for b in LABELS]
    assert Partitions.of(LABELS).matches().rand == pytest.approx(np.array(expected))


def test_each_group_finds_the_one_that_holds_most_of_it():
    coarse, fine = np.repeat([0, 1], [60, 40]), np.repeat([0, 1, 2], [30, 40, 30])
    matches = Partitions.of([coarse, fine]).matches()
    assert matches.homes[0, 2:].tolist() == [0, 0, 1]
    assert matches.purity[0, 2:] == pytest.approx([1, 0.75, 1])
    assert matches.jaccard[0, 2:] == pytest.approx([0.5, 30 / 70, 0.75])


def test_moments_are_those_of_each_group():
    moments = Moments(Z, Partitions.of(LABELS))
    rows = Z[LABELS[2] == 4]
    assert moments.means[2 + 3 + 4] == pytest.approx(rows.mean(axis=0))
    assert moments.scatters[2 + 3 + 4] == pytest.approx(np.cov(rows.T) * (len(rows) - 1))


@pytest.mark.parametrize("apart", [0, 4, 8])
def test_a_dip_has_the_depth_of_the_density(apart):
    labels = np.arange(40_000) % 2
    X = R(0).normal(size=(40_000, 2)) + np.outer(labels, [apart, 0])
    cut = Partitions.of([(X[:, 0] > apart / 2) * 1])
    depth, z, _ = Moments(X, cut).dips(np.array([0]), np.array([1]))
    assert depth[0] == pytest.approx(min(2 * np.exp(-(apart**2) / 8), 1), abs=0.06)
    assert (z[0] > 5) == (apart > 0)


def test_links_are_counted_by_rank():
    links = NeighbourGraph.of(Z).contacts(Partitions.of(LABELS), 4).links
    nearest, labels = squareform(pdist(Z)).argsort(axis=1)[:, 1:], LABELS[1]
    expected = [(labels[nearest[labels == 2, :rank]] == 0).sum() for rank in RANKS]
    assert links[2 + 2, 0].tolist() == expected


@pytest.mark.parametrize("k", [2, 5, 11])
def test_trees_cut_as_scipys_do(k):
    distances, rows = squareform(pdist(Z)), np.arange(len(Z))
    trees = {
        "single": single_linkage_tree(rows, distances.copy()),
        "ward": ward_tree(Z, 20),
        "average": similarity_tree(rows, 20 - distances, np.ones(len(Z)), np.multiply),
    }
    for method, tree in trees.items():
        assert adjusted_rand_score(tree.labels(k), fcluster(linkage(Z, method), k, "maxclust")) == 1


def test_lloyd_reaches_the_optimum_of_k_means():
    X = make_blobs(4000, 4, centers=12, random_state=0)[0]
    theirs = KMeans(12, n_init=5, random_state=0).fit_predict(X)
    assert adjusted_rand_score(lloyd(X, ward_tree(X, 12).leaves), theirs) > 0.99


def test_slices_are_equal():
    assert np.bincount(equal_slices(Z, 5)).tolist() == [30] * 5


def test_density_and_communities_part_two_rings():
    X, ring = make_circles(800, noise=0.06, factor=0.5, random_state=0)
    graph = NeighbourGraph.of(X)
    shared = Communities.of(graph)
    for labels in (
        density_tree(graph, 10).labels(2),
        shared.cut(shared.tree("conductance"), 2, "conductance"),
    ):
        assert adjusted_rand_score(labels, ring) > 0.98
