"""How well one Gaussian for each group describes the rows, and rows that it has not seen."""

import numpy as np
from scipy.special import gammaln

from clustervet.graph.dips import Moments
from clustervet.graph.partitions import Partitions

Columns = dict[str, np.ndarray]


def compressed(gain: np.ndarray | float) -> np.ndarray:
    """A gain in log-likelihood per row, on a scale that shows small ones and bounds large ones."""
    return np.arcsinh(np.nan_to_num(gain, posinf=50, neginf=-50) / 0.05)


def gaussian_evidence(moments: Moments) -> Columns:
    """Gains over one Gaussian and shortfalls from the best partition, per row.

    Held-out figures leave each row out of its own group, in closed form.
    """
    partitions, sizes, (n, d) = moments.partitions, moments.sizes, moments.Z.shape
    k, owner = partitions.k, partitions.owner
    whole = np.atleast_2d(np.cov(moments.Z.T)) + 1e-9 * np.eye(d)
    whole_size = np.linalg.slogdet(whole)[1]
    entropy = -partitions.mean(np.log(np.maximum(sizes, 1) / n))
    pooled_size, own_size = (np.linalg.slogdet(c)[1] for c in (moments.pooled, moments.covariances))
    penalty = (k - 1) * np.log(n) / (2 * n)
    round_size = d * np.log(np.trace(moments.pooled, 0, 1, 2) / np.trace(whole))
    gains = {
        "icl_round": -round_size / 2 - entropy - penalty * (d + 1),
        "icl_tied": (whole_size - pooled_size) / 2 - entropy - penalty * (d + 1),
        "elbo": _log_marginal(moments, whole) - entropy - penalty,
    }
    columns = {}
    single = -(whole_size + d * (n + 1) / max(n - d - 2, 1)) / 2
    tied = np.linalg.inv(moments.pooled)[owner], pooled_size[owner], np.full(len(owner), n)
    full = np.linalg.inv(moments.covariances), own_size, sizes + d
    for name, model in {"tied": tied, "full": full}.items():
        density, own, is_right = _leave_one_out(moments, *model)
        gains[f"held_out_{name}"] = density - single
        columns[f"held_out_{name}_entropy"] = np.log(1e-3 - own.clip(-5, 0).mean(axis=1))
        recall = np.bincount(partitions.groups.ravel(), is_right.ravel(), len(owner))
        columns[f"held_out_{name}_error"] = np.log(1.005 - is_right.mean(axis=1))
        columns[f"held_out_{name}_recall"] = partitions.least((recall + 0.5) / (sizes + 1))
    for name, gain in gains.items():
        columns[name] = compressed(gain)
        columns[f"{name}_behind"] = compressed(gain.max() - gain)
        columns[f"{name}_per_bit"] = np.arcsinh(gain / (entropy + 0.05))
    return columns


def _log_marginal(moments: Moments, whole: np.ndarray) -> np.ndarray:
    """The ELBO of hard labels under a Normal-Wishart prior, less that of one group, per row."""
    n, d = moments.Z.shape
    prior, dof, halves = (np.diag(whole.diagonal()) + whole) / 8, d + 2, np.arange(d) / 2

    def marginal(sizes: np.ndarray, scatters: np.ndarray) -> np.ndarray:
        gammas = gammaln((dof + sizes[:, None]) / 2 - halves) - gammaln(dof / 2 - halves)
        volumes = (
            dof * np.linalg.slogdet(prior)[1]
            - (dof + sizes) * np.linalg.slogdet(prior + scatters)[1]
        )
        return gammas.sum(axis=1) + (volumes - d * np.log1p(sizes / 0.1)) / 2

    split = moments.partitions.total(marginal(moments.sizes, moments.scatters))
    return (split - marginal(np.array([n]), n * whole[None])) / n


def _leave_one_out(
    moments: Moments, precisions: np.ndarray, log_sizes: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean log-density (P,); each row's log-probability of its group, and whether it wins.

    Each group's covariance (G,) rests on `rows` rows.
    """
    partitions, sizes, (n, d) = moments.partitions, np.maximum(moments.sizes, 2), moments.Z.shape
    first, second = moments.upper
    pulled = np.einsum("gij,gj->gi", precisions, moments.means)
    quadratic = precisions[:, first, second] * np.where(first == second, 1, 2)
    planes = np.column_stack([quadratic, -2 * pulled, np.einsum("gi,gi->g", pulled, moments.means)])
    squares = (planes @ moments.terms.T).astype(np.float32)
    own = partitions.groups, np.arange(n)
    stretch = (sizes / (sizes - 1))[own[0]]
    kept = np.maximum(1 - stretch * squares[own] / rows[own[0]], 0.02)
    held_out = -(stretch**2 * squares[own] / kept + np.log(kept)) / 2
    log_joint = np.multiply(squares, -0.5, out=squares)
    log_joint[own] = held_out
    log_joint += (np.log(sizes / n) - log_sizes / 2).astype(np.float32)[:, None]
    density, is_right = _log_sum(partitions, log_joint)
    floor = np.median(density, axis=1, keepdims=True) - d - 10  # lest a few outliers decide
    own_joint = held_out + (np.log(sizes / n) - log_sizes / 2)[own[0]]
    return np.maximum(density, floor).mean(axis=1), own_joint - density, is_right


def _log_sum(partitions: Partitions, log_joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(P, n) the log of each row's total, and whether its own group leads. Spoils `log_joint`."""
    own = log_joint[partitions.groups, np.arange(log_joint.shape[1])]
    largest, totals = np.empty((2, *own.shape), np.float32)
    for place, block in enumerate(np.split(log_joint, partitions.firsts[1:-1])):
        block -= block.max(axis=0, out=largest[place])
        np.exp(np.maximum(block, -30, out=block), out=block).sum(axis=0, out=totals[place])
    return largest + np.log(totals), own >= largest
