"""The search behind a comparison, in which no fit depends on which other models were asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from clustervet.mixture.fit import refit_mixtures, search_mixtures
from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable
from clustervet.rows.pool import thread_map

_MOST_STEPS = 5000
_LATENT_CLASS_RUNS = 4  # for each of `n_init`: such models have many local maxima
_SPARE_RUNS = 2  # if every other one collapses
_LONGEST_CHAIN = 12  # of fits that each start from the last; a large K does not wait for them all
_SEEDS_APART = 1_000_003


def tolerance(table: FitTable) -> float:
    """Likelihoods are published to two decimals, and EM is slow as a probability nears zero."""
    return 1e-8 if table.columns.has_discrete else 1e-6


@dataclass(frozen=True)
class Search:
    """Each shape grows by itself, one component at a time, whichever K are wanted."""

    student: bool = False
    noise: bool = False
    n_init: int = 1
    seed: int = 0

    def grid(self, table: FitTable, models: Sequence[tuple[str, int]]) -> list[Mixture]:
        """A fit for each shape and K in `models`. The search runs on a sample of a large table."""
        sample = table.sample(self.seed)

        def chain(shape: str) -> dict[int, Mixture]:
            wanted = [k for name, k in models if name == shape]
            sizes = {size for k in wanted for size in range(k - (k - 1) % _LONGEST_CHAIN, k + 1)}
            fits: dict[int, Mixture] = {}
            for k in sorted(sizes):
                smaller = fits[k - 1] if (k - 1) % _LONGEST_CHAIN else None
                fits[k] = self.fit(sample, shape, k, smaller)
            return fits

        shapes = list(dict.fromkeys(shape for shape, _ in models))[::-1]  # the slowest start first
        chains = dict(zip(shapes, thread_map(chain, shapes), strict=True))
        fits = [chains[shape][k] for shape, k in models]
        if sample is table:
            return fits
        sound = [fit for fit in fits if not fit.failure]
        refits = iter(refit_mixtures(table, sound, tolerance(table)))
        return [fit if fit.failure else next(refits) for fit in fits]

    def fit(self, table: FitTable, shape: str, k: int, smaller: Mixture | None) -> Mixture:
        """The best of `n_init` runs, each from fresh starts and from splits of `smaller`."""

        def run(number: int) -> Mixture:
            return search_mixtures(
                table,
                [k],
                [shape],
                student=self.student,
                noise=self.noise,
                tol=tolerance(table),
                max_iter=_MOST_STEPS,
                known=[smaller] if smaller and not number else [],
                seed=self.seed + number * _SEEDS_APART,
            )[0]

        if k == 1:
            return run(0)
        n_runs = self.n_init * (1 if table.n_measurements else _LATENT_CLASS_RUNS)
        best = min(map(run, range(n_runs)), key=lambda fit: fit.bic)
        spares = map(run, range(n_runs, n_runs + _SPARE_RUNS * bool(best.failure)))
        return next((fit for fit in spares if not fit.failure), best)
