"""How well predictions match a target."""

import numpy as np

_MATCHED = 1e-9  # How closely a constant target must be met.


def r_squared(y: np.ndarray, predicted: np.ndarray) -> float:
    """R2, which may be negative. A constant target scores 1 if it is matched and 0 otherwise."""
    size = np.abs(y).max() or 1.0
    with np.errstate(all="ignore"):
        error, spread = np.mean(((y - predicted) / size) ** 2), np.var(y / size)
        if not np.isfinite(error):
            return -np.inf
        return float(1 - error / spread if y.min() < y.max() else error <= _MATCHED**2)
