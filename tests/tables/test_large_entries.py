"""Each public call gives the same answer on a large source as on the array."""

import numpy as np
import pytest

import clustervet as cv

every_source = pytest.mark.parametrize("source", ["memmap", "folder", "glob", "array", "frame"])


@pytest.fixture(scope="module")
def in_memory(values):
    return cv.select(values)


@every_source
@pytest.mark.parametrize("name", ["GaussianMixture", "BayesianGaussianMixture", "StudentMixture"])
def test_estimators(name, source, sources, values):
    expected, found = (
        getattr(cv, name)(n_components=3, random_state=0).fit(data)
        for data in (values, sources[source])
    )
    np.testing.assert_allclose(found.means_, expected.means_, atol=1e-6)
    np.testing.assert_array_equal(found.predict(sources[source]), expected.predict(values))
    assert found.score(sources[source]) == pytest.approx(expected.score(values))


@every_source
def test_compare_mixtures(source, sources, values):
    expected, found = (
        cv.compare_mixtures(data, k=[1, 3], covariance_types=["VVV", "EII"])
        for data in (values, sources[source])
    )
    np.testing.assert_allclose(found["bic"], expected["bic"], rtol=1e-8)


@every_source
def test_select_and_assign(source, sources, values, in_memory):
    found = cv.select(sources[source])
    assert found.verdict == in_memory.verdict
    np.testing.assert_array_equal(found.labels, in_memory.labels)
    np.testing.assert_array_equal(found.assign(sources[source]).cluster, in_memory.labels)


@every_source
def test_validate(source, sources, values):
    expected, found = (
        cv.validate(cv.GaussianMixture(random_state=0), data, {"n_components": [1, 3]})
        for data in (values, sources[source])
    )
    assert found.best_params == expected.best_params == {"n_components": 3}
