"""From a table to its scored candidates. `select`, `segment` and `check` all start here."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from clustervet.decision.answer import ONE_GROUP, Answer, Bounds, decide, ranking
from clustervet.decision.candidates import Candidate, Search
from clustervet.decision.evidence.table import EvidenceTable, Measures, tabulate
from clustervet.decision.mixtures import best_of
from clustervet.decision.records import Grounds
from clustervet.decision.scores import Scores, fitted_scorer
from clustervet.errors import InputError
from clustervet.graph.partitions import rand_index
from clustervet.phrasing import counted
from clustervet.prepare.sample import SEARCH_ROWS, SearchSample, draw_sample
from clustervet.prepare.views import Scale, views_of
from clustervet.rows.lazy import lazy
from clustervet.rows.pool import thread_map
from clustervet.tables.roles import ColumnRole, choose_columns
from clustervet.tables.table import Table

_ECHO_SCORE, _ECHO_RAND = 0.1, 0.5
_FIRST_STEPS = ("first_fits", "modularity_tree", "one_group")  # of a Search; none needs another


@dataclass(frozen=True, eq=False)
class Analysis:
    roles: list[ColumnRole]
    sample: SearchSample
    searches: list[Search]  # one for each view
    measured: dict[Search, Measures] = field(default_factory=dict)  # shared with analyses like it

    def covering(self, bounds: Bounds, min_share: float = 0.0) -> "Analysis":
        """With more candidates, if K-Means has none within `bounds` whose groups are that large."""
        low, n = max(bounds.low, 2), len(self.sample.positions)
        if 2 * low > n:
            raise InputError(f"{low} groups need {2 * low} distinct rows; there are {n}.")
        within = [
            each for each in self.candidates if each.family == "k-means" and bounds.allow(each.k)
        ]
        if any(np.bincount(each.labels).min() >= 1.5 * min_share * n for each in within):
            return self
        wanted = low, min(bounds.high, 2 * low, n // 2)
        return replace(self, searches=[replace(search, wanted=wanted) for search in self.searches])

    @lazy
    def candidates(self) -> list[Candidate]:
        steps = [(step, search) for step in _FIRST_STEPS for search in self.searches]
        thread_map(lambda each: getattr(each[1], each[0]), steps)
        return [each for pool in thread_map(_pool, self.searches) for each in pool]

    @lazy
    def evidence(self) -> EvidenceTable:
        searches = [search for search in self.searches if self.candidates and search.candidates]
        new = [search for search in searches if search not in self.measured]
        self.measured.update(zip(new, thread_map(Measures.of, new), strict=True))
        return tabulate([self.measured[search] for search in searches])

    @lazy
    def scores(self) -> Scores:
        return fitted_scorer().score(self.evidence)

    @lazy
    def answer(self) -> Answer:
        return decide(self.evidence, self.scores)

    def without_echoes(self) -> "Analysis":
        """That of the measurements alone, if they give groups that the categories only echo."""
        searches = [search for search in self.searches if not search.view.has_categories]
        if len(searches) in (0, len(self.searches)):
            return self
        alone, (_, found) = replace(self, searches=searches), self.candidate(self.answer.chosen)
        if alone.answer.chosen == ONE_GROUP:
            return self
        rand = rand_index(found.labels, alone.candidates[alone.answer.chosen].labels)
        scores = [each.scores.agreement.max() for each in (alone, self)]
        is_clear = alone.answer.confidence == "high" and scores[0] > scores[1] - _ECHO_SCORE
        return alone if is_clear or rand >= _ECHO_RAND else self

    def candidate(self, index: int) -> tuple[Search, Candidate]:
        """A candidate, or ONE_GROUP, and the search in whose view it lies."""
        if index != ONE_GROUP:
            candidate = self.candidates[index]
            return next(s for s in self.searches if candidate in s.candidates), candidate
        first = self.searches[0]
        comparable = [search for search in self.searches if search.view.log_jacobian is not None]
        search = max(comparable, key=_one_group_likelihood, default=first)
        single = best_of(fit for fit in search.fits if fit.k == 1 and not fit.spec.noise)
        labels = np.zeros(len(search.view.Z), np.int32)
        return search, Candidate(labels, "one group", single.spec.shape, single, labels[:1])

    def grounds(self, index: int) -> Grounds:
        """What settled whether there are groups, and how a candidate compares with the next K."""
        evidence, scores, scorer = self.evidence, self.scores, fitted_scorer()
        if not self.candidates:
            return Grounds(scores.one_group)
        grounds = Grounds(scores.one_group, scorer.grounds_for_one_group(evidence))
        ranked = ranking(evidence, scores)
        if index == ONE_GROUP or not len(others := ranked[evidence.k[ranked] != evidence.k[index]]):
            return grounds
        chosen, runner_up = (
            (int(evidence.k[each]), float(scores.agreement[each].clip(0, 1)))
            for each in (index, others[0])
        )
        for_choice = scorer.grounds_for_choice(evidence, index, others[0])
        return replace(grounds, compared=(chosen, runner_up), for_choice=for_choice)


def analyse(
    table: Table,
    columns: Any = None,
    exclude: Any = None,
    scale: Scale = "auto",
    seed: int = 0,
    wanted_rows: np.ndarray | None = None,
) -> Analysis:
    """The seed only says which rows of a large table are searched. `wanted_rows` always are."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0, not {seed!r}.")
    roles = choose_columns(table, columns, exclude)
    sample = draw_sample(table, roles, int(seed) * (table.n_rows > SEARCH_ROWS), wanted_rows)
    if sample.flat.all():
        raise InputError(
            f"There is too little variation in {table.name}: nearly all rows are equal."
        )
    flat = {sample.schema.names[j] for j in np.flatnonzero(sample.flat)}
    reason = f"constant in a sample of {counted(len(sample.positions), 'row')}"
    roles = [
        replace(role, used=False, is_eligible=False, reason=reason, kind="constant")
        if role.name in flat
        else role
        for role in roles
    ]
    sample = sample.take(np.flatnonzero(~sample.flat))
    used = {role.name for role in roles if role.used}
    if scale == "auto" and used <= set(table.features or ()):
        scale = "common"
    views = views_of(sample, scale, np.array([name in used for name in sample.schema.names]))
    return Analysis(
        roles, sample, [Search(view, sample.schema, view is views[0]) for view in views]
    )


def _pool(search: Search) -> list[Candidate]:
    return search.candidates


def _one_group_likelihood(search: Search) -> float:
    return (search.view.log_jacobian or 0.0) - search.best_single.bic / 2 / len(search.fitted_rows)
