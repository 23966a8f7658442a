"""Noise models: how a measurement scatters about a formula's value f.

    absolute    y = f + s*e
    lognormal   asinh(y/knee) = asinh(f/knee) + s*e
    relative    y = f + s*e*sqrt(1 + (f/knee)**2)
    poisson     y/knee is a count, whose mean is f/knee
    binomial    y/knee is the share of successes in weight**2 trials, whose chance is f/knee

Here e is a standard normal, divided by the row's weight. Lognormal and relative noise are additive
below the knee and proportional above it. They agree for small s, but only the first is skewed.
"""

from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.support.compiled import hot, inline, kernel
from symdiff_jax.support.linalg import dot, total

ABSOLUTE, LOGNORMAL, RELATIVE, POISSON, BINOMIAL = range(5)
FAMILIES = ("absolute", "lognormal", "relative", "poisson", "binomial")
_EDGE = 1e-9  # Nearer than this to the end of its range, a count's deviance turns quadratic.


class Noise(NamedTuple):
    family: int = ABSOLUTE
    knee: float = np.inf

    @property
    def counts(self) -> bool:
        return self.family >= POISSON

    @property
    def range(self) -> tuple[float, float]:
        """The values that f can take."""
        return 0.0 if self.counts else -np.inf, self.knee if self.family == BINOMIAL else np.inf

    def scaled(self, size: float) -> Noise:
        """For a target that is multiplied by `size`."""
        return Noise(self.family, self.knee * abs(size))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The standard deviation at these values of f, for a small s of 1."""
        if self.family == ABSOLUTE:
            return np.ones_like(values)
        if self.counts:
            mean = np.maximum(values / self.knee, _EDGE)
            rest = np.maximum(1 - mean, _EDGE) if self.family == BINOMIAL else 1.0
            return self.knee * np.sqrt(mean * rest)
        return np.hypot(values, self.knee)

    def quantile(self, values: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """The measurements that lie `deviations` times the spread from these values."""
        if self.family == LOGNORMAL:
            return self.knee * np.sinh(np.arcsinh(values / self.knee) + deviations)
        return values + deviations * self.spread(values)


class Data(NamedTuple):
    """Points to fit, as float64 arrays in C order.

    Attributes:
        x: (variables, rows). Any run of rows should be a fair sample.
        y: The target.
        weights: What multiplies each residual.
        projection: If it is not empty, the loss is the sum of squares of this matrix times the
            weighted residuals. A differential equation's weak form is one. A sample of the rows has
            none, and only serves to find starts.
    """

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    noise: Noise = Noise()
    projection: np.ndarray = np.empty((0, 0))

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Data:
        arrays = x, y, np.ones(len(y)) if weights is None else weights
        x, y, weights = (np.require(array, np.float64, ["C", "W"]) for array in arrays)
        return cls(x, y, weights)

    def take(self, rows: np.ndarray | slice) -> Data:
        x, y, weights = (np.ascontiguousarray(array[..., rows]) for array in self[:3])
        return Data(x, y, weights, self.noise)

    def without(self, rows: tuple[int, ...]) -> Data:
        return self.take(np.delete(np.arange(len(self.y)), rows)) if rows else self

    def weigh(self, values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """See `weigh`. Returns the loss, the residuals and the Gauss-Newton weights."""
        loss, residuals, slopes = _weigh(*self[1:4], np.ascontiguousarray(values))
        if self.projection.size:
            loss = float(np.sum(self.projected(residuals) ** 2))
        return loss, residuals, slopes

    def projected(self, rows: np.ndarray) -> np.ndarray:
        """Weighted values, along their last axis, as the loss sees them."""
        return rows @ self.projection.T if self.projection.size else rows

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Each row's s*e, which is vast where the formula is undefined."""
        _, residuals, slopes = self.weigh(values)
        if self.noise.family == RELATIVE:
            residuals = slopes * (self.y - values)
        return np.where(np.abs(residuals) < 1e100, residuals, 1e100)


class Target(NamedTuple):
    """Measurements, with what each loss needs of them.

    Attributes:
        warped: y on the scale where the noise is additive.
        slopes: The Gauss-Newton weights of a formula that passes through every point.
    """

    y: np.ndarray
    weights: np.ndarray
    noise: Noise
    warped: np.ndarray
    slopes: np.ndarray


@inline
def _warp(z: float) -> float:
    return np.copysign(vector_math.log(abs(z) + np.sqrt(z * z + 1)), z)


@hot
def fill_target(target: Target) -> None:
    y, weights, (family, knee), warped, slopes = target
    for i in range(len(y)):
        z = y[i] / knee
        warped[i] = _warp(z) if family == LOGNORMAL else y[i]
        slopes[i] = weights[i] if family == ABSOLUTE else weights[i] / (knee * np.sqrt(z * z + 1))
    for i in range(len(y) if family >= POISSON else 0):
        z = y[i] / knee
        variance = z * (1 - z) + 0.02 if family == BINOMIAL else z + 0.5
        slopes[i] = weights[i] / (knee * np.sqrt(variance))


@hot
def _deviance(
    target: Target, values: np.ndarray, residuals: np.ndarray, slopes: np.ndarray
) -> float:
    """`weigh` for counts. A value that is out of range has a vast loss, which leads back."""
    y, weights, (family, knee), _, _ = target
    loss, is_share = 0.0, family == BINOMIAL
    for i in range(len(y)):
        seen, value = y[i] / knee, values[i] / knee
        mean = min(max(value, _EDGE), 1 - _EDGE if is_share else np.inf)
        variance = mean * (1 - mean) if is_share else mean
        half = seen * vector_math.log(max(seen, 1e-300) / mean)
        rest = max(1 - seen, 1e-300)
        half += rest * vector_math.log(rest / (1 - mean)) if is_share else mean - seen
        beyond = (mean - value) * (2 * seen - value - mean) / variance
        loss += weights[i] ** 2 * (max(2 * half + beyond, 0.0) + 0 * value)  # NaN stays NaN.
        slopes[i] = weights[i] / (knee * np.sqrt(variance))
        residuals[i] = slopes[i] * (y[i] - values[i])
    return loss


@hot
def weigh(target: Target, values: np.ndarray, residuals: np.ndarray, slopes: np.ndarray) -> float:
    """The loss of a formula's values, which is a weighted sum of squares or a deviance.

    It also fills `residuals` and `slopes`, the Gauss-Newton weights. A regression of the residuals
    on the Jacobian times the slopes gives a Fisher scoring step.
    """
    y, weights, (family, knee), warped, own_slopes = target
    rows, inverse = len(y), 1 / knee
    if family == ABSOLUTE:
        for i in range(rows):
            residuals[i], slopes[i] = weights[i] * (y[i] - values[i]), weights[i]
        return dot(residuals, residuals)
    if family >= POISSON:
        return _deviance(target, values, residuals, slopes)
    for i in range(rows):
        slopes[i] = weights[i] * inverse / np.sqrt((values[i] * inverse) ** 2 + 1)
    if family == LOGNORMAL:
        for i in range(rows):
            residuals[i] = weights[i] * (warped[i] - _warp(values[i] * inverse))
        return dot(residuals, residuals)
    # A wider spread has a lower density, which enters as the spreads' geometric mean.
    for i in range(rows):
        residuals[i] = vector_math.log(own_slopes[i] / slopes[i])
    widening = np.exp(2 * total(residuals) / rows)
    for i in range(rows):
        residuals[i] = slopes[i] * (y[i] - values[i])
    squares = dot(residuals, residuals)
    for i in range(rows):
        residuals[i] += (
            (residuals[i] ** 2 - squares / rows) * values[i] * slopes[i] / weights[i] ** 2
        )
    return widening * squares


@kernel
def _weigh(
    y: np.ndarray, weights: np.ndarray, noise: Noise, values: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    target = Target(y, weights, noise, np.empty_like(y), np.empty_like(y))
    residuals, slopes = np.empty_like(y), np.empty_like(y)
    fill_target(target)
    return weigh(target, values, residuals, slopes), residuals, slopes
