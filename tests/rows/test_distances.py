import numpy as np
import pytest
from scipy.spatial.distance import cdist

from clustervet.rows.distances import nearest_neighbours


@pytest.mark.parametrize("d", [1, 4, 7, 60])
@pytest.mark.parametrize("k", [1, 5])
def test_neighbours_match_brute_force_with_copies_and_an_offset(d, k):
    rng = np.random.default_rng(d)
    points, queries = rng.normal(1e8, 1, (900, d)), rng.normal(1e8, 1, (150, d))
    points[:10] = points[0]
    among = cdist(points, points) + np.diag(np.full(900, np.inf))
    for asked, expected in [(queries, cdist(queries, points)), (None, among)]:
        distances, positions = nearest_neighbours(points, k, asked)
        assert distances == pytest.approx(np.sort(expected)[:, :k], abs=1e-9)
        assert distances == pytest.approx(np.take_along_axis(expected, positions, 1), abs=1e-9)
