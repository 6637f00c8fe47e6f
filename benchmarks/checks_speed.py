"""Time `validate` beside the loop that it replaces: python benchmarks/checks_speed.py"""

import numpy as np
import sklearn.mixture
from metrics import best_time, blobs
from sklearn.base import clone
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import davies_bouldin_score, pairwise_distances_argmin_min, silhouette_score
from sklearn.model_selection import KFold, ParameterGrid

import clustervet as cv


def peer_loop(estimator, X, grid):
    """The held-out scores alone, with no training curve and no errors."""
    scores = []
    for setting in ParameterGrid(grid):
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            model, rows = clone(estimator).set_params(**setting).fit(X[train]), X[test]
            if hasattr(model, "score_samples"):
                scores.append(model.score(rows))
                continue
            if isinstance(model, DBSCAN):
                nearest, distances = pairwise_distances_argmin_min(rows, model.components_)
                labels = model.labels_[model.core_sample_indices_][nearest]
                labels[distances > model.eps] = -1
            else:
                labels = model.predict(rows)
            if len(np.unique(labels)) > 1:
                scores.append((silhouette_score(rows, labels), davies_bouldin_score(rows, labels)))
    return scores


def main():
    k_means, components = KMeans(random_state=0), {"n_components": range(1, 9)}
    jobs = [
        ("K-Means over K", k_means, k_means, {"n_clusters": range(2, 9)}),
        ("DBSCAN over eps", DBSCAN(), DBSCAN(), {"eps": [0.8, 1.0, 1.3, 1.6, 2.0]}),
        ("Mixture over K", cv.GaussianMixture(), sklearn.mixture.GaussianMixture(), components),
    ]
    print(
        "| Job | Rows | Columns | Ours (s) | scikit-learn (s) | Ratio |\n|---|---|---|---|---|---|"
    )
    for name, ours, theirs, grid in jobs:
        cv.validate(ours, blobs(500, 4)[0], grid)  # compile
        for n in (500, 20_000):
            X = blobs(n, 4)[0]
            seconds = best_time(cv.validate, (ours, X, grid))[1]
            peer = best_time(peer_loop, (theirs, X, grid))[1]
            print(f"| {name} | {n:,} | 4 | {seconds:.3f} | {peer:.3f} | {peer / seconds:.1f}× |")
    for n, d in [(500, 2), (20_000, 8), (1_000_000, 8), (5_000, 384)]:
        model = cv.GaussianMixture(8, covariance_type="full" if d < 100 else "diag")
        seconds = best_time(cv.predictive_check, (model, blobs(n, d)[0]))[1]
        print(f"| Predictive check | {n:,} | {d} | {seconds:.3f} | – | – |")


if __name__ == "__main__":
    main()
