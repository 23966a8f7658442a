"""The noise model, and the nats that data cost under it.

Residuals are differences of `asinh(y / knee)`. That is y itself below the knee and its logarithm
above, so one number slides from additive noise (an infinite knee) to proportional noise.
"""

from typing import NamedTuple

import numpy as np

from symdiff_jax.compiled import inline, kernel
from symdiff_jax.expressions import vector_math

RESOLUTION = 1e-12  # Errors below this share of y's spread count as none.


class Data(NamedTuple):
    """Points to fit, as float64 arrays in C order.

    Attributes:
        x: (variables, rows). Any run of rows should be a fair sample.
        y: The target.
        weights: What multiplies each residual.
        knee: The size of y at which noise turns from additive to proportional.
    """

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    knee: float = np.inf

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> "Data":
        arrays = x, y, np.ones(len(y)) if weights is None else weights
        x, y, weights = (np.require(array, np.float64, ["C", "W"]) for array in arrays)
        return cls(x, y, weights)

    def head(self, rows: int) -> "Data":
        return Data(
            np.ascontiguousarray(self.x[:, :rows]), self.y[:rows], self.weights[:rows], self.knee
        )

    def without(self, rows: tuple[int, ...]) -> "Data":
        if not rows:
            return self
        x, y, weights = (
            np.ascontiguousarray(np.delete(array, rows, axis=-1)) for array in self[:3]
        )
        return Data(x, y, weights, self.knee)


@inline
def warp(value: float, knee: float) -> float:
    z = abs(value) / knee
    return value if knee == np.inf else np.copysign(vector_math.log(z + np.sqrt(z * z + 1)), value)


@inline
def warp_slope(value: float, knee: float) -> float:
    return 1.0 if knee == np.inf else 1 / (knee * np.sqrt((value / knee) ** 2 + 1))


@kernel
def warp_all(values: np.ndarray, knee: float) -> tuple[np.ndarray, np.ndarray]:
    """The warped values, and the warp's slopes there."""
    warped, slopes = np.empty_like(values), np.empty_like(values)
    for i in range(len(values)):
        warped[i], slopes[i] = warp(values[i], knee), warp_slope(values[i], knee)
    return warped, slopes


@kernel
def data_nats(unexplained: float, rows: float, free_constants: int) -> float:
    """The cost of the residuals and of the free constants' digits, against that of y's spread.

    `unexplained` is the residual sum of squares over the total one. Each constant takes up a row,
    as in a marginal likelihood, so an exact fit of few rows by as many constants gains nothing.
    """
    spare = rows - free_constants
    if spare < 1:
        return np.inf
    variance = max(unexplained * rows / spare, RESOLUTION**2)
    return 0.5 * spare * np.log(variance) + 0.5 * free_constants * np.log(rows)
