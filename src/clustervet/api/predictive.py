"""`predictive_check`, and its result, which can show itself."""

from dataclasses import fields, replace
from html import escape
from typing import TYPE_CHECKING, Any

from clustervet.checks.predictive.estimators import check_estimator
from clustervet.checks.predictive.records import PredictiveCheck
from clustervet.report.check_text import finding_lines, finding_text, p_text, predictive_summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PredictiveResult(PredictiveCheck):
    """A predictive check, with its sentences and its plot."""

    @classmethod
    def of(cls, check: PredictiveCheck) -> "PredictiveResult":
        parts = {each.name: getattr(check, each.name) for each in fields(check)}
        parts["findings"] = [replace(each, text=finding_text(each)) for each in check.findings]
        return cls(**parts)

    @property
    def p_text(self) -> str:
        return p_text(self.p_value)

    @property
    def summary(self) -> str:
        """The verdict in a sentence."""
        return predictive_summary(self)

    def plot(self) -> "Figure":
        """Real beside simulated rows, where they differ, the margins, and categories' residuals."""
        from clustervet.report.check_figures import predictive_figure  # matplotlib is slow to load

        return predictive_figure(self)

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"  - {line}" for line in finding_lines(self))])

    def _repr_html_(self) -> str:
        from clustervet.report.style import to_svg

        items = "".join(f"<li>{escape(line)}</li>" for line in finding_lines(self))
        figure = to_svg(self.plot(), transparent=False) if self.margins or self.residuals else ""
        return f"<div><p><b>{escape(self.summary)}</b></p><ul>{items}</ul>{figure}</div>"


def predictive_check(
    estimator: Any,
    data: Any,
    seed: int = 0,
    *,
    resolution: Any = None,
    sample_size: int = 20_000,
) -> PredictiveResult:
    """Do tables simulated from `estimator` look like `data`?

    Parameters
    ----------
    estimator
        A mixture with `fit` and `sample`, ours or scikit-learn's, or a pipeline that ends in one.
        It is cloned, fitted on some rows and checked on the others, and never changed.
    data
        A table of numbers or, for `LatentClassAnalysis`, any table.
    seed
        Fixes the split, the simulations, and any `random_state` that is None.
    resolution
        The step to which the data was rounded: one number, or one a column, with 0 for none.
        By default fine rounding is allowed for, and coarse rounding is reported as ties.
    sample_size
        A larger table is checked on a seeded sample of this many rows.
    """
    return PredictiveResult.of(check_estimator(estimator, data, seed, resolution, sample_size))
