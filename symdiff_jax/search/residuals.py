"""A formula's residuals, and whether they hold structure that is still to be explained."""

import numpy as np

from symdiff_jax.fitting.likelihood import Data, warp_all


def residuals_of(data: Data, predicted: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        residuals = data.weights * (
            warp_all(data.y, data.knee)[0] - warp_all(predicted, data.knee)[0]
        )
    return np.nan_to_num(residuals, nan=1e100).clip(-1e100, 1e100)


def leverages_of(basis: np.ndarray) -> np.ndarray:
    """How much of a change in each row a refit would follow. See `Tight.linearised`."""
    return (basis**2).sum(axis=0).clip(max=1 - 1e-6)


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
