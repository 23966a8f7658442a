"""The five metrics of the paper's Table 2, with their confidence intervals and paired tests."""

from typing import NamedTuple

import numpy as np
from scipy import special

from symdiff_jax.statistics.quality import r_squared

TOLERANCES = (0.1, 0.01, 0.001)
METRICS = ("r2", *(f"acc_{tolerance}" for tolerance in TOLERANCES), "valid")


class Estimate(NamedTuple):
    """A mean, the half-width of its 95% interval, and the p-value of its being zero."""

    mean: float
    margin: float
    p_value: float


def score(y: np.ndarray, predicted: np.ndarray | None) -> tuple[float, ...]:
    """The METRICS of one prediction. An invalid or failed one scores zero on them all."""
    if predicted is None or not np.isfinite(predicted).all():
        return 0.0, 0.0, 0.0, 0.0, float(predicted is not None)
    errors, sizes = np.abs(predicted - y), np.abs(y)
    accurate = (float((errors <= tolerance * sizes).all()) for tolerance in TOLERANCES)
    return max(r_squared(y, predicted), 0.0), *accurate, 1.0


def estimate(values: np.ndarray) -> Estimate:
    """By Student's t. On the differences between two models, this is the paired t-test."""
    count, mean = len(values), float(np.mean(values))
    if count < 2:
        return Estimate(mean, np.nan, np.nan)
    error = float(np.std(values, ddof=1)) / count**0.5
    p_value = 2 * special.stdtr(count - 1, -abs(mean) / error) if error else float(mean == 0)
    return Estimate(mean, float(special.stdtrit(count - 1, 0.975)) * error, float(p_value))
