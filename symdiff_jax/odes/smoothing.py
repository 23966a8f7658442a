"""A regression spline through each state of each run, with knots where the data ask for them.

It gives the size of the noise, the states that the weak form integrates, and starts for shooting.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.interpolate import BSpline

from symdiff_jax.problems.series import Series

_KNEES = (np.inf, 0.3, 0.02, 0.001)  # Above this share of its size, a state's noise is relative.
_QUIETEST = 1e-5  # Of its spread. Quieter data would show the errors of the numerics.
_FEWEST_INTERVALS = 10
_PATIENCE = 3
_JITTER = 0.455 * 70  # The median square of the fourth differences of standard normal noise.


class Smooth(NamedTuple):
    """One state of one run.

    Attributes:
        factor: The banded Cholesky factor of the inverse covariance of the spline's coefficients.
        errors: The standard deviation of a measurement at each of the run's times.
    """

    spline: BSpline
    factor: np.ndarray
    errors: np.ndarray

    def basis(self, times: np.ndarray, order: int = 0) -> sparse.csr_array:
        """(times, coefficients): how the spline's derivative of this order depends on those."""
        knots, degree = self.spline.t, self.spline.k
        result = BSpline.design_matrix(
            times, knots[order : len(knots) - order], degree - order, True
        )
        for step in reversed(range(order)):
            rates = (degree - step) / (
                knots[degree + 1 : -step - 1] - knots[step + 1 : -degree - 1]
            )
            shape = len(rates), len(rates) + 1
            result = result @ sparse.diags_array([-rates, rates], offsets=[0, 1], shape=shape)
        return result

    def covariance(self, weights: np.ndarray) -> np.ndarray:
        """Of `weights @ coefficients`."""
        return weights @ linalg.cho_solve_banded((self.factor, False), weights.T)


class _Fit(NamedTuple):
    """`breaks` are the places of the knots among the rows."""

    breaks: np.ndarray
    spline: BSpline
    factor: np.ndarray
    residuals: np.ndarray

    @property
    def loss(self) -> float:
        return float(self.residuals @ self.residuals)


def smooth(series: Series) -> list[list[Smooth]]:
    """By run and by state."""
    return [*map(list, zip(*(_state(series, k) for k in range(len(series.states))), strict=True))]


def _state(series: Series, k: int) -> list[Smooth]:
    """All runs share one model of the noise: the one whose splines have the least BIC."""
    known = [np.isfinite(run.states[k]) for run in series.runs]
    rows = [(run.times[at], run.states[k, at]) for run, at in zip(series.runs, known, strict=True)]
    values = np.concatenate([y for _, y in rows])
    size, options = np.sqrt(np.mean(values**2)), []

    def spread(x: np.ndarray, knee: float) -> np.ndarray:
        return size * np.hypot(1, x / size / knee)

    is_deep = len(values) > 100 and np.quantile(np.abs(values), 0.3) < 0.05 * size  # A long decay.
    for knee in _KNEES[: 3 + is_deep if len(values) > 30 else 2]:
        floor = (_QUIETEST * values.std() / np.median(spread(values, knee))) ** 2
        if is_deep:  # Rows near zero must not make the others seem quiet, and so be interpolated.
            is_high = abs(values[2:-2]) >= min(knee, _KNEES[1]) * size
            jitter = (np.diff(values, 4) / spread(values[2:-2], knee))[is_high]
            floor = np.fmax(floor, np.median(jitter**2) / _JITTER)
        fits = [_adapted(t, y, 1 / spread(y, knee), floor) for t, y in rows]
        free, loss = sum(len(fit.spline.c) for fit in fits), sum(fit.loss for fit in fits)
        variance = max(loss / max(len(values) - free, 1), floor)
        nats = (len(values) * math.log(variance) + free * math.log(len(values))) / 2
        nats += np.log(spread(values, knee)).sum() + 2 * (knee < np.inf)
        options.append((nats, knee, variance, fits))
    _, knee, variance, fits = min(options, key=lambda option: option[0])
    found = []
    for run, at, (t, y), fit in zip(series.runs, known, rows, fits, strict=True):
        errors = variance**0.5 * spread(fit.spline(run.times.clip(t[0], t[-1])), knee)
        breaks = _halved(
            fit.breaks
        )  # More knots than the best fit has, since bias does not average.
        while len(breaks) <= _FEWEST_INTERVALS and len(breaks) < len(t) / 4:
            breaks = _halved(breaks)
        fit = _fitted(t, y, 1 / errors[at], breaks if len(breaks) < 0.6 * len(t) else fit.breaks)
        found.append(Smooth(fit.spline, fit.factor, errors))
    return found


def _adapted(t: np.ndarray, y: np.ndarray, weights: np.ndarray, floor: float) -> _Fit:
    """Splits the intervals in which more knots would change the spline most, while BIC falls."""

    def nats(fit: _Fit) -> float:
        rows, free = len(t), len(fit.spline.c)
        return (
            rows * math.log(fit.loss / max(rows - free, 0.5) + floor) + free * math.log(rows) * 0.8
        )

    fit = best = _fitted(t, y, weights, np.array([0, len(t) - 1]))
    idle = 0
    while len(finer := _halved(fit.breaks)) > len(fit.breaks) and len(fit.spline.c) < 0.6 * len(t):
        change = (fit.residuals - _fitted(t, y, weights, finer).residuals) ** 2
        gains = np.add.reduceat(change, fit.breaks[:-1]) * (np.diff(fit.breaks) > 1)
        # A fast wave shows no gain at all until the knots resolve it.
        is_blind = (
            fit.loss > 20 * np.sum(np.diff(fit.residuals, 2) ** 2) / 6
            and change.sum() < fit.loss / 4
        )
        chosen = np.argsort(-gains)[: len(gains) if is_blind else -(-len(gains) // 3)]
        middles = (fit.breaks[chosen] + fit.breaks[chosen + 1]) // 2
        fit = _fitted(t, y, weights, np.union1d(fit.breaks, middles))
        best, idle = (fit, 0) if nats(fit) < nats(best) else (best, idle + (not is_blind))
        if idle > _PATIENCE:
            break
    return best


def _halved(breaks: np.ndarray) -> np.ndarray:
    return np.union1d(breaks, (breaks[1:] + breaks[:-1]) // 2)


def _fitted(t: np.ndarray, y: np.ndarray, weights: np.ndarray, breaks: np.ndarray) -> _Fit:
    degree = 5 if len(t) >= 40 else 3
    knots = np.pad(t[breaks], degree, mode="edge")
    design = BSpline.design_matrix(t, knots, degree)
    entries, firsts = (
        design.data.reshape(len(t), -1) * weights[:, None],
        design.indices[:: degree + 1],
    )
    count = design.shape[1]
    bands = np.zeros((degree + 1, count))
    for j in range(degree + 1):
        for i in range(j + 1):
            bands[degree - j + i] += np.bincount(firsts + j, entries[:, i] * entries[:, j], count)
    bands[-1] += 1e-11 * bands[-1] + 1e-14 * bands[-1].max()
    factor, middle = linalg.cholesky_banded(bands), y.mean()
    coefficients = middle + linalg.cho_solve_banded(
        (factor, False), design.T @ (weights**2 * (y - middle))
    )
    spline = BSpline.construct_fast(knots, coefficients, degree)
    return _Fit(breaks, spline, factor, weights * (y - design @ coefficients))
