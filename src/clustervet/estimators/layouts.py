"""Covariances in scikit-learn's four array layouts. Under any other name they are (K, d, d)."""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtri

from clustervet.errors import InputError


def pack(covariances: np.ndarray, covariance_type: str) -> tuple[np.ndarray, ...]:
    """Covariances, precisions and the precisions' upper Cholesky factors, from (K, d, d)."""
    if covariance_type in ("diag", "spherical"):
        variances = covariances.diagonal(0, 1, 2)
        variances = (variances if covariance_type == "diag" else variances[:, 0]).copy()
        return variances, 1 / variances, variances**-0.5
    matrices = covariances[0] if covariance_type == "tied" else covariances
    roots = np.linalg.cholesky(matrices).reshape(-1, *matrices.shape[-2:])
    factors = np.array([dtrtri(root.T)[0] for root in roots]).reshape(matrices.shape)
    return matrices, factors @ factors.mT, factors


def unpack(packed: np.ndarray, covariance_type: str, k: int, d: int) -> np.ndarray:
    """Matrices (K, d, d), from the layout of `covariance_type`."""
    if covariance_type in ("diag", "spherical"):
        return np.reshape(packed, (k, 1, -1)) * np.eye(d)
    return np.broadcast_to(packed, (k, d, d))


def from_precision_factors(factors: Any, covariance_type: str) -> np.ndarray:
    """Covariances, from the precisions' Cholesky factors in the same layout."""
    factors = np.asarray(factors, np.float64)
    if covariance_type in ("diag", "spherical"):
        return factors**-2
    return np.linalg.inv(factors @ factors.mT)


def checked_matrices(
    name: str, value: Any, covariance_type: str, k: int | None, d: int
) -> np.ndarray:
    """A user's positive definite matrices as (K, d, d). With `k=None`, one matrix, as (1, d, d)."""
    shape = {"diag": (d,), "spherical": ()}.get(covariance_type, (d, d))
    if k is not None and covariance_type != "tied":
        shape = (k, *shape)
    matrices = unpack(checked_array(name, value, shape), covariance_type, k or 1, d)
    variances = matrices.diagonal(0, 1, 2)
    if np.all(variances > 0):
        scaled = matrices / np.sqrt(variances[:, :, None] * variances[:, None])
        if np.allclose(scaled, scaled.mT) and np.linalg.eigvalsh(scaled).min() > 0:
            return matrices
    raise InputError(f"{name} must be symmetric and positive definite.")


def checked_array(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.array(value, dtype=np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite numbers of shape {shape}; it has {array.shape}.")
    return array
