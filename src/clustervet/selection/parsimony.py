"""Which of many mixtures to prefer: the simplest that the rows cannot tell from the best."""

from collections.abc import Sequence

from clustervet.checks.uncertainty import paired_difference
from clustervet.mixture.model import Mixture
from clustervet.selection.study import Study

DOUBT = 0.5  # the charge for rows whose component is in doubt: BIC has 0, and ICL 1
SHARE = 0.0
E2 = 1.0
ERRORS = 2.0  # standard errors by which more components must win
RENT = 0.025  # nats a row that a group must earn if no valley vouches for it


def merit(fit: Mixture, rent: float = 0.0) -> float:
    """Nats a row; higher is better."""
    return -(fit.bic / 2 + DOUBT * fit.doubt) / fit.n_rows - rent * fit.k


def fewest_components(study: Study, fits: Sequence[Mixture]) -> Mixture:
    """The smallest K whose best fit is within `ERRORS` of the best of all."""
    by_size = {fit.k: fit for fit in sorted(fits, key=merit)}
    return _first_close(study, sorted(by_size.values(), key=lambda fit: fit.k), ERRORS)


def paying_components(study: Study, fits: Sequence[Mixture]) -> Mixture:
    """The best fit once each component pays `RENT`, which keeps K from growing with the rows."""
    by_size = {fit.k: fit for fit in sorted(fits, key=merit)}
    return _first_close(study, sorted(by_size.values(), key=lambda fit: fit.k), E2, max(RENT, SHARE * study.gain(max(fits, key=merit)).value))


def plainest_shape(study: Study, fits: Sequence[Mixture]) -> Mixture:
    """Of fits with one K, the one with the fewest parameters within `ERRORS` of the best."""
    return _first_close(study, sorted(fits, key=lambda fit: (fit.n_parameters, -merit(fit))), ERRORS)


def _first_close(study: Study, fits: Sequence[Mixture], errors: float, rent: float = 0.0) -> Mixture:
    best = max(fits, key=lambda fit: merit(fit, rent))
    scores = study.scores(best)
    return next(
        fit
        for fit in fits
        if merit(best, rent) - merit(fit, rent) <= errors * paired_difference(scores, study.scores(fit)).error
    )
