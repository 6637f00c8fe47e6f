"""Growing dense regions downhill from their peaks."""

import numpy as np

from clustervet.kernels.jit import kernel


@kernel
def grow_basins(
    order: np.ndarray,
    neighbours: np.ndarray,
    reach: int,
    smallest: int,
    basin: np.ndarray,
    parent: np.ndarray,
    size: np.ndarray,
    founder: np.ndarray,
) -> None:
    """Visit rows from dense to sparse; each joins its nearest visited neighbour, or starts a basin.

    Basins that meet before both hold `smallest` rows become one. `basin` and `founder` come filled
    with -1, `parent` with 0..n-1 and `size` with 0. On return `basin` names each row's basin, and
    `founder` the row with which a basin reached `smallest`.
    """
    for row in order:
        home = -1
        for rank in range(reach):
            other = basin[neighbours[row, rank]]
            if other < 0:
                continue
            while parent[other] != other:
                other = parent[other]
            if home < 0:
                home = other
            elif other != home and (size[other] < smallest or size[home] < smallest):
                if size[other] > size[home]:
                    other, home = home, other
                parent[other] = home
                size[home] += size[other]
        if home < 0:
            home = row
        basin[row] = home
        size[home] += 1
        if size[home] >= smallest and founder[home] < 0:
            founder[home] = row
    for row in order:
        while parent[basin[row]] != basin[row]:
            basin[row] = parent[basin[row]]
