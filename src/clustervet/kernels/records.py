"""The plain arrays that the mixture kernels read and write. Python allocates; kernels fill.

K is the number of components and d of columns. A stack of matrices has shape (K, r, d), where r is
d, or 1 when only diagonals are held. Means are measured from the table's centre.
"""

from typing import NamedTuple

import numpy as np

from clustervet.kernels.jit import shared
from clustervet.kernels.lanes import WIDTH, empty_strips

# How a pass treats covariances. With FACTORED, each column has a Student-t density of its own.
DIAGONAL, FACTORED, TIED, FULL = range(4)

# The entries of Moments.totals. In Moments.flat, the counts follow them.
LOG_LIKELIHOOD, ENTROPY, DOUBT, TAILS, COUNTS = range(5)

# With this many columns, it pays to pack a component's own rows together before their products.
FEWEST_PACKED_COLUMNS = 12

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
    packed: np.ndarray  # (K or 0, d + 1, WIDTH) deviations and weights that await their products
    n_packed: np.ndarray  # (K,) integers


def new_components(layout: int, k: int, blur: np.ndarray, *count: int) -> Components:
    """Zeroed components or, with a `count`, that many sets along a first axis."""
    d = len(blur)
    stack = (*count, k, d if layout >= TIED else 1, d)
    return Components(
        layout,
        means=np.zeros((*count, k, d)),
        covariances=np.zeros(stack),
        offsets=np.zeros((*count, k + 1)),
        dofs=np.full((*count, k), np.inf),
        blur=blur,
        factors=np.zeros(stack),
        log_scales=np.zeros((*count, k)),
        smears=np.zeros((*count, k)),
        constants=np.zeros((*count, k, d + 1)),
        slopes=np.zeros((*count, d + 1)),
    )


@shared
def components_at(sets: Components, index: int) -> Components:
    """Views of one of several sets."""
    return Components(
        sets.layout,
        sets.means[index],
        sets.covariances[index],
        sets.offsets[index],
        sets.dofs[index],
        sets.blur,
        sets.factors[index],
        sets.log_scales[index],
        sets.smears[index],
        sets.constants[index],
        sets.slopes[index],
    )


def moments_size(components: Components) -> int:
    k, r, d = components.factors.shape[-3:]
    return COUNTS + 1 + k * (2 + d + r * d)


@shared
def moments_in(flat: np.ndarray, components: Components) -> Moments:
    """Views of `flat`, whose length is the `moments_size` of `components`."""
    k, r, d = components.factors.shape[-3:]
    first = COUNTS + (k + 1) + k
    second = first + k * d
    return Moments(
        flat,
        flat[:COUNTS],
        flat[COUNTS : first - k],
        flat[first - k : first],
        flat[first:second].reshape((k, d)),
        flat[second:].reshape((k, r, d)),
    )


def new_scratch(components: Components) -> Scratch:
    k, r, d = components.factors.shape[-3:]
    n_packed = k if components.layout == FULL and d >= FEWEST_PACKED_COLUMNS else 0
    end = 3 * k + 1 + d + 9
    strips = empty_strips(end + n_packed * (d + 1))
    return Scratch(
        shares=strips[2 * k : 3 * k + 1],
        pulls=strips[:k],
        tails=strips[k : 2 * k],
        deviations=strips[3 * k + 1 : end - 9],
        strips=strips[end - 9 : end],
        matrices=np.empty((k + 2, r, d)),
        gaps=np.empty(d, np.int64),
        packed=strips[end:].reshape(n_packed, d + 1, WIDTH),
        n_packed=np.empty(k, np.int64),
    )


NO_PATTERNS = np.empty((0, WIDTH), np.int64)
NO_NOISE = np.empty((0, WIDTH))
NO_TILES = Tiles(np.empty((0, 0, WIDTH)), NO_NOISE, NO_PATTERNS, NO_NOISE)
