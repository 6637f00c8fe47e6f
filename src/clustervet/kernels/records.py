"""What the pass and the fit loop hold, and what they ask of a family.

A model is three flat buffers (parameters, statistics and working space) and a block for each
family, which gives the addresses of its parts and the places of its arrays. Statistics add.
"""

from typing import NamedTuple

import numba
import numpy as np

from clustervet.kernels.lanes import WIDTH
from clustervet.kernels.linking import (
    FLOATS,
    INTEGER,
    INTEGERS,
    PARAMETERS,
    STACK,
    STATISTICS,
    WORK,
    Matrix,
    Vector,
    part,
    reader,
)

MOST_FAMILIES = 4
ABSENT = -1e300  # the log-weight of a component that is not there; finite, so 0 × ABSENT is 0
EMPTY = 1e-12  # the share of the rows below which a component has none

NEW, RUNNING, PAUSED, CONVERGED, COLLAPSED = range(5)

PROGRESS = np.dtype(
    [
        ("status", "i8"),
        ("steps", "i8"),  # passes that raised the objective
        ("step_limit", "i8"),
        ("phase", "i8"),  # 0 and 1 are plain steps, 2 is the SQUAREM step
        ("quiet_cycles", "i8"),
        ("monotone", "i8"),  # whether no plain step can lower the objective
        ("certain", "i8"),  # whether the step under way must not, and so cannot
        ("finalist", "i8"),
        ("closed_form", "i8"),  # whether the M-step is exact, so that equal summaries end the fit
        ("weights_prior", "i8"),
        ("concentration", "f8"),
        ("tolerance", "f8"),  # in log-likelihood, for the whole table
        ("weight", "f8"),  # of all the rows
        ("least_count", "f8"),  # a fit that stops with a smaller component has failed
        ("longest_step", "f8"),  # 0 turns SQUAREM off
        ("step_length", "f8"),
        ("stride", "f8"),  # scales the updates that are not monotone; halved when one overshoots
        ("objective", "f8"),
        ("score", "f8"),  # the objective at the last stop, or minus infinity if that was a failure
        ("gain", "f8"),  # of the last step
        ("cycle_objective", "f8"),
        ("weights_penalty", "f8"),
        ("components_penalty", "f8"),
        ("log_likelihood", "f8"),
        ("entropy", "f8"),
        ("classification_entropy", "f8"),
    ]
)

# A family's parts, by their place in its block. Its own helpers come from OWN_PARTS on.
NORMALISE, ADD_LOG_DENSITY, ADD_STATISTICS, SUMMARISE, M_STEP, SQUARED_LENGTH, OWN_PARTS = range(7)

# (block, parameters, statistics, work, cells, t), for batch t, in ascending order:
# ADD_LOG_DENSITY adds each row's log-density under each component to `responsibilities`, and
# ADD_STATISTICS adds the batch to the statistics, once that array holds weighted responsibilities.
pass_part = part(INTEGERS, FLOATS, FLOATS, FLOATS, STACK, INTEGER)

# (block, parameters, summary, other, progress):
# SUMMARISE, if there is one, is told of each accepted pass, and may rewrite its statistics.
# M_STEP writes the parameters and returns their penalty, which is infinite for a failure. If the
# summary is extrapolated, `other` is the plain one.
# SQUARED_LENGTH measures a change to the summary `other`: about twice the log-likelihood it gains.
loop_part = part(INTEGERS, FLOATS, FLOATS, FLOATS, numba.from_dtype(PROGRESS))


class Batches(NamedTuple):
    """Rows, `WIDTH` to a batch and stored by column. Padding has weight 0."""

    cells: tuple[np.ndarray, ...]  # MOST_FAMILIES arrays (batches, any, any), in each family's form
    weights: np.ndarray  # (batches, WIDTH)
    noise: np.ndarray  # (batches, WIDTH) log-density of the noise component; or empty
    incomplete: bool  # whether a family needs its parts for missing cells


NO_CELLS, NO_NOISE = np.empty((0, 0, WIDTH)), np.empty((0, WIDTH))
NO_BATCHES = Batches((NO_CELLS,) * MOST_FAMILIES, NO_NOISE, NO_NOISE, False)


class Weights(NamedTuple):
    log_weights: Vector  # (K + 1,) the noise's last; a variational M-step may lower them
    expected_log_weights: Vector  # (K + 1,) as they were before that


LOG_LIKELIHOOD, ENTROPY, CLASSIFICATION_ENTROPY = range(3)


class Totals(NamedTuple):
    sums: Vector  # of those three
    counts: Vector  # (K + 1,) summed responsibilities, the noise's last


class Posteriors(NamedTuple):
    """The E-step's results for one batch."""

    responsibilities: Matrix  # (K + 1, WIDTH); at first the log joint densities
    row_terms: Matrix  # (4, WIDTH) each row's part in `Totals.sums`, and a spare
    batch_counts: Vector  # (K + 1,)
    threshold: Vector  # (1,) a weight too small to change any sum of this batch


weights_in = reader(Weights, PARAMETERS, 5)
totals_in = reader(Totals, STATISTICS, 6)
posteriors_in = reader(Posteriors, WORK, 7)

COMMON_RECORDS = (Weights, Totals, Posteriors)


def common_shapes(k: int) -> dict[str, tuple[int, ...]]:
    vectors = ("log_weights", "expected_log_weights", "counts", "batch_counts")
    return dict.fromkeys(vectors, (k + 1,)) | {
        "sums": (3,),
        "responsibilities": (k + 1, WIDTH),
        "row_terms": (4, WIDTH),
        "threshold": (1,),
    }
