"""Which of many mixtures to prefer: the simplest that the rows cannot tell from the best."""

from collections.abc import Sequence

from clustervet.checks.uncertainty import Estimate, paired_difference
from clustervet.mixture.model import Mixture
from clustervet.selection.study import Study

DOUBT = 0.5  # the charge for rows whose component is in doubt: BIC has 0, and ICL 1
ERRORS = 2.0  # standard errors by which more components must win
RENT = 0.025  # nats a row that a group must earn if no valley vouches for it
ERRORS_AFTER_RENT = 1.0


def merit(fit: Mixture, rent: float = 0.0) -> float:
    """Nats a row; higher is better."""
    return -(fit.bic / 2 + DOUBT * fit.doubt) / fit.n_rows - rent * fit.k


def advantage(study: Study, fit: Mixture, other: Mixture, rent: float = 0.0) -> Estimate:
    """By how much `fit` has more `merit` than `other`."""
    error = paired_difference(study.scores(fit), study.scores(other)).error
    return Estimate(merit(fit, rent) - merit(other, rent), error)


def best_by_size(fits: Sequence[Mixture]) -> dict[int, Mixture]:
    """The fit of most merit at each K, from the smallest K."""
    return dict(sorted({fit.k: fit for fit in sorted(fits, key=merit)}.items()))


def fewest_components(study: Study, fits: Sequence[Mixture]) -> Mixture:
    """The smallest K whose best fit is within `ERRORS` of the best of all."""
    return _sparing(study, fits, _first_close(study, [*best_by_size(fits).values()], ERRORS))


def paying_components(study: Study, fits: Sequence[Mixture]) -> Mixture:
    """The same once each component pays `RENT`, which keeps K from growing with the rows."""
    fit = _first_close(study, [*best_by_size(fits).values()], ERRORS_AFTER_RENT, RENT)
    return _sparing(study, fits, fit)


def plainest_shape(study: Study, fits: Sequence[Mixture], k: int) -> Mixture:
    """Of the fits with `k` components, the plainest within `ERRORS` of the best."""
    ranked = sorted(fits, key=lambda fit: (fit.n_parameters, -merit(fit)))
    return _sparing(study, fits, _first_close(study, [f for f in ranked if f.k == k], ERRORS))


def _sparing(study: Study, fits: Sequence[Mixture], fit: Mixture) -> Mixture:
    """Rows are called noise only where no fit without noise comes within `ERRORS`."""
    whole = best_by_size([each for each in fits if not each.spec.noise]).get(fit.k)
    return _first_close(study, [whole, fit], ERRORS) if fit.spec.noise and whole else fit


def _first_close(
    study: Study, fits: Sequence[Mixture], errors: float, rent: float = 0.0
) -> Mixture:
    best = max(fits, key=lambda fit: merit(fit, rent))
    leads = (advantage(study, best, fit, rent) for fit in fits)
    return next(f for f, lead in zip(fits, leads, strict=True) if lead.value <= errors * lead.error)
