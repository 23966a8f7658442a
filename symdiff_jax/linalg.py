"""Least squares for kernels, at sizes where a call to LAPACK would cost more than the work."""

import numpy as np

from symdiff_jax.compiled import helper, hot, reduction

_DEPENDENT = 1e-13  # A pivot this small, against its diagonal entry, marks a redundant row.


@reduction
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@hot
def fill_gram(rows: np.ndarray, gram: np.ndarray) -> None:
    """Writes the lower triangle of `rows @ rows.T`."""
    for j in range(len(rows)):
        for k in range(j + 1):
            gram[j, k] = dot(rows[j], rows[k])


@hot
def eliminate(gram: np.ndarray, size: int, target: int, factor: np.ndarray, ridge: np.ndarray) -> float:
    """Cholesky elimination of the first `size` rows of a Gram matrix from its row `target`.

    Row `size` of `factor` receives the target's coordinates in the orthogonalised rows. Redundant
    rows are passed over. Returns the residual sum of squares.
    """
    left = gram[target, target]
    for j in range(size + 1):
        source = j if j < size else target
        for k in range(min(j + 1, size)):
            total = gram[source, k]
            for i in range(k):
                total -= factor[j, i] * factor[k, i]
            if k < j:
                factor[j, k] = total * factor[k, k]
            else:  # The diagonal holds reciprocals.
                total += ridge[j]
                factor[j, j] = 1 / np.sqrt(total) if total > _DEPENDENT * gram[j, j] else 0.0
    for k in range(size):
        left -= factor[size, k] ** 2
    return 0.0 if left < 0 else left


@hot
def back_substitute(factor: np.ndarray, size: int, solution: np.ndarray) -> None:
    """After `eliminate`, writes the least-squares coefficients."""
    for j in range(size - 1, -1, -1):
        total = factor[size, j]
        for k in range(j + 1, size):
            total -= factor[k, j] * solution[k]
        solution[j] = total * factor[j, j]


@helper
def regress(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regresses the last row on the others.

    Returns the coefficients, and the root mean square residual after each row joins the fit.
    """
    size = len(rows) - 1
    gram, factor = np.empty((size + 1, size + 1)), np.empty((size + 1, size + 1))
    coefficients, residuals = np.zeros(size), np.empty(size)
    fill_gram(rows, gram)
    left = eliminate(gram, size, size, factor, coefficients)
    back_substitute(factor, size, coefficients)
    for k in range(size - 1, -1, -1):
        residuals[k] = np.sqrt(left / rows.shape[1])
        left += factor[size, k] ** 2
    return coefficients, residuals
