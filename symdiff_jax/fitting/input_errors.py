"""Errors in the inputs: orthogonal distance regression, by iterated linearisation.

About estimates of the true inputs, a formula is a plane, and an error in x acts as one in y times
the slope. Weighted least squares on that plane improves the constants, and then the estimates.
"""

from collections.abc import Callable

import numpy as np
lazy from scipy import optimize

from symdiff_jax.statistics.noise import Data

_STEP = 1e-3  # Of an input's error, for its slope.


def effective_rows(
    predict: Callable[[np.ndarray], np.ndarray],
    data: Data,
    sigma_x: np.ndarray,
    about: np.ndarray,
    given: float | None,
    free: int,
) -> Data:
    """Rows with exact inputs, which stand for `data` near the formula `predict`.

    Their weights are reciprocals of their errors.

    Args:
        predict: The formula so far.
        data: The measurements.
        sigma_x: The errors of their inputs.
        about: The true inputs, as estimated so far.
        given: The error of a target of weight 1, or None to estimate it.
        free: The number of fitted constants.
    """
    for is_last in (False, True):
        swings = np.zeros_like(about)  # The change in y for one standard error of each input.
        for k in np.flatnonzero(sigma_x.any(axis=1)):
            step = _STEP * sigma_x * (np.arange(len(about)) == k)[:, None]
            swings[k] = (predict(about + step) - predict(about - step)) / (2 * _STEP)
        swings = np.nan_to_num(swings, posinf=0, neginf=0)
        shifts = np.divide(data.x - about, sigma_x, out=np.zeros_like(about), where=sigma_x > 0)
        y = data.y - (swings * shifts).sum(axis=0)
        residuals, spreads = y - predict(about), np.hypot.reduce(swings, axis=0, initial=0.0)
        error = given or _remaining_error(residuals * data.weights, spreads * data.weights, free)
        errors = np.hypot(error / data.weights, spreads)
        if not is_last:
            moved = data.x + sigma_x * swings / errors * residuals / errors
            about = np.where(np.isfinite(predict(moved)), moved, about)
    return Data.of(about, y, 1 / errors)


def _remaining_error(residuals: np.ndarray, spreads: np.ndarray, free: int) -> float:
    """The error in y that makes chi-squared equal to its degrees of freedom."""
    freedom = max(len(residuals) - free, 1)
    most = float(np.hypot.reduce(residuals)) / freedom**0.5 + 1e-300

    def excess(share: float) -> float:
        return float(np.sum((residuals / np.hypot(share * most, spreads)) ** 2) - freedom)

    return most * (optimize.brentq(excess, 1e-6, 1.01) if excess(1e-6) > 0 else 1e-6)
