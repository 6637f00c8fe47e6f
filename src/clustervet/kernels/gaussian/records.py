"""The arrays of Gaussian and Student-t components.

K is the number of components and d of columns. A stack of matrices has shape (K, r, d), where r is
d, or 1 when only diagonals are held. Means are measured from the table's centre.
"""

from typing import Any, NamedTuple

from clustervet.kernels.lanes import WIDTH
from clustervet.kernels.linking import (
    PARAMETERS,
    STATISTICS,
    WORK,
    Indices,
    Matrix,
    Stack,
    Vector,
    reader,
)
from clustervet.kernels.records import OWN_PARTS

# How a pass treats covariances. With FACTORED, each column has a Student-t density of its own.
DIAGONAL, FACTORED, TIED, FULL = range(4)
IDENTITY, EQUAL, VARYING = range(3)

COMPLETE, COVARIANCES, FACTORISE = range(OWN_PARTS, OWN_PARTS + 3)
DENSITY, MOMENTS = range(2)  # what a batch is completed for

# The rows of Scratch.vectors.
OBSERVED, SLOPE, ROUNDING, LOG_SCALE, WEIGHT, T_WEIGHT, SPARE, SUM = range(8)

# With this many columns, it pays to pack a component's own rows together before their products.
_FEWEST_PACKED_COLUMNS = 12


class Components(NamedTuple):
    """All that an E-step needs."""

    layout: int
    log_weights: Vector
    means: Matrix  # (K, d)
    covariances: Stack  # (K, r, d)
    dofs: Vector  # (K,) Student-t degrees of freedom; infinite for Gaussians
    rounding_variance: Vector  # (d,) of the unseen error in each cell, with the variance floor
    # The rest is derived, by `factorise`.
    factors: Stack  # (K, r, d) lower triangular F, with F'F the precision
    log_scales: Vector  # (K,) ln |F|
    rounding_terms: Vector  # (K,) what rounding adds to a squared distance
    constants: Matrix  # (K, d + 1) log-normalisers, by the number of cells observed
    slopes: Vector  # (d + 1,) what they add to the score of the degrees of freedom


class Moments(NamedTuple):
    """What a pass gathers.

    `summarise` turns them, in place, into what an M-step reads: `first` then holds each
    component's mean, `second` its scatter per unit of count, and `tails` 1/dof.
    """

    counts: Vector
    tails: Vector  # (1,) twice the score of the degrees of freedom
    t_weights: Vector  # (K,) the counts, with far rows discounted as a Student-t does
    first: Matrix  # (K, d) about the components' means
    second: Stack  # (K, r, d) likewise; a pass fills the lower triangle


class Scratch(NamedTuple):
    """Working space for one pass."""

    row_t_weights: Matrix  # (K, WIDTH)
    row_tails: Matrix  # (K, WIDTH)
    deviations: Matrix  # (d, WIDTH)
    vectors: Matrix  # (8, WIDTH)
    matrices: Stack  # (K + 2, r, d) precisions, or tied components' whitened means
    has_precisions: Indices  # (1,)
    missing: Indices  # (d,)
    packed: Stack  # (K or 0, d + 1, WIDTH) deviations and weights that await their products
    n_packed: Indices  # (K,)


class Geometry(NamedTuple):
    """A shape's three letters and limits, and what its M-step keeps from one call to the next."""

    volume: int
    shape: int
    orientation: int
    floor: Vector  # (d,) variances near which a component has collapsed
    most_on_floor: float  # how many directions may rest there
    fewest_rows: float  # a component with fewer keeps its covariance
    volumes: Vector  # (K,)
    axes: Stack  # (K or 1 or 0, d, d), one axis a row
    accepted_volumes: Vector  # these three as of the last step that was kept
    accepted_axes: Stack
    accepted_dof: Vector  # (1,)
    spreads: Matrix  # (K + 1, d) working space
    turned: Stack  # (K + 2, r, d) working space


class Prior(NamedTuple):
    """The Normal-Wishart prior."""

    mean_precision: float
    wishart_dof: float
    prior_mean: Vector  # (d,)
    scale: Matrix  # (r, d) the inverse of the Wishart's scale matrix
    log_determinant: float  # of `scale`


components_in = reader(Components, PARAMETERS, 0)
moments_in = reader(Moments, STATISTICS, 1)
scratch_in = reader(Scratch, WORK, 2)
geometry_in = reader(Geometry, PARAMETERS, 3)
prior_in = reader(Prior, PARAMETERS, 4)

RECORDS = (Components, Moments, Scratch, Geometry, Prior)


def shapes(k: int, d: int, letters: str, layout: int) -> dict[str, Any]:
    r = d if layout >= TIED else 1
    n_axes = {"VE": 1, "EV": k}.get(letters[1:], 0)
    n_packed = k if layout == FULL and d >= _FEWEST_PACKED_COLUMNS else 0
    per_component = ("dofs", "log_scales", "rounding_terms", "t_weights", "n_packed")
    return {
        "layout": layout,
        **dict(zip(("volume", "shape", "orientation"), map("IEV".index, letters), strict=True)),
        **dict.fromkeys(("tails", "has_precisions", "accepted_dof"), (1,)),
        **dict.fromkeys((*per_component, "volumes", "accepted_volumes"), (k,)),
        **dict.fromkeys(("rounding_variance", "missing", "floor", "prior_mean"), (d,)),
        **dict.fromkeys(("means", "first"), (k, d)),
        **dict.fromkeys(("covariances", "factors", "second"), (k, r, d)),
        **dict.fromkeys(("matrices", "turned"), (k + 2, r, d)),
        **dict.fromkeys(("axes", "accepted_axes"), (n_axes, d, d)),
        **dict.fromkeys(("row_t_weights", "row_tails"), (k, WIDTH)),
        "constants": (k, d + 1),
        "slopes": (d + 1,),
        "deviations": (d, WIDTH),
        "vectors": (8, WIDTH),
        "packed": (n_packed, d + 1, WIDTH),
        "spreads": (k + 1, d),
        "scale": (r, d),
    }
