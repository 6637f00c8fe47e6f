import numpy as np
import pytest
from sklearn.cluster import KMeans

from clustervet.checks.stability import bootstrap_jaccard, prediction_strength

X = np.random.default_rng(0).normal(size=(300, 2)) + np.repeat([[0, 0], [20, 0]], 150, axis=0)


def k_means(k):
    return lambda rows: KMeans(k, random_state=0).fit(rows).predict


def test_a_real_cluster_returns_and_an_arbitrary_cut_does_not():
    labels = np.where(X[:, 0] > 10, 2, X[:, 1] > 0)
    found = bootstrap_jaccard(k_means(2), X, labels, n_resamples=5)
    assert found == pytest.approx([np.mean(labels[:150] == 0), np.mean(labels[:150] == 1), 1])


def test_noise_matches_nothing():
    def all_noise(rows):
        return lambda new: np.full(len(new), -1)

    assert bootstrap_jaccard(all_noise, X, np.repeat([-1, 0], 150)).tolist() == [0]
    assert prediction_strength(all_noise, X) == 0


def test_prediction_strength_falls_past_the_true_number():
    assert prediction_strength(k_means(2), X) == 1
    assert prediction_strength(k_means(5), X) < 0.7
    assert prediction_strength(k_means(5), X[::-1]) == prediction_strength(k_means(5), X)
