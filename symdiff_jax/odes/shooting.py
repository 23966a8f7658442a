"""Fits a system to its trajectories by multiple shooting, and gives its evidence.

Each run is cut into short stretches, whose starting states are parameters too. Where one ends and
the next begins, the state may jump by a normal error of `slack` times the noise. With little slack
this is one trajectory, even of a chaotic system. With more, it allows for a system that is
disturbed or a model that is rough. Laplace's approximation integrates the starting states out.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from symdiff_jax.formulas.postfix import to_opcodes
from symdiff_jax.formulas.predictor import bounds_of
from symdiff_jax.formulas.roles import COEFFICIENT, roles
from symdiff_jax.odes.equations import Equations
from symdiff_jax.odes.integration import integrate
from symdiff_jax.odes.smoothing import Smooth
from symdiff_jax.odes.weak_form import state_at
from symdiff_jax.problems.series import Series
from symdiff_jax.statistics.evidence import fine_tuning, misfit

_NUDGE = 1e-7
_HOPELESS = 300  # Of chi-squared.
_MOST_STEPS, _DAMPINGS = 25, (1e-12, 1e-7, 1e-4, 1e-2, 1.0)
_LEAST_VARIANCE = 0.7  # Of what the splines left. Less would be fitted noise.


class Shot(NamedTuple):
    """A fitted system.

    Attributes:
        starts: (states, stretches).
        residuals: (steps, measured states, stretches), weighted, and 0 where nothing was measured.
        gram: The parameters' Gram matrix, once the starts have been eliminated.
        nats: -log p(data | equations, slack).
    """

    equations: Equations
    starts: np.ndarray
    slack: float
    residuals: np.ndarray
    gram: np.ndarray
    loss: float
    nats: float


class _Normal(NamedTuple):
    """Normal equations. `bands` is for the starts, and `coupling` ends with their right side."""

    bands: np.ndarray
    coupling: np.ndarray
    corner: np.ndarray


class Shooting:
    """The runs on a grid, which has at least `substeps` steps between two knots of their splines.

    Attributes:
        firsts: Each run's first stretch.
        freedom: The number of measurements, less that of the runs' starting states.
    """

    def __init__(self, series: Series, smooths: Sequence[Sequence[Smooth]], substeps: int) -> None:
        grids = [
            _grid(run.times, each, substeps) for run, each in zip(series.runs, smooths, strict=True)
        ]
        intervals = sum(max(len(smooth.spline.c) for smooth in each) for each in smooths)
        length = max(round(2 * sum(map(len, grids)) / intervals), 2)
        size, parts = len(series.states) * series.order, []
        for run, each, grid in zip(series.runs, smooths, grids, strict=True):
            places = np.arange(0, len(grid), length) + np.arange(length + 1)[:, None]
            times, rows = grid[places.clip(max=len(grid) - 1)], grid.searchsorted(run.times)
            errors = np.array([smooth.errors for smooth in each])
            y, weights = np.zeros((2, length, len(each), places.shape[1]))
            y[rows % length, :, rows // length] = np.nan_to_num(run.states).T
            weights[rows % length, :, rows // length] = (np.isfinite(run.states) / errors).T
            halves = np.insert(
                times, np.arange(1, len(times)), (times[1:] + times[:-1]) / 2, axis=0
            )
            jumps = np.array([np.interp(times[-1], run.times, row) for row in errors])
            jumps = np.vstack([jumps, 4 * jumps / np.ptp(times, axis=0).mean()])[:size]
            jumps[:, -1] = np.inf  # Nothing follows a run's last stretch.
            starts = state_at(run, each, times[0], series.order)[:size]
            parts.append(
                (
                    np.diff(times, axis=0),
                    run.forcing(halves).swapaxes(0, 1),
                    y,
                    weights,
                    jumps,
                    starts,
                )
            )
        joined = (
            np.ascontiguousarray(np.concatenate(each, axis=-1)) for each in zip(*parts, strict=True)
        )
        self.steps, self.forcing, self.y, self.weights, self.jumps, self.starts = joined
        self.firsts = np.cumsum([0, *(part[0].shape[1] for part in parts[:-1])])
        self.sizes = np.abs(self.starts).mean(axis=1) + self.starts.std(axis=1)
        means = np.sum(self.weights**2 * self.y, (0, 2)) / np.sum(self.weights**2, (0, 2))
        self.total = float(np.sum((self.weights * (self.y - means[:, None])) ** 2))
        self.freedom = int(np.count_nonzero(self.weights)) - size * len(parts)

    def fit(
        self,
        equations: Equations,
        slack: float,
        starts: np.ndarray | None = None,
        bar: float = math.inf,
    ) -> Shot | None:
        """By Levenberg-Marquardt. None if it cannot be integrated, or stays far above `bar`."""
        starts, bounds = (
            self.starts if starts is None else starts,
            bounds_of(equations.whole.parameters),
        )
        loss, place = self._loss(equations, starts, slack), 0
        for remaining in reversed(range(_MOST_STEPS if loss < math.inf else 0)):
            normal, residuals = self._linearised(equations, starts, slack)
            if not (undamped := _solved(normal, _DAMPINGS[0])):
                return None
            *_, gram, log_determinant, on_offer = undamped
            if remaining < _MOST_STEPS - 2 and loss - on_offer > bar * (
                1 + _HOPELESS / self.freedom
            ):
                return None
            is_moving, values = (
                remaining and on_offer > 0.02 * loss / self.freedom,
                equations.whole.parameters,
            )
            for place in range(max(place - 1, 0), len(_DAMPINGS) * bool(is_moving)):  # noqa: B020
                shifts, step, *_ = (place and _solved(normal, _DAMPINGS[place])) or undamped
                trial = (
                    equations.at((values + step).clip(*bounds)),
                    starts + shifts.reshape(starts.shape[::-1]).T,
                )
                if (trial_loss := self._loss(*trial, slack)) < loss:
                    (equations, starts), loss = trial, trial_loss
                    break
            else:
                nats = self._nats(equations, loss, gram, slack) + log_determinant / 2
                return Shot(equations, starts, slack, residuals, gram, loss, nats)
        return None

    def paths(self, equations: Equations, starts: np.ndarray) -> np.ndarray:
        """(steps + 1, states, stretches)."""
        numbers = np.array([equations.whole.numbers], float)
        return integrate(
            to_opcodes(equations.skeletons), numbers, starts.copy(), self.steps, self.forcing
        )[0]

    def variance(self, shot: Shot) -> float:
        """Of the noise, over what the splines left."""
        return shot.loss / max(self.freedom - len(shot.gram), 1)

    def _nats(self, equations: Equations, loss: float, gram: np.ndarray, slack: float) -> float:
        whole, floor = equations.whole, _LEAST_VARIANCE * self.freedom / self.total
        kinds = roles(whole.skeleton, equations.num_variables)[whole.places] != COEFFICIENT
        leverages = (gram.diagonal() / self.total).tolist()
        tuning = sum(
            map(fine_tuning, map(float, whole.parameters), leverages, kinds.tolist(), strict=True)
        )
        jumps = np.isfinite(self.jumps).sum() * math.log(slack)
        return misfit(loss / self.total, floor, self.freedom, len(gram)) + tuning + jumps

    def _residuals(
        self, paths: np.ndarray, starts: np.ndarray, slack: float
    ) -> tuple[np.ndarray, np.ndarray]:
        measured = self.weights * (self.y - paths[:-1, : self.y.shape[1]])
        return measured, (np.roll(starts, -1, axis=1) - paths[-1]) / (slack * self.jumps)

    def _loss(self, equations: Equations, starts: np.ndarray, slack: float) -> float:
        parts = self._residuals(self.paths(equations, starts), starts, slack)
        loss = float(sum(np.sum(part**2) for part in parts))
        return loss if loss < math.inf else math.inf

    def _linearised(
        self, equations: Equations, starts: np.ndarray, slack: float
    ) -> tuple[_Normal, np.ndarray]:
        """By finite differences of the fixed steps, which are smooth in all that they depend on."""
        whole, (size, count), opcodes = (
            equations.whole,
            starts.shape,
            to_opcodes(equations.skeletons),
        )
        nudges, numbers = (
            _NUDGE * (np.abs(whole.parameters) + 1e-30),
            np.array([whole.numbers], float),
        )
        population = np.vstack([numbers, numbers + nudges[:, None] * whole.uses])
        paths, *others = integrate(opcodes, population, starts.copy(), self.steps, self.forcing)
        shifts = np.diag(_NUDGE * self.sizes)
        moved = [self.paths(equations, starts + shift[:, None]) for shift in shifts]
        scales = np.concatenate([shifts.diagonal(), nudges])[:, None, None, None]
        slopes = (np.array([*moved, *others]) - paths) / scales
        measured, gaps = self._residuals(paths, starts, slack)
        # For each stretch, rows in its own start, the parameters and the right side.
        of_measured = np.concatenate(
            [slopes[:, :-1, : self.y.shape[1]] * self.weights, measured[None]]
        )
        of_gaps = np.concatenate([slopes[:, -1] / (slack * self.jumps), gaps[None]])
        rows = np.concatenate([of_measured.reshape(len(of_gaps), -1, count), of_gaps], axis=1).T
        grams = rows.swapaxes(1, 2) @ rows
        pulls = -of_gaps.T / (slack * self.jumps.T[:, :, None])  # With the next stretch's start.
        grams[1:, :size, size:] += pulls[:-1, :, size:]
        bands = np.zeros((2 * size, count, size))
        for j in range(size):
            grams[1:, j, j] += (slack * self.jumps[j, :-1]) ** -2
            bands[2 * size - 1 - j :, :, j] = grams[:, : j + 1, j].T
            bands[size - 1 - j : 2 * size - 1 - j, 1:, j] = pulls[:-1, j, :size].T
        coupling, corner = (
            grams[:, :size, size:].reshape(size * count, -1),
            grams[:, size:, size:].sum(axis=0),
        )
        return _Normal(bands.reshape(2 * size, -1), coupling, corner), measured


def _solved(
    normal: _Normal, damping: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float] | None:
    """The steps of the starts and of the parameters, the reduced Gram matrix, the logarithm of the
    starts' determinant, and the fall in the loss that the steps promise."""
    bands, coupling, corner = normal
    try:
        bands = np.vstack([bands[:-1], bands[-1] * (1 + 1e-13 + damping * 1e-3) + 1e-300])
        factor = linalg.cholesky_banded(bands)
        answers = linalg.cho_solve_banded((factor, False), coupling)
        reduced = corner - coupling.T @ answers
        gram, sizes = reduced[:-1, :-1], np.sqrt(np.abs(reduced.diagonal()[:-1])) + 1e-150
        scaled = gram / np.outer(sizes, sizes) + damping * np.eye(len(sizes))
        step = np.linalg.lstsq(np.asarray_chkfinite(scaled), reduced[:-1, -1] / sizes)[0] / sizes
    except ValueError:  # Which a singular matrix raises too.
        return None
    on_offer = coupling[:, -1] @ answers[:, -1] + step @ reduced[:-1, -1]
    return (
        answers[:, -1] - answers[:, :-1] @ step,
        step,
        gram,
        2 * np.log(factor[-1]).sum(),
        on_offer,
    )


def _grid(times: np.ndarray, smooths: Sequence[Smooth], substeps: int) -> np.ndarray:
    """The times, with more between any two that are far apart for the finest spline there."""
    middles, spans = (times[1:] + times[:-1]) / 2, []
    for knots in (np.unique(smooth.spline.t) for smooth in smooths):
        spans.append(np.diff(knots)[(knots.searchsorted(middles) - 1).clip(0, len(knots) - 2)])
    gaps = np.diff(times)
    counts = np.ceil(
        np.maximum(substeps * gaps / np.min(spans, axis=0), gaps / np.median(gaps) / 2) - 1e-6
    )
    ends = np.append(0, counts.clip(1, 64).cumsum())
    return np.interp(np.arange(ends[-1] + 1), ends, times)
