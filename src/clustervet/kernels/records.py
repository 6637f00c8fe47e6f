"""The plain arrays that the mixture kernels read and write. Python allocates; kernels fill.

K is the number of components and d of columns. A stack of matrices has shape (K, r, d), where r is
d, or 1 when only diagonals are held. Means are measured from the table's centre.
"""

from typing import NamedTuple

import numpy as np

from clustervet.kernels.lanes import WIDTH, empty_strips

# How a pass treats covariances. With FACTORED, each column has a Student-t density of its own.
DIAGONAL, FACTORED, TIED, FULL = range(4)

# The entries of Moments.totals.
LOG_LIKELIHOOD, ENTROPY, DOUBT, TAILS = range(4)

ABSENT = -1e300  # the log-weight of a component that is not there; finite, so 0 × ABSENT is 0


class Tiles(NamedTuple):
    """Centred rows, `WIDTH` to a tile and stored by column. Padding has weight 0."""

    values: np.ndarray  # (tiles, d, WIDTH)
    weights: np.ndarray  # (tiles, WIDTH)
    patterns: np.ndarray  # (tiles, WIDTH) ascending codes of missing cells, 0 for none; or empty
    noise: np.ndarray  # (tiles, WIDTH) log-density of the noise component; or empty


class Components(NamedTuple):
    """All that an E-step needs: a row's log-odds are an offset less a function of its distance."""

    layout: int
    means: np.ndarray  # (K, d)
    covariances: np.ndarray  # (K, r, d)
    offsets: np.ndarray  # (K + 1,) log-weights, the noise's last
    dofs: np.ndarray  # (K,) Student-t degrees of freedom; infinite for Gaussians
    blur: np.ndarray  # (d,) the variance of the unseen error in each cell
    # The rest is derived, by `factorise`.
    factors: np.ndarray  # (K, r, d) lower triangular F, with F'F the precision
    log_scales: np.ndarray  # (K,) ln |F|
    smears: np.ndarray  # (K,) what blur adds to a squared distance
    constants: np.ndarray  # (K, d + 1) log-normalisers, by the number of cells observed
    slopes: np.ndarray  # (d + 1,) what they add to the evidence on the degrees of freedom


class Moments(NamedTuple):
    """What a pass gathers, as views of `flat`. The moments of blocks add.

    `summarise` turns them, in place, into what an M-step reads: `first` then holds each
    component's mean, `second` its scatter per unit of count, and `totals[TAILS]` 1/dof.
    """

    flat: np.ndarray
    totals: np.ndarray  # (4,)
    counts: np.ndarray  # (K + 1,) summed responsibilities, the noise's last
    pulls: np.ndarray  # (K,) the same, with far rows discounted as a Student-t does
    first: np.ndarray  # (K, d) about the components' means
    second: np.ndarray  # (K, r, d) likewise; a pass fills the lower triangle


class Scratch(NamedTuple):
    """Working space for one pass."""

    shares: np.ndarray  # (K + 1, WIDTH) log-odds, then responsibilities
    pulls: np.ndarray  # (K, WIDTH) a Student-t's discount of each row
    tails: np.ndarray  # (K, WIDTH) each row's evidence on the degrees of freedom
    deviations: np.ndarray  # (d, WIDTH)
    strips: np.ndarray  # (9, WIDTH)
    matrices: np.ndarray  # (K + 2, r, d)
    gaps: np.ndarray  # (d,) integers


def new_components(layout: int, k: int, blur: np.ndarray) -> Components:
    d = len(blur)
    stack = (k, d if layout >= TIED else 1, d)
    return Components(
        layout,
        means=np.zeros((k, d)),
        covariances=np.zeros(stack),
        offsets=np.zeros(k + 1),
        dofs=np.zeros(k) + np.inf,
        blur=blur,
        factors=np.zeros(stack),
        log_scales=np.zeros(k),
        smears=np.zeros(k),
        constants=np.zeros((k, d + 1)),
        slopes=np.zeros(d + 1),
    )


def new_moments(components: Components) -> Moments:
    k, r, d = components.factors.shape
    first = 4 + (k + 1) + k
    second = first + k * d
    flat = np.zeros(second + k * r * d)
    return Moments(
        flat,
        totals=flat[:4],
        counts=flat[4 : first - k],
        pulls=flat[first - k : first],
        first=flat[first:second].reshape(k, d),
        second=flat[second:].reshape(k, r, d),
    )


def new_scratch(components: Components) -> Scratch:
    k, r, d = components.factors.shape
    strips = empty_strips(3 * k + 1 + d + 9)
    return Scratch(
        shares=strips[2 * k : 3 * k + 1],
        pulls=strips[:k],
        tails=strips[k : 2 * k],
        deviations=strips[3 * k + 1 : -9],
        strips=strips[-9:],
        matrices=np.empty((k + 2, r, d)),
        gaps=np.empty(d, np.int64),
    )


NO_PATTERNS = np.empty((0, WIDTH), np.int64)
NO_NOISE = np.empty((0, WIDTH))
NO_TILES = Tiles(np.empty((0, 0, WIDTH)), NO_NOISE, NO_PATTERNS, NO_NOISE)
