"""What a formula's residuals show: gross errors in a few rows, or structure still to explain."""

import numpy as np

from symdiff_jax.fitting.likelihood import RESOLUTION, Data, warp_all

_GROSS = 12  # Times the median residual, which is 8 standard deviations of normal noise.
_MOST_OUTLIERS = 0.05
_FEWEST_ROWS = 20


def residuals_of(data: Data, predicted: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        residuals = data.weights * (
            warp_all(data.y, data.knee)[0] - warp_all(predicted, data.knee)[0]
        )
    return np.nan_to_num(residuals, nan=1e100).clip(-1e100, 1e100)


def gross_errors(x: np.ndarray, residuals: np.ndarray) -> tuple[int, ...]:
    """Rows that are far off while the rows around them are not, as a real peak's would be."""
    sizes = np.abs(residuals - np.median(residuals))
    suspects = np.flatnonzero(sizes > _GROSS * max(np.median(sizes), 100 * RESOLUTION))
    if len(sizes) < _FEWEST_ROWS or not len(suspects):
        return ()
    suspects = suspects[np.argsort(-sizes[suspects])[: int(_MOST_OUTLIERS * len(sizes)) + 1]]
    around = np.sort(sizes[neighbours(x, suspects, 4 + 2 * len(x))], axis=1)[:, -2]
    return tuple(sorted(suspects[sizes[suspects] > 5 * around].tolist()))


def look_like_noise(x: np.ndarray, residuals: np.ndarray) -> bool:
    """Whether neighbouring rows' residuals agree in sign no more than chance has them do."""
    signs, rows = np.sign(residuals), np.arange(min(len(residuals), 512))
    agreement = signs[rows, None] * signs[neighbours(x, rows, 2)]
    return bool(agreement.sum() <= 3.5 * agreement.size**0.5)


def neighbours(x: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """For each of these rows, the `count` others that are nearest by rank."""
    ranks = np.array([np.searchsorted(np.sort(column), column) for column in x], float)
    distances = (ranks**2).sum(axis=0) - 2 * np.einsum("vi,vj->ij", ranks[:, rows], ranks)
    distances[np.arange(len(rows)), rows] = np.inf
    count = min(count, x.shape[1] - 1)
    return np.argpartition(distances, count, axis=1)[:, :count]
