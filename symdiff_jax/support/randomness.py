"""Quick random draws. Kernels use SplitMix64, whose state is one integer and is free to reseed."""

import bisect
import itertools
import random
from collections.abc import Mapping

import numpy as np

from symdiff_jax.support.compiled import helper, hot

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31), np.uint64(11)


@helper
def seeded(seed: int) -> np.ndarray:
    """A generator's state."""
    return np.full(1, seed, np.uint64)


@hot
def uniform(state: np.ndarray, low: float, high: float) -> float:
    state[0] += _GAMMA
    z = (state[0] ^ (state[0] >> _SHIFTS[0])) * _MULTIPLIERS[0]
    z = (z ^ (z >> _SHIFTS[1])) * _MULTIPLIERS[1]
    return low + (high - low) * ((z ^ (z >> _SHIFTS[2])) >> _SHIFTS[3]) * 2.0**-53


class Odds[T]:
    """Options with weights, for Python code that chooses among them often."""

    def __init__(self, weights: Mapping[T, float]) -> None:
        self._options = list(weights)
        self._totals = list(itertools.accumulate(weights.values()))

    def draw(self, rng: random.Random) -> T:
        return self._options[bisect.bisect(self._totals, rng.random() * self._totals[-1])]
