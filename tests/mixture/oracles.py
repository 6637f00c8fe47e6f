"""Tables for the mixture tests, and EM in plain NumPy, row by row, to check the kernels against."""

import numpy as np
from scipy.special import gammaln, softmax
from sklearn import datasets

LABELS = np.repeat([0, 1, 2], 100)
BLOBS = np.random.default_rng(0).normal(size=(300, 2)) + np.array([[0, 0], [8, 0], [0, 8]])[LABELS]
RATINGS = np.clip(np.rint(np.random.default_rng(3).normal(3, 1, (500, 3))), 1, 5)


def tilted_groups(n_rows, d, k, seed, separation=2.5, missing=0.0):
    """Overlapping groups, each with a covariance of its own, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % k
    roots = np.eye(d) + rng.normal(size=(k, d, d)) * 0.5 / np.sqrt(d)
    X = np.einsum("nij,nj->ni", roots[labels], rng.normal(size=(n_rows, d)))
    X += separation * rng.normal(size=(k, d))[labels]
    X[rng.random(X.shape) < missing] = np.nan
    return X, labels


def reference_tables():
    return {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "overlapping": tilted_groups(600, 3, 4, seed=1, separation=1.5),
        "wider": tilted_groups(500, 7, 3, seed=2, separation=1.0),
        "one column": tilted_groups(400, 1, 2, seed=3),
    }


def expect_row(row, mean, covariance, dof, rounding):
    """One component's log-density, discount, completed row and unseen scatter, for one row."""
    seen = ~np.isnan(row)
    n_seen = seen.sum()
    own = covariance[np.ix_(seen, seen)]
    precision = np.linalg.inv(own)
    deviation = (row - mean)[seen]
    distance = deviation @ precision @ deviation + precision.diagonal() @ rounding[seen]
    log_density = -0.5 * np.linalg.slogdet(own)[1]
    if np.isinf(dof):
        t_weight = 1.0
        log_density -= 0.5 * (n_seen * np.log(2 * np.pi) + distance)
    else:
        t_weight = (dof + n_seen) / (dof + distance)
        log_density += gammaln((dof + n_seen) / 2) - gammaln(dof / 2)
        log_density -= 0.5 * (
            n_seen * np.log(dof * np.pi) + (dof + n_seen) * np.log1p(distance / dof)
        )
    slopes = covariance[:, seen] @ precision
    unseen = (
        covariance - slopes @ covariance[seen] + t_weight * (slopes * rounding[seen]) @ slopes.T
    )
    return log_density, t_weight, mean + slopes @ deviation, unseen


def em_step(X, mixture, weights=None):
    """Log-densities, responsibilities and imputations, then the next weights, means, scatters."""
    weights = np.ones(len(X)) if weights is None else weights
    rounding = np.zeros(X.shape[1]) + mixture.rounding_variance
    parts = [
        [expect_row(row, mean, covariance, mixture.dof, rounding) for row in X]
        for mean, covariance in zip(mixture.means, mixture.covariances, strict=True)
    ]
    logs, t_weights, filled, unseen = (
        np.array([[row[i] for row in part] for part in parts]) for i in range(4)
    )
    logs += np.log(mixture.weights)[:, None]
    posteriors = softmax(logs, axis=0)
    counts, weighted = posteriors * weights, posteriors * weights * t_weights
    means = np.einsum("kn,knd->kd", weighted, filled) / weighted.sum(1)[:, None]
    deviations = filled - means[:, None]
    scatters = np.einsum("kn,kni,knj->kij", weighted, deviations, deviations)
    scatters += np.einsum("kn,knij->kij", counts, unseen)
    return {
        "log_density": np.logaddexp.reduce(logs),
        "responsibilities": posteriors.T,
        "imputed": np.einsum("kn,knd->nd", posteriors, filled),
        "weights": counts.sum(1) / weights.sum(),
        "means": means,
        "scatters": scatters / weighted.sum(1)[:, None, None],
        "pooled": scatters.sum(0) / weighted.sum(),
    }
