"""Pieces of evidence against brute force, and the shipped scores against the evidence."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.datasets import make_blobs
from sklearn.metrics import mutual_info_score

import clustervet as cv
from clustervet.decision.analysis import analyse
from clustervet.decision.evidence.columns import information
from clustervet.decision.evidence.indices import centroid_scores
from clustervet.decision.evidence.likelihood import gaussian_evidence
from clustervet.decision.scores import fitted_scorer
from clustervet.graph.dips import Moments
from clustervet.graph.partitions import Partitions

R = np.random.default_rng
X, y = make_blobs(120, 3, centers=3, cluster_std=3, random_state=1)
X = (X - X.mean(axis=0)) / X.std(axis=0)


def test_held_out_likelihood_is_that_of_leaving_each_row_out():
    def left_out(row, labels):
        rest, groups = np.delete(X, row, axis=0), np.delete(labels, row)
        means = np.array([rest[groups == group].mean(axis=0) for group in np.unique(labels)])
        spread = np.cov((rest - means[groups]).T, ddof=len(means))
        joint = [stats.multivariate_normal(mean, spread).logpdf(X[row]) for mean in means]
        return special.logsumexp(joint, b=1 / len(means))

    expected = np.mean([left_out(row, y) - left_out(row, 0 * y) for row in range(len(X))])
    found = gaussian_evidence(Moments(X, Partitions.of([y])))["held_out_tied"][0]
    assert 0.05 * np.sinh(found) == pytest.approx(expected, abs=0.02)


def test_the_elbo_prefers_the_truth_to_joins_and_splits():
    Z = R(0).normal(size=(120, 3)) + 5 * np.eye(3)[y]
    partitions = Partitions.of([y, np.minimum(y, 1), np.where((y == 0) & (Z[:, 1] > 0), 3, y)])
    assert gaussian_evidence(Moments(Z / Z.std(axis=0), partitions))["elbo"].argmax() == 0


def test_the_silhouette_leaves_each_row_out_of_its_own_mean():
    def width(row):
        means = [X[(y == g) & (np.arange(len(X)) != row)].mean(axis=0) for g in range(3)]
        distances = np.linalg.norm(means - X[row], axis=1)
        own, other = distances[y[row]], np.delete(distances, y[row]).min()
        return (other - own) / max(own, other)

    assert centroid_scores(X, Partitions.of([y]))[0][0] == pytest.approx(
        list(map(width, range(120)))
    )


def test_what_groups_tell_of_a_category_is_their_mutual_information_less_chance():
    codes = np.where(R(0).random(120) < 0.6, y, R(1).integers(4, size=120))
    told = information(codes[:, None] * 1.0, np.array([4]), Partitions.of([y]))
    assert told[0, 0] == pytest.approx(mutual_info_score(y, codes) - 2 * 3 / 2 / 120, abs=1e-5)


@pytest.mark.parametrize("data", [X, X[:, :1], pd.DataFrame(X).assign(c=np.array(list("abc"))[y])])
def test_the_shipped_scores_were_fitted_to_this_evidence(data):
    evidence = analyse(cv.open_table(data)).evidence
    assert sorted(fitted_scorer().names) == sorted(evidence.names)
    assert np.isfinite(evidence.values).all()
