"""The sizes of the groups, and the classic indices, with each row left out of its own group."""

import numpy as np

from clustervet.decision.evidence.likelihood import Columns
from clustervet.graph.partitions import Partitions

_SCORED_ROWS = 500


def size_evidence(partitions: Partitions) -> Columns:
    sizes, n = partitions.sizes, partitions.labels.shape[1]
    entropy = -partitions.mean(np.log(sizes / n))
    return {
        "log_k": np.log(partitions.k),
        "is_two": partitions.k == 2,
        "entropy": entropy,
        "evenness": entropy / np.log(partitions.k),
        "largest_share": partitions.most(sizes) / n,
        "smallest_share": np.log(partitions.least(sizes) / n),
        "smallest": np.log(np.minimum(partitions.least(sizes), 100)),
    }


def centroid_scores(Z: np.ndarray, partitions: Partitions) -> tuple[np.ndarray, ...]:
    """The silhouette to the means (P, rows), Davies-Bouldin (P,), and the variance explained."""
    sizes, siblings = np.maximum(partitions.sizes, 2), partitions.siblings
    means = partitions.sums(Z) / np.maximum(partitions.sizes, 1)[:, None]
    norms, scored = (means**2).sum(axis=1), Z[:_SCORED_ROWS]
    squares = np.maximum(norms[:, None] - 2 * means @ scored.T + (scored**2).sum(axis=1), 1e-12)
    own = partitions.groups[:, :_SCORED_ROWS], np.arange(len(scored))
    inner = np.sqrt(squares[own]) * (sizes / (sizes - 1))[own[0]]
    squares[own] = np.inf
    outer = np.sqrt([block.min(axis=0) for block in np.split(squares, partitions.firsts[1:-1])])
    within = np.maximum(partitions.sums((Z**2).sum(axis=1)) - partitions.sizes * norms, 0)
    spreads = np.sqrt(within * sizes) / (sizes - 1)
    apart = norms[:, None] + norms[siblings] - 2 * np.einsum("gi,gki->gk", means, means[siblings])
    apart[siblings == np.arange(len(sizes))[:, None]] = np.inf
    worst = ((spreads[:, None] + spreads[siblings]) / np.sqrt(np.maximum(apart, 1e-12))).max(axis=1)
    explained = 1 - partitions.total(within) / (len(Z) * Z.var(axis=0).sum())
    return (
        (outer - inner) / np.maximum(outer, inner),
        partitions.total(worst) / partitions.k,
        explained,
    )


def index_evidence(Z: np.ndarray, partitions: Partitions) -> Columns:
    widths, davies_bouldin, explained = centroid_scores(Z, partitions)
    silhouette, k = widths.mean(axis=1), partitions.k
    ratio = np.log((explained + 1e-3) / (1.001 - explained) / (k - 1))
    davies_bouldin = np.log(np.clip(davies_bouldin, 0.05, 20))
    entropy = -partitions.mean(np.log(np.maximum(partitions.sizes, 1) / len(Z)))
    gap = np.log(_gaussian_distortion(Z, entropy) / (1.001 - explained))
    return {
        "gap": np.arcsinh(5 * gap),
        "gap_behind": np.arcsinh(5 * (gap.max() - gap)),
        "silhouette": silhouette,
        "silhouette_behind": silhouette.max() - silhouette,
        "misplaced": np.sqrt(np.mean(widths < 0, axis=1)),
        "davies_bouldin": davies_bouldin,
        "davies_bouldin_behind": davies_bouldin - davies_bouldin.min(),
        "explained": explained,
        "calinski_harabasz_behind": np.sqrt(ratio.max() - ratio),
    }


def _gaussian_distortion(Z: np.ndarray, entropy: np.ndarray) -> np.ndarray:
    """The least share of variance that cuts of this entropy can leave in one Gaussian like `Z`.

    It stands in for the simulated tables of the gap statistic (Tibshirani and others 2001).
    """
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(Z.T))).clip(min=1e-12)
    left = np.minimum(variances, variances[-1] * np.geomspace(1, 1e-5, 80)[:, None])
    return (
        np.interp(entropy, np.log(variances / left).sum(axis=1) / 2, left.sum(axis=1))
        / variances.sum()
    )
