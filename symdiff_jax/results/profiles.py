"""Profile-likelihood intervals, for constants whose standard error would mislead."""

import math

import numpy as np
lazy from scipy import special

from symdiff_jax.fitting.batch import Batch, Job
from symdiff_jax.formulas.predictor import FIXED, bounds_of
from symdiff_jax.results.estimation import Estimate
from symdiff_jax.results.formula import Formula

_MOST_WORK = 100_000  # Rows times the square of the constants. With more, the linear one serves.
_POOR = 0.25  # The share by which an end must differ from the linear one.
_STEPS, _FARTHEST = 24, 1e3


def profile_intervals(found: Estimate, formula: Formula) -> dict[str, tuple[float, float]]:
    """At 95%, by name. An end is infinite if the data set none."""
    (form, *others), likelihood, spread = (
        found.members,
        found.groups.likelihood,
        formula.uncertainty,
    )
    is_plain = spread.root.shape[1] == len(form.places) and not (others or found.is_constrained)
    if not is_plain or likelihood.rows * found.free**2 > _MOST_WORK:
        return {}
    least, bounds = likelihood.data.weigh(found.values())[0], bounds_of(form.numbers)
    deviation = spread.deviation * np.exp(np.log(likelihood.data.weights).mean())
    reach, intervals = special.stdtrit(spread.freedom, 0.975), {}
    if not 1e-20 * likelihood.total < least < math.inf:
        return {}

    def end(place: int, step: float) -> float:
        """The multiple of the linear half-width at which the loss reaches its 95% limit."""
        numbers, held = np.array(form.numbers), form.owners == place
        owners, inside, outside, at = np.where(held, FIXED, form.owners), 0.0, math.inf, 1.0
        for _ in range(_STEPS):
            start = numbers.copy()
            start[held] = np.clip(form.numbers[place] + at * step, *bounds[:, place])
            (
                batch := Batch([Job(form.skeleton, start[None], owners, bounds, likelihood, 1e-6)])
            ).work()
            share = math.sqrt(max(batch.fit(0).loss - least, 0)) / deviation / reach
            if abs(share - 1) < 0.02 or outside - inside < 0.01 * at:
                break
            if share < 1:
                inside, numbers = at, batch.fit(0).constants
            else:
                outside = at
            at = (
                (inside + outside) / 2
                if outside < math.inf
                else at * min(1.05 / (share + 1e-9) + 0.2, 3)
            )
            if at > _FARTHEST:
                return math.inf
        return at

    for (name, value, error), place in zip(formula.constants, form.places, strict=True):
        if 0 < error < math.inf and name not in formula.at_bounds:
            below, above = (end(place, sign * reach * error) for sign in (-1, 1))
            if max(abs(below - 1), abs(above - 1)) > _POOR:
                low, high = np.clip(
                    value + reach * error * np.array([-below, above]), *bounds[:, place]
                )
                intervals[name] = float(low), float(high)
    return intervals
