"""The decision: questions asked in order, each settled by its own evidence."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from clustervet.decision.borders import structure_of, survey_borders, with_local_dips
from clustervet.decision.parsimony import (
    fewest_components,
    merit,
    paying_components,
    plainest_shape,
)
from clustervet.decision.records import Border, Structure
from clustervet.decision.search import best_of
from clustervet.decision.study import MOST_NOISE, Study
from clustervet.graph.islands import find_islands
from clustervet.graph.merging import AGREEMENT, BLOBS_Z, Division, connect, divide_islands
from clustervet.mixture.model import Mixture
from clustervet.selection.following import by_landmarks
from clustervet.selection.model import Grouping

LEAST_GAIN = 0.01  # nats a row over one group; less is a flaw in its margins, not a second group
GAIN_ERRORS = 1.5
OUTLINE_COLUMNS = 3  # up to here, a chain of components is more often an outline than groups
SURFACE = 0.75  # of the columns; rows of a lower dimension lie on a shape that needs tiles
SURE_Z = 4.5  # a valley this clear counts like a gap, even where no mixture fits well
ONE_GROUP_TABLES = 5
TRACED = 0.995  # of rows, for joined components to stand in for landmarks

Basis = Literal["one group", "borders", "components", "joining", "request"]


@dataclass(frozen=True, eq=False)
class Answer:
    """A grouping of a study's rows, and what it rests on."""

    study: Study
    grouping: Grouping
    basis: Basis
    is_supported: bool = True  # whether the table holds groups at all

    @property
    def k(self) -> int:
        return self.grouping.k

    @cached_property
    def labels(self) -> np.ndarray:
        return self.grouping.assign(self.study.Z)

    @cached_property
    def borders(self) -> list[Border]:
        Z, near = self.study.Z, self.study.near
        borders = survey_borders(Z, near, self.labels)
        if self.basis != "borders" or self.grouping.is_plain:
            return borders
        return with_local_dips(borders, Z, near, self.labels, self.grouping.mixture.assign(Z))

    @property
    def structure(self) -> Structure:
        return structure_of(self.borders) if self.is_supported and self.k > 1 else "none"

    def by_size(self) -> "Answer":
        """With the largest group as 0, and without any that holds no row."""
        sizes = np.bincount(self.labels + 1, minlength=self.k + 1)[1:]
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        names = np.minimum(ranks, max(int(np.count_nonzero(sizes)) - 1, 0))
        return replace(self, grouping=self.grouping.renamed(names))


def decide(study: Study) -> Answer:
    if not study.rivals:
        return one_group(study)
    fine = fewest_components(study, study.rivals)
    if not mixtures_win(study):
        return _gaps_alone(study, fine) or one_group(study)
    islands = study.islands_given_groups
    division = divide(study, islands, fine)
    rivals = [f for f in study.rivals if f.k >= division.k and f.bic < study.one_group_bic]
    if division.k == 1:
        fit = plainest_shape(study, rivals, paying_components(study, rivals).k)
        return Answer(study, Grouping.of(fit), "components").by_size()
    if rivals and study.Z.shape[1] > OUTLINE_COLUMNS:
        fit = paying_components(study, rivals)
        is_surface = islands.any() and study.near.dimension(32) < SURFACE * study.Z.shape[1]
        are_tiles = is_surface and fit.k > 2 * division.k and division.typical_z < BLOBS_Z
        if fit.k > division.k and not are_tiles:
            return Answer(study, Grouping.of(fit), "components").by_size()
    return Answer(study, as_grouping(study, division, fine), "borders").by_size()


def one_group(study: Study) -> Answer:
    density = study.fits[0]
    return Answer(study, Grouping(1, density, np.zeros(density.k, np.int64)), "one group", False)


def mixtures_win(study: Study) -> bool:
    rivals = study.rivals
    return bool(rivals) and beats_one_group(study, best_of(rivals)) and not is_outline(study)


def beats_one_group(study: Study, fit: Mixture) -> bool:
    gain = study.gain(fit)
    return gain.value > max(LEAST_GAIN, GAIN_ERRORS * gain.error)


def is_outline(study: Study) -> bool:
    """Whether no mixture's lead outlasts the charge for doubt, as when tiles pave a disc."""
    single = -study.one_group_bic / 2 / len(study.Z)
    return 1 < study.Z.shape[1] <= OUTLINE_COLUMNS and max(map(merit, study.rivals)) <= single


def divide(study: Study, islands: np.ndarray, fit: Mixture) -> Division:
    return divide_islands(study.Z, study.near, islands, fit, study.Z.shape[1] <= OUTLINE_COLUMNS)


def as_grouping(study: Study, division: Division, fit: Mixture) -> Grouping:
    """By the components if they trace the groups, as their borders are smoother; else by rows."""
    joined = Grouping(division.k, fit, division.owners)
    if len(set(division.owners)) == division.k:
        is_chain = fit.k > division.k and study.Z.shape[1] <= OUTLINE_COLUMNS
        traced = (joined.assign(study.Z) == division.labels).mean()
        if traced >= (TRACED if is_chain else AGREEMENT):
            return replace(joined, has_noise=fit.spec.noise)
    return by_landmarks(study, division.labels, division.k, fit)


def _gaps_alone(study: Study, fine: Mixture) -> Answer | None:
    """Groups with sharp edges fit no mixture well. Their gaps count if one group shows none."""
    division = divide(study, study.islands, fine)
    if division.k == 1:
        return None
    answer = Answer(study, as_grouping(study, division, fine), "joining").by_size()
    if division.k > study.islands.max() + 1:
        touching = [
            border.groups for border in answer.borders if border.kind != "gap" and border.z < SURE_Z
        ]
        joined = answer.grouping.renamed(connect(answer.k, touching)[0])
        answer = replace(answer, grouping=joined).by_size()
    # Strays around one group are noise, even where they leave a gap.
    is_core = study.ellipse.assign(study.Z) >= 0
    cores = sum(is_core[answer.labels == group].mean() > 0.5 for group in range(answer.k))
    is_noisy = study.ellipse.noise_weight < MOST_NOISE and study.ellipse.bic < fine.bic
    if answer.k == 1 or (cores < 2 and is_noisy):
        return None
    simulated = (study.simulate_one_group(replicate) for replicate in range(ONE_GROUP_TABLES))
    return (
        None if any(find_islands(Z).any() for Z in simulated) else replace(answer, basis="borders")
    )
