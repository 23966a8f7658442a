"""The last polish of a fit, on any number of rows.

The compiled fitter solves the normal equations, which square the condition number. This works on a
QR factorisation, so a polynomial in dates keeps its digits.
"""

from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.evaluator import evaluate_with_jacobian
from symdiff_jax.formulas.predictor import FIXED, Predictor, bounds_of
from symdiff_jax.statistics.noise import Data

_BLOCK_ROWS = 8192
_MOST_STEPS = 40
_DAMPINGS = (0.0, 1e-22, 1e-16, 1e-11, 1e-7, 1e-4, 1e-2, 1.0)
_SINGULAR = 1e-14  # A direction this faint is rounding.
_CONVERGED = 1e-13


class Linearisation(NamedTuple):
    """A least-squares problem compressed to a few rows, which have the same solutions.

    Attributes:
        jacobian: (rows, numbers), weighted, in each of a formula's numbers that is not an exact 0.
        residuals: (rows,).
    """

    jacobian: np.ndarray
    residuals: np.ndarray

    @classmethod
    def of(cls, predictor: Predictor, data: Data) -> Linearisation:
        narrow, used, kept = predictor.compact(len(data.x))
        numbers, x = np.array(narrow.numbers), data.x[used]
        present = (numbers != 0) | (narrow.owners != FIXED)
        triangle = np.zeros((0, present.sum() + 1))
        _, residuals, slopes = data.weigh(narrow.values(x))
        for start in range(0, len(data.y), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            jacobian = evaluate_with_jacobian(narrow.skeleton, numbers, x[:, rows])[1]
            block = np.vstack([jacobian[present] * slopes[rows], residuals[rows]])
            block[~np.isfinite(block)] = 0
            triangle = np.linalg.qr(np.vstack([triangle, block.T]), mode="r")
        whole = np.zeros((len(triangle), len(predictor.numbers) + 1))
        whole[:, [*kept[present], -1]] = np.where(np.isfinite(triangle), triangle, 0)
        return cls(whole[:, :-1], whole[:, -1])


class Decomposition(NamedTuple):
    """The SVD of a Jacobian whose columns were divided by `sizes`, without its null space."""

    sizes: np.ndarray
    left: np.ndarray
    singular: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, jacobian: np.ndarray) -> Decomposition:
        sizes = np.hypot.reduce(jacobian, axis=0, initial=1e-308)
        left, singular, right = np.linalg.svd(jacobian / sizes, full_matrices=False)
        solid = singular > _SINGULAR
        return cls(sizes, left[:, solid], singular[solid], right[solid])

    def solve(self, residuals: np.ndarray, damping: float = 0.0) -> np.ndarray:
        gains = self.singular / (self.singular**2 + damping)
        return self.right.T @ (gains * (self.left.T @ residuals)) / self.sizes

    @property
    def root(self) -> np.ndarray:
        """Times its transpose, this is the covariance for noise of variance 1."""
        return self.right.T / self.singular / self.sizes[:, None]

    @property
    def undetermined(self) -> np.ndarray:
        return (self.right**2).sum(axis=0) < 1 - 1e-10


def refine(predictor: Predictor, data: Data) -> tuple[Predictor, float, Linearisation]:
    """Damped Gauss-Newton steps from a good start. Also returns the loss and the linearisation."""
    loss = data.weigh(predictor.values(data.x))[0]
    low, high = bounds_of(predictor.parameters)
    for remaining in reversed(range(_MOST_STEPS)):
        linear, values = Linearisation.of(predictor, data), np.array(predictor.parameters)
        jacobian = linear.jacobian @ predictor.uses.T
        leaning = values == np.where(linear.residuals @ jacobian > 0, high, low)
        svd = Decomposition.of(jacobian * ~leaning)
        on_offer = np.sum((linear.residuals @ svd.left) ** 2)
        if not (remaining and on_offer > _CONVERGED * loss):
            break
        for damping in _DAMPINGS:
            trial = predictor.at((values + svd.solve(linear.residuals, damping)).clip(low, high))
            if (trial_loss := data.weigh(trial.values(data.x))[0]) < loss:
                predictor, loss = trial, trial_loss
                break
        else:
            break
    return predictor, loss, linear
