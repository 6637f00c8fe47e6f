"""Time the indices beside scikit-learn and hdbscan: python benchmarks/metrics.py"""

import time
from functools import partial

import numpy as np
import sklearn.metrics as peer
from hdbscan.validity import validity_index

from clustervet import metrics


def blobs(n, d, k=8):
    rng = np.random.default_rng(0)
    labels = rng.integers(k, size=n)
    return rng.normal(size=(n, d)) + 4 * rng.normal(size=(k, d))[labels], labels


def best_time(function, data, budget=1.5):
    """The value, and the least time of as many runs as fit in `budget` seconds."""
    times = []
    while sum(times) < budget and len(times) < 20:
        start = time.perf_counter()
        value = function(*data)
        times.append(time.perf_counter() - start)
    return value, min(times)


def main():
    silhouettes = metrics.silhouette_score, peer.silhouette_score

    def with_options(**options):
        return [partial(function, **options) for function in silhouettes]

    davies_bouldin = metrics.davies_bouldin_score, peer.davies_bouldin_score
    calinski_harabasz = metrics.calinski_harabasz_score, peer.calinski_harabasz_score
    jobs = [
        *[("silhouette", 20_000, d, *silhouettes) for d in (2, 10, 50, 384)],
        ("silhouette", 500, 2, *silhouettes),
        ("silhouette, Manhattan", 10_000, 10, *with_options(metric="manhattan")),
        ("silhouette, cosine", 10_000, 50, *with_options(metric="cosine")),
        ("silhouette, sample", 1_000_000, 8, *with_options(sample_size=5000, random_state=0)),
        *[("Davies-Bouldin", n, 8, *davies_bouldin) for n in (500, 1_000_000)],
        *[("Calinski-Harabasz", n, 8, *calinski_harabasz) for n in (500, 1_000_000)],
        *[("DBCV", 5_000, d, metrics.dbcv_score, validity_index) for d in (2, 10, 50)],
        ("DBCV", 100_000, 2, metrics.dbcv_score, None),
    ]
    print("| Index | Rows | Columns | Ours (ms) | Peer (ms) | Ratio | Our value | Peer's value |")
    print("|---|---|---|---|---|---|---|---|")
    for name, n, d, ours, theirs in jobs:
        ours(*blobs(200, d))  # compile
        data = blobs(n, d)
        value, seconds = best_time(ours, data)
        expected, peer_seconds = best_time(theirs, data) if theirs else (np.nan, np.nan)
        print(
            f"| {name} | {n:,} | {d} | {1e3 * seconds:.1f} | {1e3 * peer_seconds:.1f} "
            f"| {peer_seconds / seconds:.1f}× | {value:.6g} | {expected:.6g} |".replace(
                "nan×", "nan"
            ).replace("nan", "–")
        )


if __name__ == "__main__":
    main()
