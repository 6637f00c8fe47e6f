"""The pool: partitions of one view's rows from unlike families, at every K that could be right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from clustervet.checks.one_group import OneGroup, fit_one_group
from clustervet.checks.one_trait import OneTrait, fit_one_trait
from clustervet.decision import mixtures
from clustervet.decision.mixtures import FEWEST_MEMBERS, FITTED_ROWS, best_of
from clustervet.graph.cluster_trees import Tree, density_tree, similarity_tree, single_linkage_tree
from clustervet.graph.communities import Communities
from clustervet.graph.dips import Moments
from clustervet.graph.k_means import directions, equal_slices, lloyd, ward_tree
from clustervet.graph.neighbours import NeighbourGraph
from clustervet.graph.partitions import Partitions, renumbered
from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable
from clustervet.prepare.views import WIDEST, Space, View
from clustervet.rows.lazy import lazy
from clustervet.tables.schema import ColumnType, Schema

Family = Literal[
    "gaussian", "student", "merged", "variational", "latent classes", "k-means", "graph", "density"
]
FAMILIES: tuple[Family, ...] = get_args(Family)

MOST_GROUPS = 1000
# Each K up to 8 is tried, and beyond it a geometric series.
_SERIES = [*range(2, 9), *(round(8 * 1.3**step) for step in range(1, 19))]
_DENSITY_SCALES = {f"{scale} neighbours": scale for scale in (4, 10, 30)}
_PSEUDO_COUNT = 0.5
_MOST_NOISE = 0.2  # a larger share is a group or a shape, not outliers


@dataclass(frozen=True, eq=False)
class Candidate:
    labels: np.ndarray  # (n,) from 0, the largest group first
    family: Family | Literal["one group"]
    model: str  # a short name within the family
    mixture: Mixture | None = None  # if the groups are its components, or unions of them
    clusters: np.ndarray | None = None  # the group of each component
    prominence: float = 0.0  # in a tree, the rise in height that would end this cut

    @lazy
    def k(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True, eq=False)
class Search:
    """Everything that is fitted to one view, each piece once. The `wanted` K are always tried."""

    view: View
    schema: Schema
    is_first: bool = True
    wanted: Sequence[int] = ()

    @lazy
    def candidates(self) -> list[Candidate]:
        found = [
            *self._of_mixtures(),
            *self._k_means,
            *self._communities(),
            *self._density_clusters(),
        ]
        fewest = min(FEWEST_MEMBERS, len(self.view.Z) // 4)
        return [
            each
            for each in found
            if each.k > 1
            and (each.k in self.wanted or np.count_nonzero(each.labels == 1) >= fewest)
        ]

    def space_of(self, candidate: Candidate) -> Space:
        """That in which the candidate was fitted."""
        if candidate.mixture is None:
            return self.view.space
        return (
            self.view.typed if self.view.typed and candidate.mixture.columns else self.view.narrow
        )

    def table_of(self, candidate: Candidate) -> FitTable:
        return self._typed_table if self.space_of(candidate) is self.view.typed else self.table

    @lazy
    def graph(self) -> NeighbourGraph:
        return NeighbourGraph.of(self.view.Z)

    @lazy
    def fitted_rows(self) -> np.ndarray:
        """Those that `fits` and `one_group` describe."""
        view = self.view
        return (view.typed if view.typed and view.has_categories else view.narrow).Z[:FITTED_ROWS]

    @lazy
    def table(self) -> FitTable:
        return self._typed_table if self.view.has_categories else FitTable(self.fitted_rows)

    @lazy
    def types(self) -> tuple[list[ColumnType], list[int]]:
        """Of the columns of the typed space, and their numbers of levels."""
        assert self.view.typed
        columns = [self.schema.columns[j] for j in self.view.typed.preparation.order]
        return (
            [column.type if column.is_categorical else "measurement" for column in columns],
            [column.n_levels if column.is_categorical else 0 for column in columns],
        )

    def typed_table(self, rows: np.ndarray) -> FitTable:
        types, n_levels = self.types
        return FitTable(rows, types=types, n_levels=n_levels, pseudo_count=_PSEUDO_COUNT)

    @lazy
    def _typed_table(self) -> FitTable:
        assert self.view.typed
        return self.typed_table(self.view.typed.Z[:FITTED_ROWS])

    @property
    def one_group(self) -> OneGroup | OneTrait:
        return self.one_trait if self.view.has_categories else self._copula

    @lazy
    def _copula(self) -> OneGroup:
        return fit_one_group(
            self.view.Z[:FITTED_ROWS] if self.view.has_categories else self.fitted_rows
        )

    @lazy
    def one_trait(self) -> OneTrait:
        assert self.view.typed
        return fit_one_trait(self.view.typed.Z[:FITTED_ROWS], *self.types)

    def simulate_one_group(self, n_rows: int, seed: Any) -> np.ndarray:
        """Rows of the view. Components beyond those that were modelled are drawn as noise."""
        rng = np.random.default_rng(seed)
        leading = self._copula.simulate(n_rows, rng)
        rest = self.view.Z[:, leading.shape[1] :].std(axis=0)
        return np.column_stack([leading, rest * rng.standard_normal((n_rows, len(rest)))])

    @lazy
    def latent_classes(self) -> list[Mixture]:
        if not self.view.typed:
            return []
        measured = self.types[0].count("measurement")
        shapes = ["VVI", *["EEI"] * (measured > 0), *["EEE"] * (1 < measured <= WIDEST)]
        return mixtures.search_grid(self._typed_table, shapes)

    @lazy
    def first_fits(self) -> list[Mixture]:
        return self.latent_classes if self.view.has_categories else mixtures.first_fits(self.table)

    @lazy
    def fits(self) -> list[Mixture]:
        """The mixtures whose BIC compares with that of `one_group`."""
        if self.view.has_categories:
            return self.latent_classes
        starts = [
            c.labels[:FITTED_ROWS]
            for c in self._k_means
            if c.prominence > 0.1 or c.k in _SERIES[::2]
        ]
        return mixtures.extended(self.table, self.first_fits, starts)

    @property
    def best_single(self) -> Mixture:
        """The best fit with one component, which may have heavy tails or noise."""
        return best_of(fit for fit in self.fits if fit.k == 1)

    @lazy
    def pruned(self) -> tuple[Mixture | None, list[float]]:
        """What a variational fit leaves, and all its weights. It is not run for many components."""
        offered = min(max(8, best_of(self.fits).k + 2), len(self.fitted_rows) // 2)
        if offered > 16 or self.view.has_categories:
            return None, []
        return mixtures.prune(self.table, self.fitted_rows, offered)

    @lazy
    def _most_groups(self) -> int:
        """A few times the K at which modularity peaks, as it merges small groups too soon."""
        tree, resolution_one = self.modularity_tree, np.log(self._shared.degrees.sum())
        natural = len(tree.sets[0]) - np.count_nonzero(tree.heights < resolution_one)
        reach = 1.3 if self.graph.dimension < 5 else 2.5
        return min(max(8, round(natural * reach)), len(self.view.Z) // 5)

    @lazy
    def _sizes(self) -> list[int]:
        """In a few columns, modularity also cuts one cloud into many: there, ask the mixtures."""
        most = self._most_groups
        if not self.view.space.preparation.projection:
            is_many = mixtures.has_many_components(self.first_fits)
            most = min(most, 6 * self.view.Z.shape[1] + 24 if is_many else 14)
        return sorted({2, *self.wanted, *(k for k in _SERIES if k <= most)})

    @lazy
    def _shared(self) -> Communities:
        return Communities.of(self.graph)

    @lazy
    def modularity_tree(self) -> Tree:
        return self._shared.tree("modularity")

    def _communities(self) -> Iterator[Candidate]:
        trees = {
            "modularity": self.modularity_tree,
            "conductance": self._shared.tree("conductance"),
        }
        for (name, tree), sizes in zip(trees.items(), (self._sizes, range(2, 7)), strict=True):
            for k in tree.sizes(sizes, 2, self._most_groups):
                yield Candidate(
                    self._shared.cut(tree, k, name), "graph", name, prominence=tree.rise(k)
                )

    @lazy
    def _k_means(self) -> list[Candidate]:
        Z, name = self.view.Z, "k-means"
        if Z.shape[1] > 10 and self.is_first and self.view.space.preparation.projection:
            Z, name = directions(Z), "spherical"
        tree = ward_tree(Z, min(len(Z) - 1, max(self._sizes[-1], self._most_groups) + 1))
        return [
            Candidate(lloyd(Z, tree.labels(k)), "k-means", name, prominence=tree.rise(k))
            for k in tree.sizes(self._sizes, 3, MOST_GROUPS)
        ] + [Candidate(equal_slices(Z, k), "k-means", "equal slices") for k in self.wanted]

    def _density_clusters(self) -> Iterator[Candidate]:
        for name, scale in _DENSITY_SCALES.items():
            if scale <= len(self.view.Z) // 5:
                tree = density_tree(self.graph, scale)
                for k in tree.sizes(
                    range(2, 13 if self.graph.dimension < 3 else 5), 2, self._most_groups
                ):
                    if tree.height(k - 1) > 1 + min(k, 12) / 40:  # lower borders are plainly chance
                        yield Candidate(
                            renumbered(tree.labels(k)), "density", name, prominence=tree.rise(k)
                        )

    def _of_mixtures(self) -> Iterator[Candidate]:
        for fit in self.latent_classes:
            if self.view.typed and fit.k > 1 and not fit.failure:
                yield _of_components("latent classes", fit, fit.assign(self.view.typed.Z))
        if self.view.has_categories:
            return
        Z = self.view.narrow.Z
        sound = [f for f in self.fits if f.k > 1 and not f.failure and f.noise_weight < _MOST_NOISE]
        for fit in sorted(sound, key=lambda fit: fit.bic):
            yield _of_components(
                "student" if fit.spec.student else "gaussian", fit, components_of(fit, Z)
            )
        if sound and (best := best_of(sound)).k > 2:
            yield from _merges(best, Z)
        if self.is_first and sound and (left := self.pruned[0]):
            yield _of_components("variational", left, left.assign(Z))


def cut_by(candidate: Candidate, Z: np.ndarray) -> np.ndarray:
    """Labels for other rows, by the method of a candidate that is no mixture, at its K."""
    if candidate.model == "equal slices":
        return equal_slices(Z, candidate.k)
    if candidate.family == "k-means":
        Z = directions(Z) if candidate.model == "spherical" else Z
        return lloyd(Z, ward_tree(Z, min(candidate.k, len(Z) - 1)).leaves)
    graph = NeighbourGraph.of(Z)
    if candidate.family == "density":
        return density_tree(graph, _DENSITY_SCALES[candidate.model]).labels(candidate.k)
    shared = Communities.of(graph)
    return shared.cut(shared.tree(candidate.model), candidate.k, candidate.model)


def components_of(fit: Mixture, Z: np.ndarray) -> np.ndarray:
    """Each row's likeliest component, noise aside."""
    return fit.responsibilities(Z)[:, : fit.k].argmax(axis=1) if fit.spec.noise else fit.assign(Z)


def _of_components(
    family: Family, fit: Mixture, components: np.ndarray, sets: np.ndarray | None = None
) -> Candidate:
    """The groups that `sets` make of a mixture's components: by default, one each."""
    sets = np.arange(fit.k) if sets is None else sets
    labels = renumbered(sets[components])
    clusters = np.zeros(fit.k, np.int64)  # a component that wins no row goes to the largest group
    clusters[sets[components]] = labels
    name = fit.spec.shape + " + noise" * fit.spec.noise + f", from {fit.k}" * (family == "merged")
    return Candidate(labels, family, name, fit, clusters[sets])


def _merges(fit: Mixture, Z: np.ndarray) -> Iterator[Candidate]:
    """Components joined by their overlap (Hennig 2010), and where no dip lies between them."""
    shares = fit.responsibilities(Z)[:, : fit.k]
    components, overlaps = shares.argmax(axis=1), shares.T @ shares + 1e-9
    a, b = np.nonzero(np.triu(overlaps > 0.3, 1))
    partition = Partitions(components[None].astype(np.int32), np.array([fit.k]))
    dips, distances = Moments(Z, partition).dips(a, b), np.full(overlaps.shape, np.inf)
    distances[a, b] = distances[b, a] = np.log1p(dips.z + 1 - dips.depth)
    for tree in (
        similarity_tree(components, overlaps, shares.sum(axis=0) + 1e-9, np.minimum),
        single_linkage_tree(components, distances),
    ):
        for k in tree.sizes(range(2, 7), 2, fit.k):
            if k < fit.k:
                yield replace(
                    _of_components("merged", fit, components, tree.cut(k)), prominence=tree.rise(k)
                )
