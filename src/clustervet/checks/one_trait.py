"""The one-group model for items: a single normal latent trait explains all their association.

Nominal items follow Bock's nominal response model, and ordinal ones adjacent-category logits.
Counts are Poisson with a log link, and measurements are linear in the trait. The fit is EM over
Gauss-Hermite nodes (Bock and Aitkin, 1981), with parameter expansion (Liu, Rubin and Wu, 1998).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from clustervet.checks.trait_items import Items, item_blocks
from clustervet.rows.folds import content_keys

MOST_STEPS = 80
TOLERANCE = 0.02  # the gain in log-likelihood at which EM stops
_FURTHEST_NODE = 4.8
_MOST_NODES = 300  # before those beyond the furthest are dropped
_POWER_STEPS = 8


@dataclass(frozen=True, eq=False)
class OneTrait:
    """The fitted model. Without a trait, the columns are independent."""

    log_density: np.ndarray  # (n,) of each fitted row's observed cells
    n_parameters: int
    bic: float
    has_trait: bool
    blocks: list[Items]
    parameters: list[np.ndarray]  # of each block
    n_nodes: int

    def score(self, values: np.ndarray) -> np.ndarray:
        """The log-density of other rows (m, d)."""
        statistics, base = _statistics(self.blocks, values)
        return _e_step(self.blocks, self.parameters, statistics, self.n_nodes)[0] + base

    def simulate(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """A complete table (n, d) with one group."""
        trait = rng.standard_normal(n).clip(-_FURTHEST_NODE, _FURTHEST_NODE)
        values = np.empty((n, sum(len(block.columns) for block in self.blocks)))
        for block, parameters in zip(self.blocks, self.parameters, strict=True):
            values[:, block.columns] = block.draw(parameters, trait, rng)
        return values


def fit_one_trait(
    values: np.ndarray,
    types: Sequence[str],
    n_levels: Sequence[int],
    weights: np.ndarray | None = None,
) -> OneTrait:
    """Fit one trait to `values` (n, d), or independence if that has the better BIC.

    `types` are "nominal", "ordinal", "count" or "measurement". The first two hold the codes
    0 … `n_levels` − 1. NaN is missing at random, and `weights` (n,) are frequencies.
    """
    _, first, pattern = np.unique(content_keys(values), return_index=True, return_inverse=True)
    counts = np.bincount(pattern, weights).astype(np.float64)
    blocks = item_blocks(values, types, n_levels)
    statistics, base = _statistics(blocks, values[first])
    totals = _by_block(blocks, (counts @ statistics)[:, None])
    independent = [block.independent(own) for block, own in zip(blocks, totals, strict=True)]

    def model(parameters: list[np.ndarray], n_nodes: int) -> OneTrait:
        log_density = _e_step(blocks, parameters, statistics, n_nodes)[0] + base
        size = sum(block.n_parameters + (n_nodes > 1) * block.n_slopes for block in blocks)
        bic = float(size * np.log(counts.sum()) - 2 * counts @ log_density)
        return OneTrait(log_density[pattern], size, bic, n_nodes > 1, blocks, parameters, n_nodes)

    baseline = model(independent, 1)
    # More items locate a row more sharply, and so need closer nodes. So does one measurement.
    n_nodes = _MOST_NODES if "measurement" in types else min(25 + 4 * len(types), _MOST_NODES)
    trait = model(_run_em(blocks, independent, statistics, counts, n_nodes), n_nodes)
    return trait if trait.bic < baseline.bic else baseline


def _run_em(
    blocks: list[Items],
    parameters: list[np.ndarray],
    statistics: np.ndarray,
    counts: np.ndarray,
    n_nodes: int,
) -> list[np.ndarray]:
    nodes = _quadrature(n_nodes)[0]
    posterior = np.exp(-2 * np.square(nodes[:, None] - _first_axis(statistics, counts)))
    posterior /= posterior.sum(axis=0)
    best, highest = parameters, -np.inf
    for step in range(MOST_STEPS):
        posterior *= counts
        shares = posterior.sum(axis=1) / counts.sum()
        centred = nodes - shares @ nodes
        standardised = centred / np.sqrt(shares @ centred**2)  # the parameter expansion
        expected = _by_block(blocks, (posterior @ statistics).T)
        for _ in range(1 if step else 2):
            parameters = [
                block.m_step(own, sums, standardised)
                for block, own, sums in zip(blocks, parameters, expected, strict=True)
            ]
        log_density, posterior = _e_step(blocks, parameters, statistics, n_nodes)
        gain = counts @ log_density - highest
        if gain > 0:
            best, highest = parameters, counts @ log_density
        if not gain > TOLERANCE:
            break
    return best


def _e_step(
    blocks: list[Items], parameters: list[np.ndarray], statistics: np.ndarray, n_nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log-density, less its base measure, and the posterior (nodes, n)."""
    nodes, log_weights = _quadrature(n_nodes)
    natural = [block.natural(own, nodes) for block, own in zip(blocks, parameters, strict=True)]
    joint = np.concatenate(natural).T @ statistics.T
    joint += log_weights[:, None]
    peak = joint.max(axis=0)
    joint -= peak
    np.exp(joint.clip(-60, out=joint), out=joint)  # subnormal numbers would slow the products
    total = joint.sum(axis=0)
    joint /= total
    return peak + np.log(total), joint


def _first_axis(statistics: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The rows' standardised scores on about the first principal component of the statistics."""
    shares = counts / counts.sum()
    centred = statistics - shares @ statistics
    precisions = 1 / (np.einsum("i,ij,ij->j", shares, centred, centred) + 0.02)
    # A block of directions, since one alone can start almost square to the first axis.
    scores = centred @ np.random.default_rng(0).standard_normal((len(precisions), 3))
    for _ in range(_POWER_STEPS):
        loadings = np.linalg.qr(np.sqrt(precisions)[:, None] * ((scores.T * shares) @ centred).T).Q
        scores = centred @ (np.sqrt(precisions)[:, None] * loadings)
    variances, axes = np.linalg.eigh((scores.T * shares) @ scores)
    return (scores @ axes[:, -1] / np.sqrt(max(variances[-1], 1e-12))).clip(-3, 3)


def _statistics(blocks: list[Items], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sufficient statistics (n, s), and each row's log base measure."""
    parts = [block.statistics(values[:, block.columns]) for block in blocks]
    base = sum(block.log_base(values[:, block.columns]) for block in blocks)
    return np.hstack(parts), np.zeros(len(values)) + base


def _by_block(blocks: list[Items], sums: np.ndarray) -> list[np.ndarray]:
    """Summed statistics (s, nodes), as (columns, statistics of a column, nodes) for each block."""
    ends = np.cumsum([len(block.columns) * block.width for block in blocks])
    return [
        part.reshape(len(block.columns), block.width, -1)
        for block, part in zip(blocks, np.split(sums, ends[:-1]), strict=True)
    ]


@cache
def _quadrature(n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and log weights for a standard normal, less the far nodes, which carry no weight."""
    nodes, weights = special.roots_hermitenorm(n_nodes)
    near = np.abs(nodes) < _FURTHEST_NODE
    return nodes[near], np.log(weights[near] / weights[near].sum())
