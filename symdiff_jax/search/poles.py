"""Finds formulas that blow up between the rows, where the data show nothing of the kind."""

from collections.abc import Callable, Iterator

import numpy as np

from symdiff_jax.expressions.terms import Factor, Sum, Term, values_of, walk

_PROBES = 2048
_OVERSHOOT = 4  # How far beyond the data's own extremes a formula may go between the rows.


def has_hidden_pole(
    part: Sum, predict: Callable[[np.ndarray], np.ndarray], x: np.ndarray, y: np.ndarray
) -> bool:
    """Whether the formula that `predict` evaluates has one, by the denominators in `part`."""
    deviations = np.abs(y - np.median(y))
    reach, rng = _OVERSHOOT * deviations.max(), np.random.default_rng(0)

    def overshoots(points: np.ndarray) -> bool:
        return bool((np.abs(predict(points) - np.median(y)) > reach).any())

    for denominator in _denominators(part):
        values = values_of(denominator, x)
        if not values.min() < 0 < values.max():
            continue
        # The data show a pole if the rows nearest to it hold their wildest values.
        nearest = np.argsort(np.abs(values))[: 2 + len(y) // 100]
        if deviations[nearest].max() >= max(deviations.max() / 3, 5 * np.median(deviations)):
            return False
        below, above = (
            x[:, rng.choice(np.flatnonzero(side), 16)] for side in (values < 0, values > 0)
        )
        for _ in range(24):
            middle = (below + above) / 2
            negative = values_of(denominator, middle) < 0
            below = np.where(negative, middle, below)
            above = np.where(negative, above, middle)
        if overshoots(below):
            return True
    first, second = rng.integers(len(y), size=(2, _PROBES))
    spiky = deviations.max() > 30 * np.median(deviations)  # Then the rows may miss the peak.
    return not spiky and overshoots(
        x[:, first] + rng.random(_PROBES) * (x[:, second] - x[:, first])
    )


def _denominators(formula: Sum) -> Iterator[Sum]:
    for _, exponents, factors in walk(formula):
        zeros = (0.0,) * len(exponents)
        for k in (k for k, exponent in enumerate(exponents) if exponent < 0):
            yield (Term(1.0, (*zeros[:k], 1.0, *zeros[k + 1 :])),)
        for function, argument, power in factors:
            if function == "tan" and power > 0:
                yield (Term(1.0, zeros, (Factor("cos", argument),)),)
            elif power < 0 and function in ("", "abs"):
                yield argument
            elif power < 0:
                yield (Term(1.0, zeros, (Factor(function, argument),)),)
