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
    if not 1e-20 * likelihood.total < least < math.inf:
        return {}

    def end(place: int, error: float, reach: float) -> float:
        """The multiple of `reach` errors at which the loss has risen by `reach` deviations."""
        numbers, held = np.array(form.numbers), form.owners == place
        owners, inside, outside, at = np.where(held, FIXED, form.owners), 0.0, math.inf, 1.0
        for _ in range(_STEPS):
            start = numbers.copy()
            start[held] = np.clip(form.numbers[place] + at * reach * error, *bounds[:, place])
            batch = Batch([Job(form.skeleton, start[None], owners, bounds, likelihood, 1e-6)])
            batch.work()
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

    intervals, rough = {}, 2 + 3 / spread.freedom  # Loading Student's t takes longer than a fit.
    for (name, value, error), place in zip(formula.constants, form.places, strict=True):
        is_free = 0 < error < math.inf and name not in formula.at_bounds
        if is_free and any(abs(end(place, e, rough) - 1) > _POOR for e in (-error, error)):
            reach = special.stdtrit(spread.freedom, 0.975)
            ends = [value + reach * e * end(place, e, reach) for e in (-error, error)]
            low, high = np.clip(ends, *bounds[:, place]).tolist()
            intervals[name] = low, high
    return intervals
