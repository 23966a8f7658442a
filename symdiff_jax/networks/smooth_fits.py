"""Two smooth fits of a target, each written out as features.

One is a quadratic plus a polynomial in each variable. The other is a plane plus a curve along one
direction: in logarithms that is `M1 * g(M2)`, and the direction is M2's exponents.
"""

from typing import NamedTuple

import numpy as np

from symdiff_jax.support.compiled import helper, hot
from symdiff_jax.support.linalg import chebyshev, dot, factorised, regress, regress_on

_DEGREE = 7
_RIDGE_DEGREE = 9
_NODES = np.linspace(-0.9, 0.9, 7)
# How many features each fit adds for a variable, for a pair and for the whole.
FIT_FEATURES = (_DEGREE + 6, 2, 5)
RIDGE_FEATURES = (7, 0, 3 * len(_NODES) + 3)


class Sheet(NamedTuple):
    """One problem's features, and how many of each kind have been written."""

    variables: np.ndarray
    pairs: np.ndarray
    whole: np.ndarray
    cursors: np.ndarray


class Basis(NamedTuple):
    """Functions of coordinates that are scaled to [-1, 1].

    Attributes:
        rows: 1, the coordinates, their products in pairs, then Chebyshev polynomials by degree.
        factor: The Cholesky factor of the rows.
        spans: Half of each coordinate's range before scaling.
    """

    rows: np.ndarray
    factor: np.ndarray
    spans: np.ndarray


@helper
def make_basis(coordinates: np.ndarray) -> Basis:
    count, size = coordinates.shape
    at = _quadratic_size(count)
    degree = min(max(2 + (size // 2 - at) // count, 2), _DEGREE)
    rows, spans = np.ones((at + count * (degree - 2), size)), np.empty(count)
    polynomials = np.empty((degree + 1, size))
    for v in range(count):
        low, high, t = coordinates[v].min(), coordinates[v].max(), rows[1 + v]
        spans[v] = (high - low) / 2 + 1e-12
        for i in range(size):
            t[i] = (coordinates[v, i] - (low + high) / 2) / spans[v]
        for other in range(v + 1):
            product, partner = rows[_pair_row(count, v, other)], rows[1 + other]
            for i in range(size):
                product[i] = t[i] * partner[i]
        chebyshev(t, polynomials)
        for k in range(3, degree + 1):
            row, polynomial = rows[at + (k - 3) * count + v], polynomials[k]
            for i in range(size):
                row[i] = polynomial[i]
    return Basis(rows, factorised(rows, 1e-6 if size > 2 * len(rows) else 1e-2), spans)


@helper
def describe_fit(basis: Basis, y: np.ndarray, sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """Returns what is left of y by the whole fit, and by a plane."""
    rows, count, at = basis.rows, len(basis.spans), sheet.cursors
    y = y - y.mean()
    spread = np.sqrt(dot(y, y) / len(y)) + 1e-9
    quadratic = _quadratic_size(count)
    plane = regress_on(rows[: count + 1], basis.factor, y)[0]
    weights, errors = regress_on(rows, basis.factor, y)
    curved = errors[count] + 1e-4 * spread
    for v in range(count):
        row, slope = sheet.variables[v], weights[1 + v] / basis.spans[v]
        k = put(row, at[0], 2 * np.arcsinh(slope))
        k = put(row, k, 2 * np.arcsinh(plane[1 + v] / basis.spans[v]))
        k = put(row, put_signed(row, k, plane[1 + v] / spread), np.cos(2 * np.pi * slope))
        bend = weights[_pair_row(count, v, v)]
        k = put_signed(row, k, bend / curved)
        k = put(row, k, np.arcsinh(4 * bend / basis.spans[v] ** 2))
        for degree in range(3, _DEGREE + 1):
            index = quadratic + (degree - 3) * count + v
            k = put(
                row, k, np.arcsinh(60 * weights[index] / curved) / 2 if index < len(rows) else 0.0
            )
        for other in range(count):
            mixed = weights[_pair_row(count, max(v, other), min(v, other))] / curved
            put_signed(sheet.pairs[v, other], at[1], mixed)
    k = put_log(sheet.whole, put_log(sheet.whole, at[2], spread), errors[count] / spread)
    k = put_log(sheet.whole, k, errors[quadratic - 1] / curved)
    put_log(sheet.whole, put_log(sheet.whole, k, errors[-1] / curved), errors[-1] / spread)
    _advance(at, FIT_FEATURES)
    return _misfit(rows, weights, y), _misfit(rows, plane, y)


@helper
def describe_ridge(basis: Basis, y: np.ndarray, sheet: Sheet) -> None:
    count, size, at = len(basis.spans), len(y), sheet.cursors
    y = y - y.mean()
    weights, errors = regress_on(basis.rows[: _quadratic_size(count)], basis.factor, y)
    direction = _main_curvature(weights, count)
    degree = min(max((size - 2 * count) // 3, 2), _RIDGE_DEGREE)
    # The plane, the curve, the curve's derivatives in the direction, and the target.
    rows, smooth = np.zeros((2 * count + degree + 1, size)), count + degree
    polynomials = np.empty((degree + 1, size))
    _copy(basis.rows[: count + 1], rows)
    _copy(y.reshape(1, -1), rows[-1:])
    curve, low, span, error = np.zeros(degree + 1), 0.0, 1.0, 0.0
    for step in range(0 if count > 1 else 4, 5):  # One variable has only one direction.
        z = _misfit(basis.rows[1:], -direction, np.zeros(size))
        low, span = z.min(), (z.max() - z.min()) / 2 + 1e-12
        z = (z - low) / span - 1
        chebyshev(z, polynomials)
        _copy(polynomials[2:], rows[count + 1 :])
        slope = _misfit(polynomials, -_derivative(curve) / span, np.zeros(size))
        for v in range(count):
            for i in range(size):
                rows[smooth + v, i] = slope[i] * rows[1 + v, i] if step < 4 else 0.0
        fit, left = regress(rows, 1e-6 if size > 2 * len(rows) else 1e-2)
        for k in range(2, degree + 1):
            curve[k] = fit[count + k - 1]
        turn = fit[smooth:] - direction * dot(fit[smooth:], direction)
        error = left[smooth - 1]
        direction += turn / max(1.0, 2 * np.sqrt(dot(turn, turn)))
        direction /= np.sqrt(dot(direction, direction)) + 1e-300

    # The curve is turned to bend most at its upper end, as g(M) does where M is large.
    above, below = _series(curve, _NODES + 0.1), _series(curve, _NODES - 0.1)
    bends = (above + below - 2 * _series(curve, _NODES)) / 0.01
    slopes = (above - below) / 0.2
    sign = 1 if np.abs(bends[4:]).sum() > np.abs(bends[:3]).sum() else -1
    exponents = sign * direction / basis.spans
    largest = np.abs(exponents).max() + 1e-300
    for v in range(count):
        row = sheet.variables[v]
        k = put(row, put(row, at[0], 2 * exponents[v] / largest), 2 * abs(exponents[v]) / largest)
        k = put_signed(row, k, sign * direction[v])
        for node in (3 - 3 * sign, 3, 3 + 3 * sign):
            slope_there = (fit[1 + v] + slopes[node] * direction[v] / span) / basis.spans[v]
            k = put(row, k, 2 * np.arcsinh(slope_there))
    reach, whole = span / largest, sheet.whole
    k = put_log(whole, put_log(whole, at[2], error), error / (errors[count] + 1e-9))
    k = put_log(whole, k, reach)
    for bend in bends[::sign]:
        k = put(
            whole, put_signed(whole, k, bend / reach**2), 3 * bend / (np.abs(bends).max() + 1e-9)
        )
    _advance(at, RIDGE_FEATURES)


@helper
def _main_curvature(weights: np.ndarray, count: int) -> np.ndarray:
    """The leading eigenvector of a quadratic's Hessian, by power iteration."""
    hessian = np.empty((count, count))
    for v in range(count):
        for other in range(v + 1):
            weight = weights[_pair_row(count, v, other)]
            hessian[v, other] = hessian[other, v] = 2 * weight if v == other else weight
    vector = hessian[np.argmax((hessian * hessian).sum(axis=1))].copy()
    for _ in range(8):
        vector = _misfit(hessian, vector, np.zeros(count))
        vector /= np.sqrt(dot(vector, vector)) + 1e-300
    return vector


@helper
def _series(coefficients: np.ndarray, z: np.ndarray) -> np.ndarray:
    polynomials = np.empty((len(coefficients), len(z)))
    chebyshev(z, polynomials)
    return _misfit(polynomials, -coefficients, np.zeros(len(z)))


@helper
def _derivative(coefficients: np.ndarray) -> np.ndarray:
    """Of a Chebyshev series, as another."""
    slopes = np.zeros(len(coefficients) + 1)
    for k in range(len(coefficients) - 1, 0, -1):
        slopes[k - 1] = slopes[k + 1] + 2 * k * coefficients[k]
    slopes[0] /= 2
    return slopes[:-2]


@helper
def _misfit(rows: np.ndarray, weights: np.ndarray, y: np.ndarray) -> np.ndarray:
    rest = y.copy()
    for k in range(len(weights)):
        row, weight = rows[k], weights[k]
        for i in range(len(y)):
            rest[i] -= weight * row[i]
    return rest


@hot
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(source)):
        for i in range(source.shape[1]):
            target[k, i] = source[k, i]


@hot
def _advance(cursors: np.ndarray, counts: tuple[int, int, int]) -> None:
    for k in range(3):
        cursors[k] += counts[k]


@hot
def _pair_row(count: int, v: int, other: int) -> int:
    return 1 + count + v * (v + 1) // 2 + other


@hot
def _quadratic_size(count: int) -> int:
    return _pair_row(count, count, 0)


@hot
def put(out: np.ndarray, at: int, value: float) -> int:
    """Writes one bounded feature, and returns the place of the next."""
    out[at] = min(max(value, -8.0), 8.0) if value == value else 0.0
    return at + 1


@hot
def put_log(out: np.ndarray, at: int, value: float) -> int:
    return put(out, at, np.log(abs(value) + 1e-6) / 2)


@hot
def put_signed(out: np.ndarray, at: int, value: float) -> int:
    """Two features: the value on a signed logarithmic scale, and its size."""
    return put_log(out, put(out, at, np.arcsinh(20 * value) / 2), abs(value) + 1e-3)
