"""What the tests compare: half of the rows, and rows simulated from a fit to the other half."""

from typing import Any, NamedTuple

import numpy as np

# Errors of fit cancel only to first order. What is left, by simulation, raises a test's variance
# by at most about this many parts in n.
_ROUGH_FIT_ROWS = 50


class Half(NamedTuple):
    real: np.ndarray  # (n, d)
    simulated: np.ndarray  # (m, d)

    def take(self, columns: np.ndarray) -> "Half":
        """Those `columns`, which are in ascending order."""
        whole = len(columns) == self.real.shape[1]
        return self if whole else Half(self.real[:, columns], self.simulated[:, columns])


def effective_rows(n_real: Any, n_simulated: Any) -> Any:
    """The rows of a one-sample test that is as precise as this comparison of two samples."""
    return n_real * n_simulated / (n_real + n_simulated) * n_real / (n_real + _ROUGH_FIT_ROWS)
