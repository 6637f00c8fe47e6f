"""The rules for untidy files must never bite a tidy one."""

import io

import numpy as np
import pandas as pd
import pytest

from clustervet.tables.opening import open_table

WORDS = ["Faro", "a, b", "x;y", "Total", "New York City", "#4", "note: none", "Average", "5 a day"]
MAKERS = [
    lambda rng, n: rng.normal(0, 50, n),
    lambda rng, n: rng.lognormal(5, 2, n).round(2),
    lambda rng, n: rng.integers(1, 6, n),
    lambda rng, n: rng.poisson(0.3, n),
    lambda rng, n: rng.integers(0, 5000, n),
    lambda rng, n: rng.integers(1990, 2025, n),
]


def random_frame(rng):
    n_rows = rng.choice([8, 30, 200])
    columns = [MAKERS[index](rng, n_rows) for index in rng.integers(0, 6, rng.integers(1, 6))]
    frame = pd.DataFrame({f"v{index}": cells for index, cells in enumerate(columns)})
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.15])).convert_dtypes()
    if rng.random() < 0.5:
        frame.insert(rng.integers(0, len(columns) + 1), "word", rng.choice(WORDS, n_rows))
    return frame.dropna(how="all")


@pytest.mark.parametrize("separator", ",;\t")
def test_random_frames_survive_a_round_trip(separator):
    rng = np.random.default_rng(ord(separator))
    for _ in range(150):
        frame = random_frame(rng)
        decimal = "," if separator != "," and rng.random() < 0.5 else "."
        gap = rng.choice(["", "NA"])
        content = frame.to_csv(sep=separator, decimal=decimal, na_rep=gap, index=False)
        table = open_table(io.StringIO(content))
        assert (table.names, table.n_rows) == (list(frame), len(frame)), content
        numbers = frame.drop(columns="word", errors="ignore")
        expected = numbers.to_numpy(float, na_value=np.nan)
        np.testing.assert_array_equal(table.values(list(numbers)), expected, content)
