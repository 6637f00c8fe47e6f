"""Choosing the space in which groups are sought: scaled, perhaps unskewed, perhaps projected."""

import numpy as np

from clustervet.decision.search import GRID_TOP, TOLERANCE, best_of
from clustervet.mixture.fit import search_mixtures
from clustervet.mixture.model import Mixture
from clustervet.prepare.preparation import Preparation
from clustervet.prepare.projection import fit_projection
from clustervet.prepare.sample import SearchSample
from clustervet.prepare.transforms import Transform, straightened, unskewing

WIDEST = 20  # columns; beyond this a covariance costs more rows than most groups have
PILOT_ROWS = 2000


def choose_preparation(sample: SearchSample) -> Preparation:
    """Unskew each column, then ask whether the skew is still there within rough groups."""
    X, seed = sample.smooth[:, sample.order], sample.seed

    def prepare(transform: Transform) -> Preparation:
        wide = X.shape[1] > WIDEST
        projection = fit_projection(transform.apply(X), WIDEST) if wide else None
        return Preparation(sample.order, transform, projection)

    spans = np.nanmax(sample.observed, axis=0) - np.nanmin(sample.observed, axis=0)
    free = (spans > 1.5 * sample.steps)[sample.order]  # two values have no shape to straighten
    preparation = prepare(unskewing(X, np.zeros(len(X), int), free))
    if not preparation.transform.curvature.any():
        return preparation
    Z = preparation.apply(sample.smooth)
    pilot = _pilot(Z, seed)
    if preparation.projection is None:
        # Groups found among logarithms favour logarithms, so let the straight columns try too.
        straight = straightened(X)
        plain = straight.apply(X)
        rival = _pilot(plain, seed)
        slopes = preparation.transform.log_slopes(X) - straight.log_slopes(X)
        if rival.bic < pilot.bic - 2 * slopes[:PILOT_ROWS].sum():
            pilot, Z = rival, plain
    return prepare(unskewing(X, pilot.assign(Z), free)) if pilot.k > 1 else preparation


def _pilot(Z: np.ndarray, seed: int) -> Mixture:
    sizes, shapes = range(1, min(GRID_TOP, len(Z) // 10 + 1) + 1), ("VEI", "VEE", "VVV")
    return best_of(search_mixtures(Z[:PILOT_ROWS], sizes, shapes, tol=TOLERANCE, seed=seed))
