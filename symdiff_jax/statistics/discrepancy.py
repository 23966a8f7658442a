"""A misfit that is smooth, and so is not noise: a Gaussian process in the residuals.

No formula for real data is exact. Without this, a long table would support term after term, each
of which only follows that misfit, and intervals would be far too narrow.
"""

import math
from typing import NamedTuple

import numpy as np

from symdiff_jax.statistics.likelihood import Likelihood

_MOST_COLUMNS, _FEWEST_ROWS = 2, 20
_SCALES = {1: (0.25, 0.08, 0.025), 2: (0.3, 0.12)}  # Correlation lengths, in shares of the rows.
_RATIOS = np.geomspace(1 / 8, 64, 10)[:, None]  # Of its variance to the noise's.


class Misfit(NamedTuple):
    """What a discrepancy does for one formula.

    Attributes:
        gain: The nats that it saves.
        root: (rows, any), whose product with its transpose is its covariance in the weighted
            residuals. None if plain noise is likelier.
    """

    gain: float = 0.0
    root: np.ndarray | None = None


class Discrepancy:
    """For the rows of a likelihood.

    Args:
        nats: The prior odds against there being one.
        share: The most of the target's variance that it may take.
    """

    def __init__(self, likelihood: Likelihood, x: np.ndarray, nats: float, share: float) -> None:
        self.likelihood, self.nats, self.share = likelihood, nats, share
        is_shown = len(x) <= _MOST_COLUMNS and likelihood.rows >= _FEWEST_ROWS
        self._spectra = [_spectrum(x, scale) for scale in _SCALES[len(x)]] if is_shown else []

    def of(self, residuals: np.ndarray, free: int) -> Misfit:
        likelihood, total, best = self.likelihood, float(residuals @ residuals), Misfit()
        plain = likelihood.nats(total, free)
        for variances, curves in self._spectra if plain < math.inf else ():
            signals = _RATIOS * variances
            losses = (total - signals / (1 + signals) @ (residuals @ curves) ** 2).clip(0)
            nats = [likelihood.nats(loss, free) for loss in losses.tolist()]
            gains = plain - np.log1p(signals).sum(axis=1) / 2 - nats - self.nats
            gains[_RATIOS[:, 0] * losses > self.share * likelihood.total] = 0
            if gains[k := gains.argmax()] > best.gain:
                root = curves * np.sqrt(signals[k] * likelihood.variance(losses[k], free))
                best = Misfit(float(gains[k]), root)
        return best


def _spectrum(x: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of a covariance of variance 1, from a grid of bells."""
    bells = np.ones((x.shape[1], 1))
    for column in x:
        ordered = np.sort(column)
        ranks = (ordered.searchsorted(column) + ordered.searchsorted(column, "right")) / 2
        centres = np.linspace(0, len(column), round(1 / scale) + 2)
        along = np.exp(-(((ranks[:, None] - centres) / (scale * len(column))) ** 2))
        bells = (bells[:, :, None] * along[:, None]).reshape(len(column), -1)
    bells /= np.linalg.norm(bells, axis=1, keepdims=True)
    variances, mixes = np.linalg.eigh(bells.T @ bells)
    solid = variances > 1e-6
    return variances[solid], bells @ (mixes[:, solid] / np.sqrt(variances[solid]))
