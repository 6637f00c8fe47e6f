"""`validate`, and its result, which can show itself."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING, Any

from clustervet.checks.refitting import Refitter
from clustervet.checks.validation.records import Validation
from clustervet.checks.validation.run import run_validation
from clustervet.report import check_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ValidationResult(Validation):
    """Held-out curves, with their sentences and their plot."""

    @property
    def notes(self) -> list[str]:
        return check_text.validation_notes(self)

    def plot(self) -> "Figure":
        """The training and held-out curves."""
        from clustervet.report.check_figures import validation_figure  # matplotlib is slow to load

        return validation_figure(self)

    def __repr__(self) -> str:
        table = check_text.validation_table(self).to_string(index=False)
        remarks = check_text.validation_failures(self) + self.notes
        return "\n".join([*check_text.validation_verdict(self), "", table, "", *remarks])

    def _repr_html_(self) -> str:
        from clustervet.report.style import to_svg

        verdict = "<br>".join(map(escape, check_text.validation_verdict(self)))
        remarks = "<br>".join(map(escape, check_text.validation_failures(self) + self.notes))
        table = check_text.validation_table(self).to_html(index=False)
        figure = to_svg(self.plot(), transparent=False)
        return f"<div><p><b>{verdict}</b></p>{table}<p>{remarks}</p>{figure}</div>"


def validate(
    estimator: Any,
    data: Any,
    grid: Any,
    *,
    folds: int = 5,
    test: Any = None,
    scores: str | Iterable[str] | None = None,
    seed: int = 0,
    sample_size: int = 20_000,
) -> ValidationResult:
    """Score each setting in `grid` on rows that its fit never saw.

    Parameters
    ----------
    estimator
        Any scikit-learn clusterer or mixture, or a pipeline that ends in one. It is cloned.
    data
        A table of numbers: an array, a frame, a memory map, a path or a Dask collection.
    grid
        A dict of parameter names and the values to try, or a list of such dicts.
    folds
        The number of shuffled folds. Copies of a row stay in one fold.
    test
        One split in place of folds: the share of rows to hold out, or a table of held-out rows.
    scores
        Any of "log_likelihood", "silhouette" and "davies_bouldin"; the first makes the choice.
        By default, likelihood for a probabilistic model, and else the other two.
    seed
        Fixes the folds, any sample, and any `random_state` that is None.
    sample_size
        The most rows that a quadratic step sees. The result's `notes` say when that applies.
    """
    found = run_validation(
        Refitter(estimator, data, seed), grid, folds, test, scores, seed, sample_size
    )
    return ValidationResult(**vars(found))
