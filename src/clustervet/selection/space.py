"""Choosing the space in which groups are sought: scaled, perhaps unskewed, perhaps projected."""

import numpy as np

from clustervet.mixture.fit import search_mixtures
from clustervet.selection.sample import SearchSample
from clustervet.tables.preparation import Preparation
from clustervet.tables.projection import fit_projection
from clustervet.tables.transforms import Transform, unskewing

WIDEST = 20  # columns; beyond this a covariance costs more rows than most groups have
PILOT_ROWS = 2000


def choose_preparation(sample: SearchSample, seed: int) -> Preparation:
    """Unskew each column, then ask whether the skew is still there within rough groups."""
    X = sample.smooth[:, sample.order]

    def prepare(transform: Transform) -> Preparation:
        wide = X.shape[1] > WIDEST
        projection = fit_projection(transform.apply(X), WIDEST) if wide else None
        return Preparation(sample.order, transform, projection)

    # Two values have no shape to straighten.
    free = (
        np.nanmax(sample.observed, axis=0) - np.nanmin(sample.observed, axis=0) > 1.5 * sample.steps
    )[sample.order]
    preparation = prepare(unskewing(X, np.zeros(len(X), int), free))
    if not preparation.transform.curvature.any():
        return preparation
    Z = preparation.apply(sample.smooth)
    sizes = range(1, min(9, len(Z) // 10 + 1) + 1)
    pilots = search_mixtures(Z[:PILOT_ROWS], sizes, ("VEI", "VEE", "VVV"), tol=1e-4, seed=seed)
    pilot = min(pilots, key=lambda mixture: mixture.bic)
    return prepare(unskewing(X, pilot.assign(Z), free)) if pilot.k > 1 else preparation
