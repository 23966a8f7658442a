"""The waves in a signal that is sampled evenly or not."""

import math
from typing import NamedTuple

import numpy as np

_CYCLES_A_ROW = 2  # Uneven rows show faster waves than even ones can. This is the fastest sought.
_BINS_A_CYCLE = 8
_OVERSAMPLING = 4


class Waves(NamedTuple):
    """Peaks of a periodogram, strongest first.

    Attributes:
        frequencies: Angular ones.
        sums: For each, the sum of `signal * exp(-1j*frequency*t)`.
        surprises: For each, about minus the logarithm of the chance that noise has such a peak.
    """

    frequencies: np.ndarray
    sums: np.ndarray
    surprises: np.ndarray


def strongest_waves(t: np.ndarray, signal: np.ndarray, count: int = 3) -> Waves:
    """Evenly spaced rows are searched up to their Nyquist frequency, and so give no alias."""
    span, signal = np.ptp(t), signal - signal.mean()
    gaps = np.diff(np.unique(t))
    if len(gaps) < 4 or not 0 < signal @ signal < np.inf:
        return Waves(*np.empty((3, 0)))
    cycles = min(span / gaps.min() / 2, _CYCLES_A_ROW * len(t))
    bins = 2 ** math.ceil(math.log2(_BINS_A_CYCLE * cycles))
    gridded = np.bincount(np.rint((t - t.min()) / span * bins).astype(int), signal)
    spectrum = np.abs(np.fft.rfft(gridded, _OVERSAMPLING * bins)[: int(_OVERSAMPLING * cycles) + 2])
    peaks = 1 + np.flatnonzero((spectrum[1:-1] > spectrum[:-2]) & (spectrum[1:-1] >= spectrum[2:]))
    frequencies = math.tau / (_OVERSAMPLING * span) * peaks[np.argsort(-spectrum[peaks])[:count]]
    sums = np.exp(-1j * np.outer(frequencies, t)) @ signal
    return Waves(frequencies, sums, np.abs(sums) ** 2 / (signal @ signal) - math.log(2 * cycles))
