"""What the fitted mixtures say: of each K against the others, and of all against one group."""

import numpy as np

from clustervet.decision.candidates import FAMILIES, Candidate, Search
from clustervet.decision.evidence.likelihood import Columns, compressed
from clustervet.decision.mixtures import best_of


def criterion_evidence(search: Search, candidates: list[Candidate]) -> Columns:
    """Gains per row, by BIC and ICL, of the best mixture at a candidate's K, and of its own."""
    fits, scale = search.fits, 2 * len(search.fitted_rows)
    sound = [fit for fit in fits if not fit.failure] or fits
    ks, single = np.array([each.k for each in candidates]), one_group_bic(search)
    columns: Columns = {}
    for name in ("bic", "icl"):
        by_k = {
            fit.k: getattr(fit, name) for fit in sorted(sound, key=lambda fit: -getattr(fit, name))
        }
        sizes = sorted(by_k)
        curve = np.nan_to_num([by_k[k] for k in sizes], posinf=single)
        at_k, before, after = (np.interp(ks + step, sizes, curve) for step in (0, -1, 1))
        best_k = sizes[curve.argmin()]
        columns |= {
            f"{name}_gain": compressed((single - at_k) / scale),
            f"{name}_behind": compressed((at_k - curve.min()) / scale),
            f"{name}_last_step": compressed((before - at_k) / scale),
            f"{name}_next_step": compressed((at_k - after) / scale),
            f"{name}_k_ratio": np.log(ks / best_k),
            f"{name}_best_gain": compressed(
                (single - curve[1:].min(initial=single + scale)) / scale
            ),
            f"{name}_best_z": np.arcsinh((single - curve[1:].min(initial=single + scale)) / 10),
            f"{name}_best_k": np.log(best_k),
        }
    best = min(best_of(sound).bic, single)
    own = [each.mixture.bic if each.mixture in fits else np.nan for each in candidates]
    gaussian = min(
        (fit.bic for fit in sound if fit.k == 1 and not fit.spec.student), default=single
    )
    return columns | {
        "own_behind": np.nan_to_num(np.arcsinh((np.array(own) - best) / scale / 0.05), nan=1.0),
        "not_gaussian": compressed((gaussian - single) / scale),
    }


def one_group_bic(search: Search) -> float:
    """The better of the one-group model and a single component, which may have heavy tails."""
    return min(search.one_group.bic, search.best_single.bic)


def source_evidence(candidates: list[Candidate]) -> Columns:
    families, models = np.array([(each.family, each.model) for each in candidates]).T
    return {family.replace(" ", "_"): families == family for family in FAMILIES} | {
        "tied": np.char.startswith(models, "EE") | np.char.startswith(models, "VEE"),
        "diagonal": np.char.startswith(models, "VVI"),
        "conductance": models == "conductance",
        "spherical": models == "spherical",
        "prominence": np.sqrt(np.clip([each.prominence for each in candidates], 0, 3)),
    }


def view_evidence(search: Search, searches: list[Search]) -> Columns:
    view, (n, rank) = search.view, search.view.Z.shape
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(view.Z.T))).clip(min=1e-9)
    radii = search.graph.log_radii(10)
    # With the Jacobian, the views of the same columns compare by likelihood.
    likelihoods = {
        each: each.view.log_jacobian - best_of(each.fits).bic / 2 / len(each.fitted_rows)
        for each in searches
        if each.view.log_jacobian is not None
    }
    behind = max(likelihoods.values()) - likelihoods[search] if search in likelihoods else 0.0
    values = {
        "rows": np.log(n),
        "columns": np.log(len(view.space.columns)),
        "rank": np.log(rank),
        "is_flat": rank <= 3,
        "is_projected": view.space.preparation.projection is not None,
        "is_unskewed": view.name == "unskewed",
        "is_common": view.name == "common scale",
        "has_categories": view.name == "with categories",
        "views": len(searches),
        "behind": compressed(behind),
        "dimension": np.log(search.graph.dimension),
        "first_share": variances[-1] / variances.sum(),
        "collinearity": np.log1p(np.log(variances.mean()) - np.log(variances).mean()),
        "density_spread": np.log(radii.std() * search.graph.dimension + 0.05),
    }
    return {name: np.asarray(value, float) for name, value in values.items()}
