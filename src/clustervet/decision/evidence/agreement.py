"""What the rest of the pool says of a candidate: who agrees with it, and what it leaves unsplit."""

import numpy as np

from clustervet.decision.evidence.borders import Strengths
from clustervet.decision.evidence.likelihood import Columns
from clustervet.graph.partitions import Matches, Partitions

_INSIDE = 0.75  # of a group's rows, for it to lie inside a group of another partition
# Families that share a method vouch for each other too easily, so they count as one.
SCHOOLS = {
    "mixtures": ("gaussian", "student", "merged", "variational", "latent classes"),
    "k_means": ("k-means",),
    "graph": ("graph",),
    "density": ("density",),
}


def agreement_evidence(
    partitions: Partitions, matches: Matches, families: np.ndarray, views: np.ndarray
) -> Columns:
    rand = np.where(np.eye(len(views), dtype=bool), 0.0, matches.rand.clip(min=0))
    is_self = partitions.owner == np.arange(len(views))[:, None]
    jaccard = np.where(is_self, 0.0, matches.jaccard)
    columns, outside, recurrence = {}, [], []
    for school, members in SCHOOLS.items():
        inside = np.isin(families, members)
        columns[f"with_{school}"] = best = rand[:, inside].max(axis=1, initial=0)
        columns[f"mean_with_{school}"] = rand[:, inside].sum(axis=1) / max(inside.sum(), 1)
        outside.append(np.where(inside, np.nan, best))
        recurrence.append(
            np.where(inside[partitions.owner], np.nan, jaccard[inside].max(axis=0, initial=0))
        )
    elsewhere = np.sort(np.nan_to_num(outside), axis=0)
    found_again = np.sort(np.nan_to_num(recurrence), axis=0)[-2:].mean(axis=0)
    other_view = views != views[:, None] if views.any() else np.ones_like(rand)
    same_k = partitions.k == partitions.k[:, None]
    return columns | {
        "other_schools": elsewhere[-2:].mean(axis=0),
        "other_schools_behind": elsewhere[-2:].mean(axis=0).max() - elsewhere[-2:].mean(axis=0),
        "other_view": (rand * other_view).max(axis=1),
        "same_k": (rand * same_k).sum(axis=1) / same_k.sum(axis=1),
        "near_copies": np.log1p((rand**8).sum(axis=1)),
        "central": (rand**2).mean(axis=1),
        "central_behind": (rand**2).mean(axis=1).max() - (rand**2).mean(axis=1),
        "weakest_group": partitions.least(found_again),
        "typical_group": partitions.total(found_again) / partitions.k,
        "weakest_group_mean": partitions.least((jaccard**2).mean(axis=0)),
        "nested": partitions.total(np.where(is_self, 0, matches.purity).mean(axis=0))
        / partitions.k,
    }


def unsplit(partitions: Partitions, matches: Matches, borders: Strengths) -> np.ndarray:
    """(P, G) whether a group and its partner both lie inside one group of each partition."""
    inside = matches.purity >= _INSIDE
    return (
        inside & inside[:, borders.partner] & (matches.homes == matches.homes[:, borders.partner])
    )


def split_evidence(
    partitions: Partitions, matches: Matches, strengths: dict[str, Strengths]
) -> Columns:
    """The clearest border, of any other candidate, that runs through one of this one's groups."""
    columns, sizes = {}, partitions.sizes
    for name, borders in strengths.items():
        hidden, floor = unsplit(partitions, matches, borders), np.quantile(borders.values, 0.02)
        smaller = np.minimum(sizes, sizes[borders.partner])
        values = np.where(smaller >= 5, borders.values, floor)
        columns[name] = np.where(hidden, values, floor).max(axis=1)
        # A split matters by the rows that it would move.
        is_large = hidden & (smaller >= 0.15 * sizes[matches.homes])
        columns[f"{name}_large"] = np.where(is_large, values, floor).max(axis=1)
    return columns
