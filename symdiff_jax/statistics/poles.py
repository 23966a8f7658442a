"""Finds formulas that blow up between the rows, where the data show nothing of the kind."""

from collections.abc import Callable, Iterator

import numpy as np

from symdiff_jax.formulas.terms import WAVES, Sum, call, monomial, values_of, walk

_PROBES = 2048
_NEAR = 0.4  # Of a column's range.
_CYCLE = 5.0  # Radians.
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


def has_pole_near(part: Sum, x: np.ndarray) -> bool:
    """Whether a denominator vanishes, or a root fails, among the rows or a little beyond them.

    A column that never changes sign is not taken through zero.
    """
    low, high = x.min(axis=1), x.max(axis=1)
    reach, some = _NEAR * (high - low), x[:, :32]
    ends = np.where(low >= 0, np.maximum(low - reach, low / 2), low - reach), high + reach
    moved = [np.where(unit[:, None], end[:, None], some) for end in ends for unit in np.eye(len(x))]
    points = np.hstack([x[:, :_PROBES], *moved])
    denominators = (values_of(denominator, points) for denominator in _denominators(part))
    is_undefined = np.isnan(values_of(part, points)).any()
    return bool(is_undefined or any(d.min() < 0 < d.max() for d in denominators))


def has_arc(part: Sum, x: np.ndarray) -> bool:
    """Whether the data show less than a cycle of some wave, which then only lends its curve."""
    waves = (f.argument for term in walk(part) for f in term.factors if f.function in WAVES)
    return any(np.ptp(values_of(angle, x)) < _CYCLE for angle in waves)


def _denominators(formula: Sum) -> Iterator[Sum]:
    for _, exponents, factors in walk(formula):
        for k in (k for k, exponent in enumerate(exponents) if exponent < 0):
            yield (monomial(1.0, len(exponents), (k, 1.0)),)
        for function, argument, power in factors:
            if function == "tan" and power > 0:
                yield (call(1.0, "cos", *argument),)
            elif power < 0 and function in ("", "abs"):
                yield argument
            elif power < 0:
                yield (call(1.0, function, *argument),)
