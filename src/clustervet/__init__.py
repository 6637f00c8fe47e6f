"""How many groups a table holds, which model describes them, and whether to believe it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clustervet.version import __version__ as __version__

# Names load on first use, so that `import clustervet` and `clustervet --help` stay instant.
_HOMES = {
    "AutoCluster": "estimators.auto",
    "BayesianGaussianMixture": "estimators.bayesian",
    "DriftWarning": "selection.familiarity",
    "GaussianMixture": "estimators.gaussian",
    "InputError": "errors",
    "LatentClassAnalysis": "estimators.latent_classes",
    "Selection": "api.result",
    "StudentMixture": "estimators.student",
    "check": "api.check",
    "compare_mixtures": "api.compare",
    "load": "api.clustering",
    "open_table": "tables.opening",
    "predictive_check": "api.predictive",
    "segment": "api.segment",
    "select": "api.select",
    "use_scheduler": "rows.parts",
    "validate": "api.validate",
}

if TYPE_CHECKING:
    from clustervet import metrics
    from clustervet.api.check import check
    from clustervet.api.clustering import load
    from clustervet.api.compare import compare_mixtures
    from clustervet.api.predictive import predictive_check
    from clustervet.api.result import Selection
    from clustervet.api.segment import segment
    from clustervet.api.select import select
    from clustervet.api.validate import validate
    from clustervet.errors import InputError
    from clustervet.estimators.auto import AutoCluster
    from clustervet.estimators.bayesian import BayesianGaussianMixture
    from clustervet.estimators.gaussian import GaussianMixture
    from clustervet.estimators.latent_classes import LatentClassAnalysis
    from clustervet.estimators.student import StudentMixture
    from clustervet.rows.parts import use_scheduler
    from clustervet.selection.familiarity import DriftWarning
    from clustervet.tables.opening import open_table

__all__ = [
    "AutoCluster",
    "BayesianGaussianMixture",
    "DriftWarning",
    "GaussianMixture",
    "InputError",
    "LatentClassAnalysis",
    "Selection",
    "StudentMixture",
    "check",
    "compare_mixtures",
    "load",
    "metrics",
    "open_table",
    "predictive_check",
    "segment",
    "select",
    "use_scheduler",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("clustervet.metrics")
    if name in _HOMES:
        return getattr(import_module(f"clustervet.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'clustervet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
