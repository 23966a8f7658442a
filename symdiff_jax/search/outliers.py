"""Gross errors: a few rows that are far off, and that a formula should leave out, not follow."""

import numpy as np

from symdiff_jax.fitting.likelihood import RESOLUTION
from symdiff_jax.search.residuals import leverages_of, neighbours, residuals_of
from symdiff_jax.search.scoring import Entry, Scorer

_GROSS = 12  # Times the median residual, which is 8 standard deviations of normal noise.
_FEWEST_ROWS = 10


def find_outliers(scorer: Scorer, entry: Entry) -> tuple[int, ...]:
    """The rows of the scorer's task that a formula shows as gross errors."""
    data = scorer.task.data._replace(knee=entry.noise.data.knee)
    if len(data.y) < _FEWEST_ROWS:
        return ()
    predicted, _, basis = scorer.linearised(entry, data)
    residuals = residuals_of(data, predicted)
    if not entry.noise.outliers:
        residuals = _refitted_without_worst(residuals, basis)
    return _isolated(data.x, residuals)


def _refitted_without_worst(residuals: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """To first order. One wild row may have pulled the fit so far that it no longer stands out."""
    residuals = residuals - basis.T @ (basis @ residuals)
    deleted = residuals / (1 - leverages_of(basis))
    worst = np.argmax(residuals * deleted)
    return residuals + basis[:, worst] @ basis * deleted[worst]


def _isolated(x: np.ndarray, residuals: np.ndarray) -> tuple[int, ...]:
    """Rows that are far off while the rows around them are not, as a real peak's would be."""
    sizes = np.abs(residuals - np.median(residuals))
    suspects = np.flatnonzero(sizes > _GROSS * max(np.median(sizes), 100 * RESOLUTION))
    if not len(suspects):
        return ()
    most = max(len(sizes) // 20, min(len(sizes) // 8, 5))  # 5%, or a few in a short table.
    suspects = suspects[np.argsort(-sizes[suspects])[:most]]
    around = np.sort(sizes[neighbours(x, suspects, 4 + 2 * len(x))], axis=1)[:, -2]
    return tuple(sorted(suspects[sizes[suspects] > 5 * around].tolist()))
