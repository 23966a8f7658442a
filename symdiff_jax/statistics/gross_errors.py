"""Rows that a formula misses by far. Isolated ones are gross errors, and a run is signal."""

import math
from typing import NamedTuple

import numpy as np

from symdiff_jax.statistics.evidence import RESOLUTION
from symdiff_jax.statistics.residuals import neighbours

_GROSS = 12  # Times the median residual, which is 8 standard deviations of normal noise.
_FEWEST_ROWS, _MOST_SHARE = 10, 1 / 8
_NEIGHBOURS = 9
_COMPARABLE = 4  # The rows of a run miss by amounts within this many factors of e.
_CHANCE = 0.02  # Of a run as dense, anywhere, among scattered errors.
_RUN_LENGTHS = (2, 3, 5, 9, 17)


class Misses(NamedTuple):
    """Rows by index. `runs` has the worst first."""

    gross: tuple[int, ...] = ()
    runs: tuple[int, ...] = ()


def find_misses(x: np.ndarray, y: np.ndarray, residuals: np.ndarray) -> Misses:
    """The rows must be in a random order."""
    sizes = np.abs(residuals - np.median(residuals))
    limit = _GROSS * max(np.median(sizes), 100 * RESOLUTION)
    far = np.flatnonzero(sizes > limit)
    if len(y) < _FEWEST_ROWS or not len(far):
        return Misses()
    far = far[np.argsort(-sizes[far])[: round(len(y) * _MOST_SHARE)]]
    # Where the noise is larger or the formula is poor, the rows around are far off too.
    alone = sizes[far] > _GROSS * np.median(sizes[neighbours(x, far, _NEIGHBOURS)], axis=1)
    in_run, levels = np.zeros(len(y), bool), np.floor(np.log(sizes[far]))
    off = np.setdiff1d(np.flatnonzero(sizes > limit / 2), far[_holds_code(y, far)])
    places = _places(x, off)
    for level in np.unique(levels).tolist():
        peers, own = sizes[off] > math.exp(level + 1 - _COMPARABLE), far[levels == level]
        in_run[own] = np.isin(own, off[peers][_crowded(places[:, peers], len(y))])
    gross = alone & ~in_run[far]
    return Misses(tuple(sorted(far[gross].tolist())), tuple(far[in_run[far]].tolist()))


def _holds_code(y: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Which rows repeat one value far outside the others' range, as a code like -9999 does."""
    others = np.delete(y, far)
    _, which, counts = np.unique(y[far], return_inverse=True, return_counts=True)
    return (counts[which] > 1) & (np.abs(y[far] - np.median(others)) > 10 * np.ptp(others))


def _places(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows' places in the order of each column. Equal values keep their random order."""
    places = np.zeros((len(x), len(rows)))
    for column, place in zip(x, places if len(rows) > 1 else (), strict=False):
        ordered = np.sort(column)
        first, end = ordered.searchsorted(column[rows]), ordered.searchsorted(column[rows], "right")
        place += first + (end - first - 1) * rows / len(column)
    return places


def _crowded(places: np.ndarray, rows: int) -> np.ndarray:
    """Which of some rows stand closer together, along any column, than chance would put them."""
    columns, count = places.shape
    crowded = np.zeros(count, bool)
    for column in places:
        order = np.argsort(column)
        for others in (length - 1 for length in _RUN_LENGTHS if length <= count):
            spans = (column[order[others:]] - column[order[:-others]]).clip(others)
            # The chance that so many of the others fall in each window.
            chances = np.prod(
                [(spans - k) * (count - 1 - k) / (rows - 1 - k) / (k + 1) for k in range(others)],
                axis=0,
            )
            for start in np.flatnonzero(chances * len(spans) * columns < _CHANCE).tolist():
                crowded[order[start : start + others + 1]] = True
    return crowded
