"""Which of many mixtures to prefer: the simplest that the rows cannot tell from the best."""

from collections.abc import Sequence

from clustervet.checks.uncertainty import Estimate, paired_difference
from clustervet.decision.study import Study
from clustervet.mixture.model import Mixture

DOUBT = 0.5  # the charge for rows whose component is in doubt: BIC has 0, and ICL 1
ERRORS = 2.0  # standard errors by which more components must win
RENT = 0.025  # nats a row that a group must earn if no valley vouches for it
CREDITED_ROWS = 1000  # more rows make no stronger a case for such a group


def merit(fit: Mixture) -> float:
    """Nats a row; higher is better."""
    return -(fit.bic / 2 + DOUBT * fit.classification_entropy) / fit.n_rows


def advantage(study: Study, fit: Mixture, other: Mixture) -> Estimate:
    """By how much `fit` has more `merit` than `other`."""
    error = paired_difference(study.scores(fit), study.scores(other)).error
    return Estimate(merit(fit) - merit(other), error)


def earnings(study: Study, fit: Mixture, other: Mixture) -> Estimate:
    """The stricter lead out of which rent is paid: by ICL, with the error of a modest table."""
    error = advantage(study, fit, other).error * max(1, fit.n_rows / CREDITED_ROWS) ** 0.5
    return Estimate((other.icl - fit.icl) / 2 / fit.n_rows, error)


def best_by_size(fits: Sequence[Mixture]) -> dict[int, Mixture]:
    """The fit of most merit at each K, from the smallest K."""
    return dict(sorted({fit.k: fit for fit in sorted(fits, key=merit)}.items()))


def fewest_components(study: Study, fits: Sequence[Mixture]) -> Mixture:
    """The smallest K whose best fit is within `ERRORS` of the best of all."""
    return _sparing(study, fits, _first_close(study, [*best_by_size(fits).values()]))


def paying_components(study: Study, fits: Sequence[Mixture]) -> Mixture:
    """The smallest K within an error of the best once each component has paid `RENT`.

    Every real group departs a little from its model, so without rent K would grow with the rows.
    """
    sized = best_by_size(fits).values()
    best = min(sized, key=lambda fit: fit.icl / 2 / fit.n_rows + RENT * fit.k)
    leads = ((fit, earnings(study, best, fit)) for fit in sized)
    first = next(fit for fit, lead in leads if lead.value - RENT * (best.k - fit.k) <= lead.error)
    return _sparing(study, fits, first)


def plainest_shape(study: Study, fits: Sequence[Mixture], k: int) -> Mixture:
    """Of the fits with `k` components, the plainest within `ERRORS` of the best."""
    ranked = sorted(fits, key=lambda fit: (fit.n_parameters, -merit(fit)))
    return _sparing(study, fits, _first_close(study, [f for f in ranked if f.k == k]))


def _sparing(study: Study, fits: Sequence[Mixture], fit: Mixture) -> Mixture:
    """Rows are called noise only where no fit without noise comes within `ERRORS`."""
    whole = best_by_size([each for each in fits if not each.spec.noise]).get(fit.k)
    return _first_close(study, [whole, fit]) if fit.spec.noise and whole else fit


def _first_close(study: Study, fits: Sequence[Mixture]) -> Mixture:
    best = max(fits, key=merit)
    leads = ((fit, advantage(study, best, fit)) for fit in fits)
    return next(fit for fit, lead in leads if lead.value <= ERRORS * lead.error)
