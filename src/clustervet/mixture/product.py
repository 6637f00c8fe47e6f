"""K components that are each a product of families, laid out as the kernels read them."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from clustervet.kernels import records
from clustervet.kernels.gaussian.records import COMPLETE
from clustervet.kernels.lanes import aligned
from clustervet.kernels.linking import BLOCK_SIZE, PARAMETERS, STATISTICS, WORK, Place, allot
from clustervet.kernels.passes import normalise
from clustervet.mixture.families.base import Family

# Linking a part compiles it, so each job links those that it calls and no others.
SCORING = (records.ADD_LOG_DENSITY, COMPLETE)
GATHERING = (*SCORING, records.ADD_STATISTICS)
FITTING = None  # all of them


class Arrays:
    """One family's arrays, as attributes. They are views, and keep the buffers' leading axes."""

    def __init__(self, k: int, block: np.ndarray, places: dict[str, Place], *buffers: Any) -> None:
        self.k, self.block, self._places, self._buffers = k, block, places, buffers
        self.parameters, _, self.work = buffers

    def __getattr__(self, name: str) -> np.ndarray:
        buffer, offset, shape = self._places[name]
        view = self._buffers[buffer][..., offset : offset + math.prod(shape)]
        return view if len(shape) < 2 else view.reshape(view.shape[:-1] + shape)


class Product:
    def __init__(self, families: tuple[Family, ...], k: int) -> None:
        self.families, self.k = families, k
        self._sizes = [0, 0, 0]
        self._blocks = np.zeros((len(families), BLOCK_SIZE), np.int64)
        self._places: list[dict[str, Place]] = []
        self._linked: dict[Any, np.ndarray] = {}
        common: dict[str, Place] = {}
        for family, block in zip(families, self._blocks, strict=True):
            allot(records.COMMON_RECORDS, records.common_shapes(k), common, self._sizes, block)
            self._places.append(dict(common))
            allot(family.records, family.shapes(k), self._places[-1], self._sizes, block)

    def __reduce__(self) -> tuple[Any, ...]:
        return product_of, (self.families, self.k)  # addresses belong to one process

    def new_parameters(self, *count: int) -> np.ndarray:
        return aligned(np.zeros, *count, self._sizes[PARAMETERS])

    def new_statistics(self, *count: int) -> np.ndarray:
        return aligned(np.zeros, *count, self._sizes[STATISTICS])

    def new_work(self) -> np.ndarray:
        return aligned(np.empty, self._sizes[WORK])

    def blocks(self, job: tuple[int, ...] | None, incomplete: bool) -> np.ndarray:
        """Each family's block, with the addresses of the parts that `job` needs."""
        if (job, incomplete) not in self._linked:
            blocks = self._blocks.copy()
            blocks[:, records.NORMALISE] = normalise.address
            for family, block in zip(self.families, blocks, strict=True):
                for place, part in family.parts(incomplete).items():
                    if job is FITTING or place in job:
                        block[place] = part.address
            self._linked[job, incomplete] = blocks
        return self._linked[job, incomplete]

    def arrays(
        self, parameters: Any, statistics: Any = None, work: Any = None, blocks: Any = None
    ) -> list[tuple[Family, Arrays]]:
        """Each family, with its arrays in these buffers. Every family has the common ones."""
        blocks = self._blocks if blocks is None else blocks
        return [
            (family, Arrays(self.k, blocks[i], self._places[i], parameters, statistics, work))
            for i, family in enumerate(self.families)
        ]


@lru_cache(1024)
def product_of(families: tuple[Family, ...], k: int) -> Product:
    return Product(families, k)
