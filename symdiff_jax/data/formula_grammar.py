"""Draws a formula shaped like a scientific one, with constants that suit the given points.

A formula is a short sum. A term is a power product, perhaps times functions or powers of further
sums. Each coefficient is set so that its term matters and its function stays in its domain.
"""

import math
import random
from collections.abc import Sequence

import numpy as np

from symdiff_jax.expressions.terms import Factor, Sum, Term, scale
from symdiff_jax.randomness import Odds

_EXPONENTS = Odds(
    {1: 46, -1: 21, 2: 13, -2: 5, 0.5: 3, -0.5: 1.5, 3: 2.5, -3: 1, 4: 1, -4: 0.4, 1.5: 0.6}
)
_SIGNED_EXPONENTS = Odds({1: 68, 2: 21, -1: 4, -2: 2, 3: 4, 4: 1})
_ALIKE_EXPONENTS = Odds({1: 5, 2: 4, -1: 1})
_BRACKET_POWERS = Odds(
    {-1: 38, 1: 9, 2: 15, -2: 7, 0.5: 10, -0.5: 8, 3: 1.5, -3: 1, 1.5: 1, -1.5: 2}
)
_FUNCTION_POWERS = Odds({1: 76, 2: 12, -1: 7, -2: 3, 0.5: 1, 3: 0.5, 4: 0.5})
_FUNCTIONS = Odds(
    {
        "": 48,
        "exp": 20,
        "cos": 9,
        "sin": 9,
        "ln": 8.5,
        "tanh": 1.7,
        "tan": 0.9,
        "arctan": 1.2,
        "arcsin": 1.1,
        "arccos": 0.6,
        "abs": 1,
    }
)
_TOP_TERMS = Odds({1: 60, 2: 27, 3: 9, 4: 3, 5: 1})
_BRACKET_TERMS = Odds({2: 81, 3: 16, 4: 3})
_ARGUMENT_TERMS = Odds({1: 80, 2: 18, 3: 2})
# How many factors a term has: as the whole formula, in the top sum, and at each depth below.
_LONE_FACTORS = Odds({0: 9, 1: 66, 2: 22, 3: 3})
_FACTORS = [
    Odds(odds) for odds in ({0: 62, 1: 33, 2: 5}, {0: 77, 1: 22, 2: 1}, {0: 93, 1: 7}, {0: 1})
]
_VARIABLES_IN_PRODUCT = Odds({1: 50, 2: 32, 3: 12, 4: 6})
# The range of the largest value, or for waves the span, of a function's argument.
_REACH = {"exp": (0.5, 12.0), "tanh": (1, 12), "arctan": (1, 30), "sin": (1, 24), "cos": (1, 24)}
_REACH |= {
    "tan": (0.6, 2.2),
    "arcsin": (0.5, 1),
    "arccos": (0.5, 1),
    "ln": (0.3, 300),
    "abs": (1, 1),
}


class FormulaDraw:
    """One draw. `x` holds points in natural units, as (variables, rows)."""

    def __init__(self, rng: random.Random, x: np.ndarray, relevant: Sequence[int]) -> None:
        self.rng, self.x, self.relevant = rng, x, list(relevant)
        self.positive = (x.min(axis=1) > 0).tolist()
        self.unused = rng.sample(self.relevant, len(self.relevant))
        self.real_share = rng.choice(
            (0.0, 0.0, 0.0, 0.1, 0.6)
        )  # Of exponents that are no fraction.
        self.arguments: list[tuple[Term, np.ndarray]] = []  # Parts that may appear again.

    def formula(self) -> tuple[Sum, np.ndarray]:
        """The formula and its values, which the caller must check for being finite."""
        with np.errstate(all="ignore"):
            return self._sum(_TOP_TERMS.draw(self.rng), depth=0)

    def _sum(self, count: int, depth: int, keep_positive: bool = False) -> tuple[Sum, np.ndarray]:
        rng = self.rng
        # Terms are often alike but for their variables, as in x**2 + y**2.
        alike = count > 1 and rng.random() < 0.3
        exponent = _ALIKE_EXPONENTS.draw(self.rng) if alike else None
        has_constant = count > 1 and rng.random() < (0.15 if alike else 0.6 if depth else 0.3)
        odds = _LONE_FACTORS if count == 1 and not depth else _FACTORS[depth]
        parts = [
            self._term(odds.draw(self.rng), depth, exponent) for _ in range(count - has_constant)
        ]
        if (
            has_constant
            and depth
            and len(parts) == 1
            and parts[0][0].factors
            and rng.random() < 0.4
        ):
            (term, values), zeros = parts[0], (0.0,) * len(self.x)
            if term.exponents == zeros and term.factors[0].function in ("exp", "cos"):
                sign = rng.choice((1.0, -1.0, -1.0))  # Bare, as in 1 - exp(u) and 1 + cos(u).
                return (Term(1.0, zeros), term._replace(coefficient=sign)), 1 + sign * values
        if has_constant:
            parts.insert(0, (Term(1.0, (0.0,) * len(self.x)), np.ones(self.x.shape[1])))
        while self.unused and not depth:  # What is left multiplies one term, or all of them.
            variable = self.unused.pop()
            power = self._exponent(variable)
            for k in range(count) if rng.random() < 0.5 else [rng.randrange(count)]:
                parts[k] = self._times(*parts[k], variable, power)

        terms = list[Term]()
        total = np.zeros(self.x.shape[1])
        row = rng.randrange(self.x.shape[1])
        for term, values in parts:
            sign = -1 if terms and rng.random() < (0.2 if alike else 0.42) else 1
            size = sign * math.exp(rng.gauss(0, 0.5 if alike else 1.0)) / self._typical(values)
            if sign < 0 and keep_positive:
                size = -(rng.uniform(0.1, 1) ** 0.5) * (total / np.abs(values)).min()
            elif sign < 0 and rng.random() < 0.3:  # The sum crosses zero among the points.
                size = -abs(total[row] / values[row]) * rng.uniform(0.97, 1.03)
            terms.append(term._replace(coefficient=float(size) * term.coefficient))
            total += size * values
        return tuple(terms), total

    def _term(
        self, num_factors: int, depth: int, exponent: float | None
    ) -> tuple[Term, np.ndarray]:
        rng, factors, values = self.rng, [], np.ones(self.x.shape[1])
        if depth and not num_factors and self.arguments and rng.random() < 0.25:
            return rng.choice(self.arguments)
        for _ in range(num_factors):
            factor, factor_values = self._factor(depth + 1)
            factors.append(factor)
            values = values * factor_values
        part = Term(1.0, (0.0,) * len(self.x), tuple(factors)), values
        if not factors or rng.random() < 0.4:
            count = 1 if exponent and rng.random() < 0.6 else _VARIABLES_IN_PRODUCT.draw(self.rng)
            for variable in {self._variable() for _ in range(count)}:
                part = self._times(*part, variable, exponent or self._exponent(variable))
        if depth:
            self.arguments.append(part)
        return part

    def _factor(self, depth: int) -> tuple[Factor, np.ndarray]:
        rng, function = self.rng, _FUNCTIONS.draw(self.rng)
        if depth > 1 and rng.random() < 0.2:  # As in saturation, 1 - exp(-x).
            function = "exp"
        if not function:
            real = rng.random() < max(self.real_share, 0.03)
            power = self._real_exponent() if real else float(_BRACKET_POWERS.draw(self.rng))
            positive = bool(power % 1) or (power < 0 and rng.random() < 0.85)
            argument, values = self._sum(_BRACKET_TERMS.draw(self.rng), depth, positive)
            return Factor("", argument, power), values**power

        power = 1.0 if function == "exp" else float(_FUNCTION_POWERS.draw(self.rng))
        special = rng.random()
        if function in ("sin", "cos", "tan") and special < 0.45:  # A plain angle.
            term, values = self._product(self._variable(), 1.0)
            argument = (term,)
        elif function == "exp" and special < 0.15:  # A bell.
            term, values = self._product(self._variable(), 1.0)
            centre = float(rng.choice(values)) or 1.0
            shifted = (Term(1.0, (0.0,) * len(self.x)), term._replace(coefficient=-1 / centre))
            argument = (Term(1.0, shifted[0].exponents, (Factor("", shifted, 2.0),)),)
            values = (1 - values / centre) ** 2
        else:
            paired = special > {"abs": 0.3, "ln": 0.7, "exp": 0.88}.get(function, 1)
            count = 2 if paired else _ARGUMENT_TERMS.draw(self.rng)
            argument, values = self._sum(count, depth, keep_positive=function == "ln")
        if function == "exp" and len(argument) > 1 and argument[0].is_constant:
            argument, values = argument[1:], values - argument[0].coefficient

        unbounded = function in ("exp", "sin", "cos")
        extent = values.max() - values.min() if unbounded else np.abs(values).max()
        size = float(math.exp(rng.uniform(*map(math.log, _REACH[function]))) / extent)
        if function == "exp" and (special < 0.15 or rng.random() < 0.65):
            size = -size
        values = getattr(np, "log" if function == "ln" else function)(size * values)
        return Factor(function, scale(argument, size), power), values**power

    def _product(self, variable: int, power: float) -> tuple[Term, np.ndarray]:
        return self._times(Term(1.0, (0.0,) * len(self.x)), np.ones(1), variable, power)

    def _times(
        self, term: Term, values: np.ndarray, k: int, power: float
    ) -> tuple[Term, np.ndarray]:
        exponents = (*term.exponents[:k], term.exponents[k] + power, *term.exponents[k + 1 :])
        return Term(term.coefficient, exponents, term.factors), values * self.x[k] ** power

    def _variable(self) -> int:
        if self.unused and self.rng.random() < 0.85:
            return self.unused.pop()
        return self.rng.choice(self.relevant)

    def _exponent(self, variable: int) -> float:
        if not self.positive[variable]:
            return _SIGNED_EXPONENTS.draw(self.rng)
        real = self.rng.random() < self.real_share
        return self._real_exponent() if real else _EXPONENTS.draw(self.rng)

    def _real_exponent(self) -> float:
        return math.exp(self.rng.uniform(-1.7, 1.3)) * self.rng.choice((1, 1, -1))

    @staticmethod
    def _typical(values: np.ndarray) -> np.float64:
        sample = np.sort(np.abs(values[:32]))
        return sample[len(sample) * 2 // 3]
