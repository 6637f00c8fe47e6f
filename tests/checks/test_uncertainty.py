import numpy as np
import pytest
from scipy.stats import ttest_rel

from clustervet.checks.uncertainty import Estimate, paired_difference


def test_a_paired_difference_is_the_paired_t_test():
    shared, first, second = np.random.default_rng(0).normal(size=(3, 50))
    found = paired_difference(9 * shared + first, 9 * shared + second)
    assert found.value / found.error == pytest.approx(ttest_rel(first, second).statistic)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.7123, 0.0512, "0.71 ± 0.05"),
        (-0.7123, 0.0149, "−0.712 ± 0.015"),
        (-0.001, 0.3, "0.0 ± 0.3"),
        (12345.6, 420, "12,300 ± 400"),
        (0.5, np.nan, "0.5"),
    ],
)
def test_a_value_is_rounded_to_its_error(value, error, text):
    assert str(Estimate(value, error)) == text
