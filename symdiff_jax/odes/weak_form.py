"""Each equation as a regression on integrals, so that no measurement is ever differenced.

For test functions p, which are B-splines, x' = f(x) gives

    integral of p*f(x) dt = integral of p*x' dt = [p*x] - integral of p'*x dt

With x a regression spline, the right side is linear in the measurements, and so has a known
covariance. The loss is the sum of squares of both sides' difference, whitened by that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline

from symdiff_jax.odes.smoothing import Smooth
from symdiff_jax.problems.series import Run, Series

_FEWEST_NODES, _MOST_NODES = (
    160,
    440,
)  # The fitter screens starts on up to 128 rows, with no weights.
_NODES_AN_INTERVAL = 2.2
_MOST_RUNS = 16


class WeakForm(NamedTuple):
    """One equation.

    Attributes:
        table: (nodes, columns), the smoothed states and the inputs at the nodes of the quadrature.
        rates: The smoothed derivative there.
        weights: Reciprocals of its standard errors, which serve to find starts.
        projection: Takes the residuals at the nodes to independent ones of variance 1.
    """

    table: np.ndarray
    rates: np.ndarray
    weights: np.ndarray
    projection: np.ndarray


def weak_forms(series: Series, smooths: Sequence[Sequence[Smooth]]) -> list[WeakForm]:
    """A long record gives the start of each run, which is enough to propose forms."""
    step = -(-len(smooths) // _MOST_RUNS)
    runs, smooths = series.runs[::step], smooths[::step]
    wanted = _NODES_AN_INTERVAL * sum(max(len(s.spline.c) for s in each) for each in smooths)
    density, share = max(_FEWEST_NODES / wanted, 1), min(_MOST_NODES / wanted, 1)
    nodes = [_nodes(each, density, share) for each in smooths]
    table = np.hstack(
        [*map(state_at, runs, smooths, nodes, [series.order] * len(runs), strict=True)]
    )
    forms = []
    for k in range(len(series.states)):
        rates = np.concatenate(
            [s[k].spline(t, series.order) for s, t in zip(smooths, nodes, strict=True)]
        )
        slopes = rates.std() / (table.std(axis=1) + 1e-300)  # Roughly those of f in each column.
        blocks = [
            _block(each, t, k, series.order, slopes) for each, t in zip(smooths, nodes, strict=True)
        ]
        errors = np.concatenate([errors for errors, _ in blocks])
        projection = linalg.block_diag(*(block for _, block in blocks))
        forms.append(
            WeakForm(table.T, rates, 1 / np.hypot(errors, np.median(errors) / 3), projection)
        )
    return forms


def state_at(run: Run, smooths: Sequence[Smooth], times: np.ndarray, order: int) -> np.ndarray:
    """(columns, times): the smoothed states, their velocities if the order is 2, and the inputs."""
    splines = [smooth.spline for smooth in smooths]
    states = [s(times.clip(s.t[0], s.t[-1]), n) for n in range(order) for s in splines]
    return np.vstack([states, run.forcing(times)])


def _nodes(smooths: Sequence[Smooth], density: float, share: float) -> np.ndarray:
    """They crowd where the knots do, within the times at which every state is known."""
    knots = np.sort(np.concatenate([np.unique(smooth.spline.t) for smooth in smooths]))
    knots = knots.clip(max(s.spline.t[0] for s in smooths), min(s.spline.t[-1] for s in smooths))
    count = int(
        np.ceil(_NODES_AN_INTERVAL * density * share * max(len(s.spline.c) for s in smooths))
    )
    places = (np.arange(count) + 0.5) / count * share
    return np.interp(places, np.linspace(0, 1, len(knots := np.unique(knots))), knots)


def _block(
    smooths: Sequence[Smooth], nodes: np.ndarray, k: int, order: int, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For one run: the standard errors of the derivative, and the projection."""
    own = smooths[k]
    degree = own.spline.k - 1
    tests = BSpline.design_matrix(
        nodes, own.spline.t[1:-1], degree, True
    ).toarray().T * np.gradient(nodes)
    tests = tests[tests.sum(axis=1) > 0.02 * np.median(tests.sum(axis=1)[tests.any(axis=1)])]
    tests /= tests.sum(axis=1, keepdims=True)
    derivative = own.basis(nodes, order)
    covariance = own.covariance(tests @ derivative)
    for column in range(order * len(smooths)):  # Noise in the states reaches the left side too.
        other = smooths[column % len(smooths)]
        covariance += slopes[column] ** 2 * other.covariance(
            tests @ other.basis(nodes, column // len(smooths))
        )
    sizes = np.sqrt(covariance.diagonal())
    variances, directions = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    solid = variances > 1e-9
    whitening = (directions[:, solid] / np.sqrt(variances[solid])).T / sizes
    return np.sqrt(own.covariance(derivative.toarray()).diagonal()), whitening @ tests
