"""Ordered categories, by the adjacent-category logit (Agresti 2010, chapter 4).

In component k, ln p(level) is a term for the level, which all components share, plus k's own slope
times the level's rank. So a component costs one parameter a column, and not one a level. A
variational fit has no conjugate prior for that, and gives every level a Dirichlet parameter.
"""

from typing import ClassVar

from clustervet.kernels import categorical, records
from clustervet.kernels.linking import Part
from clustervet.mixture.families.nominal import Nominal
from clustervet.tables.schema import ColumnType


class Ordinal(Nominal):
    type: ClassVar[ColumnType] = "ordinal"

    @property
    def closed_form(self) -> bool:
        return self.variational

    def n_parameters(self, k: int) -> int:
        return sum(levels - 1 + k - 1 for levels in self.n_levels if levels > 1)

    def parts(self, incomplete: bool) -> dict[int, Part]:
        parts = super().parts(incomplete)
        if not self.variational:
            parts[records.M_STEP] = categorical.ordinal_m_step
            parts[records.SUMMARISE] = categorical.accept_ordinal
        return parts
