"""Finds fewer variables that a formula depends on: sums, products and ratios of the columns.

A close approximation has the slopes of the law, whatever its form. Where two slopes keep one ratio,
only a sum of their variables matters. Where the slopes in logarithms are linearly dependent,
scaling the variables together only scales the target, as in dimensional analysis.
"""

import itertools
import random
from collections.abc import Callable

import numpy as np

from symdiff_jax.formulas.terms import Sum, Term, add, constant, multiply, raise_to, scale
from symdiff_jax.search.reduction import Reduction
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.noise import Data

_NUDGE = 1e-6


def reduce_variables(
    predict: Callable[[np.ndarray], np.ndarray],
    data: Data,
    error: float,
    sizes: np.ndarray,
    rng: random.Random,
    settings: Settings,
) -> Reduction:
    """One of the equivalent reductions, at random.

    Args:
        predict: The approximation.
        data: The points, and the noise model that weighs them.
        error: The norm of its residuals.
        sizes: What each column was divided by, since sums tend to be plain in the user's units.
        rng: Chooses which variables go.
        settings: Say how near a symmetry must hold.
    """
    reducer = _Reducer(predict, data, error, sizes, settings)
    while len(reducer.left) > 1:
        rng.shuffle(reducer.left)
        if not (reducer.merge_sum() or reducer.divide_out()):
            break
    return Reduction(tuple(reducer.formulas[k] for k in sorted(reducer.left)), reducer.multiplier)


class _Reducer:
    """`slopes` are by each variable's logarithm. They and `values` are weighted as the loss is."""

    def __init__(
        self,
        predict: Callable[[np.ndarray], np.ndarray],
        data: Data,
        error: float,
        sizes: np.ndarray,
        settings: Settings,
    ) -> None:
        self.settings = settings
        x, units, values = data.x, np.eye(len(data.x)), predict(data.x)
        weights = data.weigh(values)[2]
        changes = [predict(x * (1 + _NUDGE * unit[:, None])) - values for unit in units]
        slopes = weights * np.array(changes) / _NUDGE
        usable = np.isfinite(slopes).all(axis=0) & x.all(axis=0)
        self.x, self.slopes = x[:, usable], slopes[:, usable]
        self.values, self.sizes = (weights * values)[usable], np.array(sizes)
        self.slack = settings.roughness * (error + _NUDGE * np.linalg.norm(self.values))
        self.left = list(range(len(x))) if usable.sum() > 4 * len(x) else []
        self.formulas: list[Sum] = [(Term(1.0, tuple(unit)),) for unit in units.tolist()]
        self.multiplier: Sum = (constant(1.0, len(x)),)

    def merge_sum(self) -> bool:
        for kept, gone in itertools.combinations(self.left, 2):
            along, wanted = (self.slopes[k] / self.x[k] for k in (kept, gone))
            fitted = along @ wanted / (along @ along + 1e-300)
            plain = np.copysign(self.sizes[gone] / self.sizes[kept], fitted)
            for ratio in map(float, (plain, fitted)):
                if ratio and self._agree(wanted, ratio * along, self.x[gone].std()):
                    self.x[kept] += ratio * self.x[gone]
                    self.slopes[kept] = along * self.x[kept]
                    self.formulas[kept] = add(
                        self.formulas[kept], scale(self.formulas[gone], ratio)
                    )
                    self.left.remove(gone)
                    return bool(self.x[kept].all())
        return False

    def divide_out(self) -> bool:
        """Removes the variable that takes the fewest others to stand in for."""
        found = [(k, powers) for k in self.left if (powers := self._powers(k)) is not None]
        if not found:
            return False
        gone, (*powers, outer) = min(found, key=lambda pair: np.count_nonzero(pair[1][:-1]))
        for k, power in enumerate(powers):
            self.x[k] *= self.x[gone] ** power
            self.sizes[k] *= abs(self.sizes[gone]) ** power
            self.formulas[k] = multiply(self.formulas[k], raise_to(self.formulas[gone], power))
        self.multiplier = multiply(self.multiplier, raise_to(self.formulas[gone], outer))
        self.left.remove(gone)
        return True

    def _powers(self, gone: int) -> list[float] | None:
        """The few powers of a variable that the others, and last the multiplier, take over."""
        wanted, positive = self.slopes[gone], self.x[gone].min() > 0
        rows = np.vstack([self.slopes, self.values])
        powers = np.zeros(len(self.x) + 1)
        spread = np.log(self.x[gone]).std() if positive else 1.0
        if (
            spread * np.linalg.norm(wanted) < self.slack / self.settings.roughness**2
        ):  # It has no effect.
            return powers.tolist()

        def solve(chosen: list[int]) -> np.ndarray | None:
            if not np.isfinite(rows[chosen].sum() + wanted.sum()):
                return None
            fitted = np.linalg.lstsq(rows[chosen].T, wanted)[0]
            return fitted if self._agree(wanted, fitted @ rows[chosen], spread) else None

        # Dividing by a variable that crosses zero would make poles in the others.
        chosen = [*(k for k in self.left if k != gone and positive), -1]
        if (fitted := solve(chosen)) is None:
            return None
        for spare in chosen[:-1]:
            if (refit := solve(fewer := [k for k in chosen if k != spare])) is not None:
                chosen, fitted = fewer, refit
        halves = np.rint(2 * fitted) / 2
        mixed = np.where(np.abs(fitted - halves) < self.settings.loosest / 2, halves, fitted)
        for trial in (halves, mixed) if positive else (np.rint(fitted),):
            if self._agree(wanted, trial @ rows[chosen], spread):
                powers[chosen] = trial
                return (powers + 0.0).tolist()
        return None

    def _agree(self, wanted: np.ndarray, offered: np.ndarray, spread: float) -> bool:
        """Whether two slopes are the same, over a variable's spread."""
        gap = np.linalg.norm(wanted - offered)
        return bool(
            gap * spread < self.slack and gap < self.settings.loosest * np.linalg.norm(wanted)
        )
