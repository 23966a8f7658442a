"""Least squares for kernels, at sizes where a call to LAPACK would cost more than the work."""

import numpy as np

from symdiff_jax.support.compiled import helper, hot, reduction

_DEPENDENT = 1e-13  # A pivot this small, against its diagonal entry, marks a redundant row.


@reduction
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@reduction
def total(a: np.ndarray) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i]
    return result


@reduction
def fill_gram(rows: np.ndarray, gram: np.ndarray) -> None:
    """Writes the lower triangle of `rows @ rows.T`."""
    for j in range(len(rows)):
        row = rows[j]
        for k in range(0, j + 1, 4):  # Four sums at once share their loads.
            k1, k2, k3 = min(k + 1, j), min(k + 2, j), min(k + 3, j)
            a, b, c, d = rows[k], rows[k1], rows[k2], rows[k3]
            with_a = with_b = with_c = with_d = 0.0
            for i in range(len(row)):
                with_a += row[i] * a[i]
                with_b += row[i] * b[i]
                with_c += row[i] * c[i]
                with_d += row[i] * d[i]
            gram[j, k], gram[j, k1], gram[j, k2], gram[j, k3] = with_a, with_b, with_c, with_d


@hot
def factorise(gram: np.ndarray, size: int, ridge: np.ndarray, factor: np.ndarray) -> None:
    """The Cholesky factor of a Gram matrix's first `size` rows, with `ridge` added to its diagonal.

    The factor is stored transposed, with reciprocals on its diagonal. Redundant and undefined
    rows get zeros.
    """
    for j in range(size):
        row = factor[j]
        for k in range(j, size):
            row[k] = gram[k, j]
        row[j] += ridge[j]
        tail = row[j:size]
        for i in range(j):
            above, share = factor[i, j:size], factor[i, j]
            for k in range(len(tail)):
                tail[k] -= share * above[k]
        inverse = 1 / np.sqrt(row[j]) if row[j] > _DEPENDENT * gram[j, j] else 0.0
        for k in range(len(tail)):
            tail[k] = tail[k] * inverse if inverse else 0.0
        row[j] = inverse
        for i in range(0 if inverse else j):  # The row may hold NaN, which must not spread.
            factor[i, j] = 0.0


@hot
def project(factor: np.ndarray, size: int, products: np.ndarray, coordinates: np.ndarray) -> None:
    """A target's coordinates in the orthogonalised rows, from its products with the plain ones."""
    for k in range(size):
        coordinates[k] = products[k]
    for j in range(size):
        coordinates[j] = coordinates[j] * factor[j, j] if factor[j, j] else 0.0
        for k in range(j + 1, size):
            coordinates[k] -= coordinates[j] * factor[j, k]


@hot
def back_substitute(factor: np.ndarray, size: int, coordinates: np.ndarray) -> None:
    """Turns coordinates, in place, into the least-squares coefficients of the first `size` rows."""
    for j in range(size - 1, -1, -1):
        total = coordinates[j]
        for k in range(j + 1, size):
            total -= factor[j, k] * coordinates[k]
        coordinates[j] = total * factor[j, j]


@hot
def chebyshev(t: np.ndarray, basis: np.ndarray) -> None:
    """Fills the rows of `basis` with the polynomials of degree 0, 1 and so on."""
    for i in range(len(t)):
        basis[0, i], basis[1, i] = 1.0, t[i]
    for k in range(2, len(basis)):
        for i in range(len(t)):
            basis[k, i] = 2 * t[i] * basis[k - 1, i] - basis[k - 2, i]


@helper
def factorised(rows: np.ndarray, ridge: float) -> np.ndarray:
    """The factor of `rows @ rows.T`, with `ridge` added to its diagonal."""
    size = len(rows)
    gram, factor = np.empty((size, size)), np.empty((size, size))
    fill_gram(rows, gram)
    factorise(gram, size, np.full(size, ridge), factor)
    return factor


@helper
def regress_on(
    rows: np.ndarray, factor: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' coefficients, and the root mean square residual after each joins the fit."""
    size, left = len(rows), dot(y, y)
    coefficients, residuals = np.empty(size), np.empty(size)
    for k in range(size):
        residuals[k] = dot(rows[k], y)
    project(factor, size, residuals, coefficients)
    for k in range(size):
        left -= coefficients[k] ** 2
        residuals[k] = np.sqrt(max(left, 0.0) / len(y))
    back_substitute(factor, size, coefficients)
    return coefficients, residuals


@helper
def regress(rows: np.ndarray, ridge: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Regresses the last row on the others."""
    return regress_on(rows[:-1], factorised(rows[:-1], ridge), rows[-1])
