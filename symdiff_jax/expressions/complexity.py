"""How many nats it takes to write a formula down, apart from the digits of its free constants."""

import math
from typing import NamedTuple

from symdiff_jax.expressions.terms import Sum

# The exponents that can be named outright. Rarer ones take longer to name.
SIMPLE_EXPONENTS = (
    {sign * k / n: 6.0 + (k > n) for n in (3, 4) for k in range(1, 2 * n) for sign in (1, -1)}
    | {k / 2: 6.0 for k in range(-7, 8)}
    | {float(k): 5.5 if abs(k) < 7 else 7.0 for k in range(-12, 13)}
    | {0.0: 0.0, 1.0: 0.7, -1.0: 1.2, 2.0: 1.8, -2.0: 2.3, 0.5: 2.5, -0.5: 2.8, 3.0: 3.0}
    | {-3.0: 3.5, 4.0: 3.8, -4.0: 4.2, 1.5: 4.0, -1.5: 4.2}
)
FREE_EXPONENT = 3.0
_STEEPEST = 250  # A steeper power may overflow in any units but its own.
_TERM = 1.0
_FUNCTIONS = {"": 1.5, "exp": 2.5, "ln": 3.0, "sin": 3.5, "cos": 3.5}
_RARE_FUNCTION = 4.5
_USUAL_CONSTANT = 4.0
_BALANCED = 3.0


class Complexity(NamedTuple):
    nats: float
    free_constants: int

    @property
    def total(self) -> float:
        """One figure to rank by, which gives each free constant a usual share of digits."""
        return self.nats + _USUAL_CONSTANT * self.free_constants


def complexity(formula: Sum, bracket: bool = False) -> Complexity:
    nats = 0.0
    free = len(formula) - (bracket and abs(formula[0].coefficient) == 1)
    for _, exponents, factors in formula:
        powers = [exponent for exponent in exponents if exponent]
        nats += _TERM + len(powers) * variable_cost(len(exponents))
        for function, argument, power in factors:
            inner = complexity(argument, bracket=not function)
            nats += inner.nats + _FUNCTIONS.get(function, _RARE_FUNCTION)
            free += inner.free_constants
            powers.append(power)
        for power in powers:
            nats += SIMPLE_EXPONENTS[power] if power in SIMPLE_EXPONENTS else _free_cost(power)
            free += power not in SIMPLE_EXPONENTS
    return Complexity(nats - _BALANCED * _starts_from_zero(formula), free)


def _free_cost(exponent: float) -> float:
    """A steep power is rarely a law. More often it stands in for an exponential."""
    if abs(exponent) > _STEEPEST:
        return math.inf
    return FREE_EXPONENT + 1.5 * math.log(max(abs(exponent) / 4, 1))


def _starts_from_zero(formula: Sum) -> bool:
    """Whether it is like `a - a*exp(u)`, where one coefficient nearly gives the other."""
    if len(formula) != 2:
        return False
    plain, other = sorted(formula, key=lambda term: len(term.factors))
    functions = [factor.function for factor in plain.factors + other.factors]
    balanced = abs(plain.coefficient + other.coefficient) < 0.02 * abs(plain.coefficient)
    return balanced and plain.exponents == other.exponents and functions in (["exp"], ["cos"])


def variable_cost(num_variables: int) -> float:
    return 0.5 + 0.5 * math.log(num_variables)


def exponent_cost(exponent: float) -> float:
    """Roughly what one exponent adds to `Complexity.total`."""
    return SIMPLE_EXPONENTS.get(exponent, FREE_EXPONENT + _USUAL_CONSTANT) + bool(exponent)
