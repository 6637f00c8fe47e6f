"""Small dense algebra and special functions, as loops that need neither LAPACK nor the GIL."""

import math

import numpy as np

from clustervet.kernels.jit import routine

_ROTATION_TOLERANCE = 1e-7  # a correlation this small moves the likelihood by its square


@routine
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy a vector."""
    for i in range(len(source)):
        target[i] = source[i]


@routine
def keep_positive(extrapolated: np.ndarray, plain: np.ndarray) -> None:
    """Let counts that are fading fade faster than a `plain` step would, but not go below 0."""
    for i in range(len(plain)):
        if extrapolated[i] < 0.1 * plain[i]:
            extrapolated[i] = 0.1 * plain[i]


@routine
def invert_root(matrix: np.ndarray, size: int, factor: np.ndarray) -> float:
    """Write the inverse Cholesky factor F of `matrix[:size, :size]`, and return ln |F|.

    Only lower triangles are read and written. NaN means that the matrix is not positive definite.
    """
    log_scale = 0.0
    for i in range(size):
        # Row i of the Cholesky factor goes where row i of its inverse will be.
        pivot = matrix[i, i]
        for j in range(i):
            value = 0.0
            for m in range(j + 1):
                value += factor[j, m] * matrix[i, m]
            factor[i, j] = value
            pivot -= value * value
        if not 0.0 < pivot < math.inf:
            return math.nan
        scale = 1.0 / math.sqrt(pivot)
        for j in range(i):
            value = -scale * factor[i, j]
            factor[i, j] = 0.0
            for m in range(j + 1):
                factor[i, m] += value * factor[j, m]
        factor[i, i] = scale
        log_scale += math.log(scale)
    return log_scale


@routine
def square_root_product(factor: np.ndarray, size: int, product: np.ndarray) -> None:
    """Write F'F, for the lower triangular F in `factor[:size, :size]`."""
    for i in range(size):
        row = product[i, : i + 1]
        for j in range(len(row)):
            row[j] = 0.0
        for m in range(i, size):
            add_multiple(factor[m, i], factor[m], row)
        for j in range(i):
            product[j, i] = row[j]


@routine
def add_multiple(multiple: float, source: np.ndarray, target: np.ndarray) -> None:
    """Add a multiple of the first `len(target)` entries of `source` to `target`."""
    for j in range(len(target)):
        target[j] += multiple * source[j]


@routine
def inner(left: np.ndarray, right: np.ndarray) -> float:
    """The dot product of two vectors."""
    value = 0.0
    for i in range(len(left)):
        value += left[i] * right[i]
    return value


@routine
def change_axes(matrix: np.ndarray, axes: np.ndarray, spare: np.ndarray, out: np.ndarray) -> None:
    """Write `axes @ matrix @ axes.T`, for a symmetric matrix."""
    for i in range(len(axes)):
        for j in range(len(axes)):
            spare[j] = inner(axes[i], matrix[j])
        for j in range(i + 1):
            out[i, j] = out[j, i] = inner(spare, axes[j])


@routine
def sweep(matrices: np.ndarray, costs: np.ndarray, axes: np.ndarray) -> bool:
    """Turn each pair of axes to minimise the sum of `costs[k, i] * matrices[k, i, i]`.

    The symmetric `matrices` (m, d, d) turn with the `axes` (one a row). With one matrix and rising
    costs this is Jacobi's method, and sorts the eigenvalues too. Returns whether anything turned.
    """
    turned = False
    for i in range(len(axes)):
        for j in range(i):
            along = across = size = 0.0
            for k in range(len(matrices)):
                cost = costs[k, i] - costs[k, j]
                along += cost * 0.5 * (matrices[k, j, j] - matrices[k, i, i])
                across -= cost * matrices[k, i, j]
                size += abs(cost) * math.sqrt(abs(matrices[k, i, i] * matrices[k, j, j]))
            if not max(abs(across), -along) > _ROTATION_TOLERANCE * size:
                continue
            turned = True
            # (along, across) points at twice the best angle.
            length = math.sqrt(along * along + across * across)
            larger = math.sqrt(0.5 + 0.5 * abs(along) / length)
            smaller = 0.5 * across / (length * larger)
            cos, sin = (larger, smaller) if along >= 0.0 else (smaller, larger)
            _turn_rows(axes, i, j, cos, sin)
            for k in range(len(matrices)):
                matrix = matrices[k]
                _turn_rows(matrix, i, j, cos, sin)
                corner = cos * matrix[i, j] - sin * matrix[i, i]
                matrix[i, i] = cos * matrix[i, i] + sin * matrix[i, j]
                matrix[j, j] = cos * matrix[j, j] - sin * matrix[j, i]
                matrix[i, j] = matrix[j, i] = corner
                for m in range(len(axes)):
                    matrix[m, i] = matrix[i, m]
                    matrix[m, j] = matrix[j, m]
    return turned


@routine
def _turn_rows(matrix: np.ndarray, i: int, j: int, cos: float, sin: float) -> None:
    for m in range(len(matrix)):
        upper, lower = matrix[i, m], matrix[j, m]
        matrix[i, m] = cos * upper + sin * lower
        matrix[j, m] = cos * lower - sin * upper


@routine
def digamma(x: float) -> float:
    """By recurrence up to 12, then the asymptotic series."""
    value = 0.0
    while x < 12.0:
        value -= 1.0 / x
        x += 1.0
    y = 1.0 / (x * x)
    series = y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y * (1 / 240 - y / 132))))
    return value + math.log(x) - 0.5 / x - series
