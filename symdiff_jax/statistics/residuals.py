"""Whether a formula's residuals hold structure that is still to be explained."""

import numpy as np

from symdiff_jax.statistics.periodogram import strongest_waves

_MOST_ROWS = 512
_AGREEMENT = 3.5  # Standard deviations of the count of neighbours that agree in sign.
_SURPRISE = 7.0  # Nats, for a peak of the periodogram.


def look_like_noise(x: np.ndarray, residuals: np.ndarray) -> bool:
    """Whether neighbours agree in sign no more than by chance, and no column shows a wave."""
    signs, rows = np.sign(residuals), np.arange(min(len(residuals), _MOST_ROWS))
    agreement = signs[rows, None] * signs[neighbours(x, rows, 2)]
    if agreement.sum() > _AGREEMENT * agreement.size**0.5:
        return False
    return not any((strongest_waves(t, residuals, 1).surprises > _SURPRISE).any() for t in x)


def neighbours(x: np.ndarray, rows: np.ndarray, count: int, among: int = 2048) -> np.ndarray:
    """For each of these rows, the `count` others that are nearest by rank, among the first ones."""
    others = x[:, :among]
    ranks, own = (
        np.array(
            [np.searchsorted(*pair) for pair in zip(np.sort(others), points, strict=True)], float
        )
        for points in (others, x[:, rows])
    )
    count, found = min(count, others.shape[1] - 1), []
    for start in range(0, len(rows), _MOST_ROWS):
        block = slice(start, start + _MOST_ROWS)
        distances = (ranks**2).sum(axis=0) - 2 * own[:, block].T @ ranks
        distances[rows[block, None] == np.arange(others.shape[1])] = np.inf
        found.append(np.argpartition(distances, count, axis=1)[:, :count])
    return np.concatenate(found)


def leverages_of(basis: np.ndarray) -> np.ndarray:
    """How much of a change in each row a refit would follow, from the Jacobian's row space."""
    return (basis**2).sum(axis=0).clip(max=1 - 1e-6)


def without_worst_row(residuals: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The residuals after a refit, to first order, without the row that pulls it most."""
    residuals = residuals - basis.T @ (basis @ residuals)
    deleted = residuals / (1 - leverages_of(basis))
    worst = np.argmax(residuals * deleted)
    return residuals + basis[:, worst] @ basis * deleted[worst]
