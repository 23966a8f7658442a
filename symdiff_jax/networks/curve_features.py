"""Features of a bivariate problem that least squares finds at once and a network learns slowly.

The points are seen as three curves: along the variable that matters more, along the other, and
along the direction in which y is smoothest. Each curve gives its shape on a grid, and how well
polynomials and the differential equations of exp, sin, log and 1/x explain it.
"""

import numpy as np

from symdiff_jax.support.compiled import helper, hot, kernel
from symdiff_jax.support.linalg import chebyshev, regress
from symdiff_jax.synthetic.bivariate import X_RANGE
from symdiff_jax.synthetic.problems import Problems

_GRID = 48
_DEGREE = 14
_MONOMIALS = np.array(
    [(a, total - a) for total in range(5) for a in range(total + 1)]
    + [(-1, 0), (0, -1), (1, -1), (-1, 1)]
)
_PER_CURVE = 3 * _GRID + _DEGREE + 24
NUM_FEATURES = 3 * _PER_CURVE + 2 * len(_MONOMIALS) + 12


def curve_features(problems: Problems) -> np.ndarray:
    """A row of NUM_FEATURES for each problem."""
    features = np.zeros((len(problems), NUM_FEATURES), np.float32)
    for x, y, out in zip(problems.x, problems.y, features, strict=True):
        if len(y) >= 3:
            _describe(x, y, out)
    return np.nan_to_num(features).clip(-20, 20)


@kernel
def _describe(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    u = np.zeros((2, len(y)))
    for variable in range(min(len(x), 2)):
        _put(u[variable], 0, x[variable] / X_RANGE)
    mean, deviation = y.mean(), y.std()
    z = (y - mean) / (deviation + 1e-9)
    orders = np.argsort(u[0]), np.argsort(u[1])
    raw = _roughness(u[0], z, orders[0]), _roughness(u[1], z, orders[1])
    main = 1 if raw[1] < raw[0] else 0
    first, second = u[main], u[1 - main]

    # An additive fit lets each variable's curve be seen without the other's.
    basis = np.empty((2 * _DEGREE + 3, len(y)))
    chebyshev(first, basis[: _DEGREE + 1])
    chebyshev(second, basis[_DEGREE + 1 : -1])
    _put(basis[-1], 0, z)
    coefficients, residuals = regress(basis)
    along_first, along_second = z.copy(), z.copy()
    for k in range(1, _DEGREE + 1):
        for i in range(len(y)):
            along_first[i] -= coefficients[_DEGREE + 1 + k] * basis[_DEGREE + 1 + k, i]
            along_second[i] -= coefficients[k] * basis[k, i]
    partial = _roughness(first, along_first, orders[main])

    angle = 0.0
    if raw[main] < 0.5 * partial or residuals[_DEGREE] < 1e-6:  # The second variable plays no part.
        _describe_curve(first, z, orders[main], out)
    else:
        _describe_curve(first, along_first, orders[main], out)
        _describe_curve(second, along_second, orders[1 - main], out[_PER_CURVE:])
        order = orders[main].copy()
        angle, ridge = _smoothest_direction(first, second, z, order)
        _describe_curve(ridge / np.abs(ridge).max(), z, order, out[2 * _PER_CURVE :])

    at = _describe_monomials(first, second, z, out[3 * _PER_CURVE :]) + 3 * _PER_CURVE
    levels = np.array(
        [deviation, raw[main], raw[1 - main], partial, residuals[_DEGREE], residuals[-1]]
    )
    at = _put_logs(out, at, levels)
    extremes = np.arcsinh(mean), np.arcsinh(y.min()), np.arcsinh(y.max())
    _put(out, at, np.array((4.0 * main - 2, np.cos(2 * angle), abs(np.sin(2 * angle)), *extremes)))


@helper
def _describe_monomials(a: np.ndarray, b: np.ndarray, z: np.ndarray, out: np.ndarray) -> int:
    basis = np.empty((len(_MONOMIALS) + 1, len(z)))
    for i in range(len(z)):
        of_a = 1 / a[i] if a[i] else 0.0, 1.0, a[i], a[i] ** 2, a[i] ** 3, a[i] ** 4
        of_b = 1 / b[i] if b[i] else 0.0, 1.0, b[i], b[i] ** 2, b[i] ** 3, b[i] ** 4
        for k in range(len(_MONOMIALS)):
            basis[k, i] = of_a[_MONOMIALS[k, 0] + 1] * of_b[_MONOMIALS[k, 1] + 1]
        basis[-1, i] = z[i]
    coefficients, residuals = regress(basis)
    return _put_logs(out, _put_logs(out, 0, coefficients), residuals)


@helper
def _describe_curve(t: np.ndarray, v: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    t, v, count = t[order], v[order] - v.mean(), len(v)
    # Flipping either axis leaves the skeleton alone, so every curve is turned the same way.
    deviation = v.std()
    v /= (deviation + 1e-6) * (1.0 if (v * v * v).sum() > 0 else -1.0)
    if (t * v).sum() < 0:
        t, v = -t[::-1], v[::-1].copy()

    grid, i = np.empty(_GRID + 1), 1
    for cell in range(_GRID + 1):
        at = min(max(2 * cell / _GRID - 1, t[0]), t[-1])
        while t[i] < at:
            i += 1
        grid[cell] = v[i - 1] + (v[i] - v[i - 1]) * (at - t[i - 1]) / (t[i] - t[i - 1] + 1e-300)
    bends = np.zeros(_GRID // 2)
    for i in range(1, count - 1):
        cell = min(max(int((t[i] + 1) * _GRID / 4), 0), len(bends) - 1)
        bend = _off_chord(t, v, i - 1, i, i + 1) / ((t[i] - t[i - 1]) * (t[i + 1] - t[i]) + 1e-12)
        bends[cell] = max(bends[cell], bend)
    # Were the outermost function a sine, these would be the slopes of its argument.
    phases = np.arcsin((2 * grid[::2] - v.min() - v.max()) / (v.max() - v.min() + 1e-9))
    for cell in range(_GRID):
        out[cell] = np.arcsinh(grid[cell] + grid[cell + 1])
    at = _put_logs(out, _GRID, (grid[1:] - grid[:-1]) * 20)
    at = _put_logs(out, _put_logs(out, at, bends / 10), (phases[1:] - phases[:-1]) * 5)

    basis = np.empty((_DEGREE + 4, count))
    chebyshev(t, basis[: _DEGREE + 1])
    for i in range(count):
        basis[-3, i] = np.log(t[i] ** 2 + 1e-6)
        basis[-2, i] = 1 / t[i] if t[i] else 0.0
    _put(basis[-1], 0, v)
    coefficients, residuals = regress(basis)
    at = _put_logs(out, at, residuals)
    mirrored = grid[::-1].copy()
    even = np.abs(grid - mirrored)
    odd = np.abs(grid + mirrored - 2 * grid[_GRID // 2])
    symmetry = np.exp(np.log(even + 1e-6).mean()), np.exp(np.log(odd + 1e-6).mean())
    at = _put_logs(out, at, np.array((deviation, _roughness(t, v, np.arange(count)), *symmetry)))
    _describe_equations(t, v, out[_put_logs(out, at, coefficients[-2:]) :])


@helper
def _describe_equations(t: np.ndarray, v: np.ndarray, out: np.ndarray) -> None:
    """Regressions that are exact for exp, sin, log and 1/x, by their integrated equations."""
    once, twice = np.zeros(len(t)), np.zeros(len(t))
    for i in range(1, len(t)):
        step = (t[i] - t[i - 1]) / 2
        once[i] = once[i - 1] + step * (v[i] + v[i - 1])
        twice[i] = twice[i - 1] + step * (once[i] + once[i - 1])
    basis, at = np.ones((7, len(t))), 0
    equations = (once, v), (twice, v), (v, t * v - once), (v, t * v), (np.log(t * t + 1e-6), v)
    for term, target in equations:
        for i in range(len(t)):
            basis[1, i], basis[2, i], basis[3, i] = t[i], term[i], t[i] ** 2
            basis[4, i], basis[5, i], basis[6, i] = t[i] ** 3, t[i] ** 4, target[i]
        residuals = regress(basis)[1]
        at = _put_logs(out, at, np.array((residuals[2], residuals[3], residuals[5])))


@helper
def _smoothest_direction(
    a: np.ndarray, b: np.ndarray, z: np.ndarray, order: np.ndarray
) -> tuple[float, np.ndarray]:
    """The angle along which z varies least, and the points' projections, which `order` sorts."""
    along, best, least, step = np.empty(len(z)), 0.0, np.inf, np.pi / 24
    for trial in range(1, 34):
        if trial >= 24 and trial % 2 == 0:
            step /= 2
        angle = trial * step if trial < 24 else best + step * (-1) ** trial
        variation = _project(a, b, z, angle, along, order)
        if variation < least:
            best, least = angle, variation
    _project(a, b, z, best, along, order)
    return best, along


@hot
def _project(
    a: np.ndarray, b: np.ndarray, z: np.ndarray, angle: float, along: np.ndarray, order: np.ndarray
) -> float:
    """Projects, re-sorts by insertion (little changes) and returns the total variation."""
    cosine, sine, variation = np.cos(angle), np.sin(angle), 0.0
    for i in range(len(z)):
        along[i] = cosine * a[i] + sine * b[i]
    for i in range(1, len(z)):
        moving, j = order[i], i
        while j and along[order[j - 1]] > along[moving]:
            order[j] = order[j - 1]
            j -= 1
        order[j] = moving
    for i in range(1, len(z)):
        variation += abs(z[order[i]] - z[order[i - 1]])
    return variation


@hot
def _off_chord(t: np.ndarray, v: np.ndarray, before: int, i: int, after: int) -> float:
    share = (t[i] - t[before]) / (t[after] - t[before] + 1e-300)
    return abs(v[i] - v[before] - share * (v[after] - v[before]))


@hot
def _roughness(t: np.ndarray, v: np.ndarray, order: np.ndarray) -> float:
    """How far points lie from their neighbours' chord. Poles cannot sway a geometric mean."""
    total = 0.0
    for i in range(1, len(t) - 1):
        total += np.log(_off_chord(t, v, order[i - 1], order[i], order[i + 1]) + 1e-9)
    return np.exp(total / (len(t) - 2))


@hot
def _put(out: np.ndarray, at: int, values: np.ndarray) -> int:
    for k in range(len(values)):
        out[at + k] = values[k]
    return at + len(values)


@hot
def _put_logs(out: np.ndarray, at: int, values: np.ndarray) -> int:
    for k in range(len(values)):
        out[at + k] = np.log(abs(values[k]) + 1e-6) / 2
    return at + len(values)
