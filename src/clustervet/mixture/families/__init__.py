"""A family gives one type of column its density. A component is a product of families."""

from functools import lru_cache

from clustervet.mixture.columns import ColumnTypes
from clustervet.mixture.families.base import Family
from clustervet.mixture.families.count import Count
from clustervet.mixture.families.discrete import Discrete
from clustervet.mixture.families.gaussian import Gaussian, layout_of
from clustervet.mixture.families.nominal import Nominal
from clustervet.mixture.families.ordinal import Ordinal
from clustervet.mixture.spec import MixtureSpec


@lru_cache(1024)
def families_of(
    columns: ColumnTypes, spec: MixtureSpec, variational: bool = False
) -> tuple[Family, ...]:
    """The families that have any columns. The Gaussians come first, as they may reorder rows."""
    discrete = discrete_families(columns, variational)
    if not (measured := columns.of("measurement")):
        return discrete
    layout = layout_of(spec.letters(len(measured)))
    return (Gaussian(measured, variational, spec, layout), *discrete)


@lru_cache(64)
def discrete_families(columns: ColumnTypes, variational: bool = False) -> tuple[Discrete, ...]:
    return tuple(
        family(own, variational, tuple(columns.n_levels[column] for column in own))
        for family in (Nominal, Ordinal, Count)
        if (own := columns.of(family.type))
    )
