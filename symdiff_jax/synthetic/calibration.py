"""Gives a form from the prior numbers that suit some points.

Each coefficient is set so that its term matters and its function stays in its domain.
"""

import math
import random

import numpy as np
lazy from scipy import special

from symdiff_jax.formulas.peaks import peak, shape_of
from symdiff_jax.formulas.terms import EXTREMES, Factor, Sum, Term, scale

# The range of the largest value, or for `exp` and waves the span, of a function's argument.
_REACH = {"exp": (0.5, 12.0), "tanh": (1, 12), "arctan": (1, 30), "sin": (1, 24), "cos": (1, 24)}
_REACH |= {"tan": (0.6, 2.2), "arcsin": (0.5, 1), "arccos": (0.5, 1), "ln": (0.3, 300)}
_REACH |= {"sinh": (1, 8), "cosh": (1, 8), "erf": (1, 5)}


class Calibration:
    """`x` holds points in natural units, as (variables, rows)."""

    def __init__(self, rng: random.Random, x: np.ndarray) -> None:
        self.rng, self.x, self.positive = rng, x, (x.min(axis=1) > 0).tolist()

    def sum(
        self, terms: Sum, positive: bool = False, crossing: float = 0.3
    ) -> tuple[Sum, np.ndarray]:
        """The sum and its values, which are NaN where it is undefined.

        `crossing` is the chance that a negative term takes it through zero among the points.
        """
        rng, total, found = self.rng, np.zeros(self.x.shape[1]), list[Term]()
        row, variety = rng.randrange(len(total)), rng.choice((0.7, 1.0, 1.6))
        for term, values in map(self._term, terms):
            sign = -1 if found and rng.random() < max(0.42, crossing) else 1
            size = sign * math.exp(rng.gauss(0, variety)) / _typical(values)
            if sign < 0 and positive and (room := np.fmin.reduce(total / np.abs(values))) > 0:
                size = -(rng.uniform(0.1, 1) ** 0.5) * room
            elif sign < 0 and rng.random() < crossing:
                size = -abs(total[row] / values[row]) * rng.uniform(0.97, 1.03)
            found.append(term._replace(coefficient=float(size)))
            total += size * values
        return tuple(found), total

    def _term(self, term: Term) -> tuple[Term, np.ndarray]:
        """With a coefficient of 1. A column that is not positive mostly gets a whole exponent."""
        values, exponents, factors = np.ones(self.x.shape[1]), list(term.exponents), []
        for k, exponent in enumerate(exponents):
            if exponent:
                is_awkward = exponent % 1 or exponent < 0
                if is_awkward and not self.positive[k] and self.rng.random() < 0.7:
                    exponents[k] = float(math.ceil(abs(exponent)))
                values = values * self.x[k] ** float(exponents[k])
        for factor, more in map(self._factor, term.factors):
            factors.append(factor)
            values = values * more
        return Term(1.0, tuple(exponents), tuple(factors)), values

    def _factor(self, factor: Factor) -> tuple[Factor, np.ndarray]:
        rng, (function, argument, power) = self.rng, factor
        if shape := shape_of(factor):
            variable = argument[-1].factors[0].argument[0]
            t = self.x[variable.exponents.index(1)]
            centre, sharpness = (
                float(rng.choice(t)),
                float((np.ptp(t) / 30 ** rng.uniform(0.2, 1)) ** -2),
            )
            u = sharpness * (t - centre) ** 2
            return peak(shape, variable, centre, sharpness), np.exp(
                -u
            ) if shape == "gaussian" else 1 / (1 + u)
        if function in EXTREMES:
            return self._extreme(factor)
        if function == "step":
            argument, values = self.sum(argument, crossing=1.0)
            if not 0.1 < np.mean(values > 0) < 0.9:
                raise ArithmeticError("the step is not among the points")
            return Factor(function, argument), np.heaviside(values, 0.5)
        if function in ("", "abs"):
            positive = not function and (bool(power % 1) or (power < 0 and rng.random() < 0.85))
            argument, values = self.sum(argument, positive, 0.9 if function else 0.3)
            return Factor(function, argument, power), (
                np.abs(values) if function else values
            ) ** float(power)
        if function == "exp":
            argument = tuple(term for term in argument if not term.is_constant)
        argument, values = self.sum(argument, positive=function == "ln")
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        extent = high - low if function in ("exp", "sin", "cos") else max(high, -low)
        size = float(math.exp(rng.uniform(*map(math.log, _REACH[function]))) / extent)
        if function == "exp" and rng.random() < 0.65:
            size = -size
        library = special if function == "erf" else np
        values = getattr(library, "log" if function == "ln" else function)(size * values)
        return Factor(function, scale(argument, size), power), values ** float(power)

    def _extreme(self, factor: Factor) -> tuple[Factor, np.ndarray]:
        """Its operands meet at one of the points."""
        row, terms, values = self.rng.randrange(self.x.shape[1]), [], []
        for term, own in map(self._term, factor.argument):
            terms.append(term._replace(coefficient=float(1 / own[row])))
            values.append(own / own[row])
        chosen = getattr(np, factor.function)(values, axis=0)
        return factor._replace(argument=tuple(terms)), chosen ** float(factor.power)


def _typical(values: np.ndarray) -> np.float64:
    sample = np.sort(np.abs(values[:32]))
    return sample[np.count_nonzero(sample == sample) * 2 // 3]
