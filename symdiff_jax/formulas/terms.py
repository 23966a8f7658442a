"""Formulas in a normal form: sums of terms, each a power product times functions of further sums.

Postfix is what networks write and the evaluator runs. This form is what the general distribution
draws and the search edits, because equal formulas mostly look equal in it.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.parameters import is_free
from symdiff_jax.formulas.postfix import ARITIES, DIGITS, VARIABLES, Skeleton, fold

EXTREMES = ("min", "max")
WAVES = ("sin", "cos", "tan")
# A positive factor passes through these, as it does through a bracket. A step ignores it.
SCALABLE = ("", "abs", "step", *EXTREMES)
_SQUARE_AND_ROOT = {1.0: (), 0.5: ("sqrt",)} | {float(d): (d, "**") for d in DIGITS[2:]}
_ODD = ("sin", "tan", "tanh", "arcsin", "arctan", "sinh", "erf")
_EVEN = ("cos", "abs", "cosh")


class Factor(NamedTuple):
    """`function(argument) ** power`. With no function, it is a power of a bracket.

    The terms of an argument are added, except that `min` and `max` choose among them.
    """

    function: str
    argument: Sum
    power: float = 1.0


class Term(NamedTuple):
    """`coefficient * x1**exponents[0] * ... * factors[0] * ...`. A number may be a `Parameter`."""

    coefficient: float
    exponents: tuple[float, ...]
    factors: tuple[Factor, ...] = ()

    @property
    def is_constant(self) -> bool:
        return not (self.factors or any(self.exponents))


type Sum = tuple[Term, ...]


def constant(value: float, num_variables: int) -> Term:
    return Term(value, (0.0,) * num_variables)


def monomial(coefficient: float, num_variables: int, *powers: tuple[int, float]) -> Term:
    """A product of the given pairs of a variable and its exponent."""
    return Term(coefficient, tuple([dict(powers).get(k, 0.0) for k in range(num_variables)]))


def call(coefficient: float, function: str, *argument: Term, power: float = 1.0) -> Term:
    """A multiple of one factor."""
    zeros = (0.0,) * len(argument[0].exponents)
    return Term(coefficient, zeros, (Factor(function, argument, power),))


def walk(formula: Sum) -> Iterator[Term]:
    """Every term, at any depth."""
    for term in formula:
        yield term
        for factor in term.factors:
            yield from walk(factor.argument)


def used_variables(formula: Sum) -> set[int]:
    used = set[int]()
    for _, exponents, factors in formula:
        used.update([k for k, exponent in enumerate(exponents) if exponent])
        for factor in factors:
            used |= used_variables(factor.argument)
    return used


def to_postfix(formula: Sum) -> tuple[Skeleton, list[float]]:
    """The skeleton and its numbers. The exact 1 that leads a bracket is a digit."""
    tokens: list[str] = []
    numbers: list[float] = []

    def write(terms: Sum, within: str | None) -> None:
        for index, (coefficient, exponents, factors) in enumerate(terms):
            if any(exponents):
                tokens.append("M")
                numbers.extend((coefficient, *exponents))
            elif coefficient == 1 and not index and within in SCALABLE and not is_free(coefficient):
                tokens.append("1")
            else:
                tokens.append("C")
                numbers.append(coefficient)
            for function, argument, power in factors:
                write(argument, function)
                if function and function not in EXTREMES:
                    tokens.append(function)
                if not is_free(power) and abs(power) in _SQUARE_AND_ROOT:
                    tokens.extend((*_SQUARE_AND_ROOT[abs(power)], "*" if power > 0 else "/"))
                else:
                    tokens.extend(("C", "**", "*"))
                    numbers.append(power)
            if index:
                tokens.append(within if within in EXTREMES else "+")

    write(formula, None)
    return tuple(tokens), numbers


def values_of(formula: Sum, x: np.ndarray) -> np.ndarray:
    skeleton, constants = to_postfix(formula)
    return evaluate(skeleton, np.array(constants), x)


def from_postfix(skeleton: Skeleton, constants: Sequence[float], num_variables: int) -> Sum:
    """The normal form of a valid skeleton. Undefined numbers raise ArithmeticError."""
    numbers = iter(constants)

    def combine(token: str, *operands: Sum) -> Sum:
        if ARITIES[token] == 1:
            return apply(token, *operands)
        match token:
            case "M":
                return (Term(next(numbers), tuple([next(numbers) for _ in range(num_variables)])),)
            case "+" | "-" | "*" | "/":
                return join(token, *operands)
            case "min" | "max":
                return (call(1.0, token, *map(as_term, operands)),)
            case "**" if len(operands[1]) == 1 and operands[1][0].is_constant:
                return raise_to(operands[0], operands[1][0].coefficient)
            case "**":
                return apply("exp", multiply(operands[1], apply("ln", operands[0])))
        if token in VARIABLES:
            return (Term(1.0, tuple(float(token == name) for name in VARIABLES[:num_variables])),)
        return (constant(next(numbers) if token == "C" else float(token), num_variables),)

    return fold(skeleton, combine)


def join(operator: str, left: Sum, right: Sum) -> Sum:
    """By +, -, * or /."""
    if operator in "+-":
        return add(left, scale(right, -1.0) if operator == "-" else right)
    return multiply(left, raise_to(right, -1.0) if operator == "/" else right)


def scale(terms: Sum, multiplier: float) -> Sum:
    return tuple([Term(c * multiplier, exponents, factors) for c, exponents, factors in terms])


def add(*sums: Sum) -> Sum:
    """Like terms merge, and those that cancel go."""
    merged: dict[tuple[tuple[float, ...], tuple[Factor, ...]], float] = {}
    for terms in sums:
        for coefficient, exponents, factors in terms:
            merged[exponents, factors] = merged.get((exponents, factors), 0.0) + coefficient
    kept = tuple([Term(coefficient, *rest) for rest, coefficient in merged.items() if coefficient])
    return kept or (constant(0.0, len(sums[0][0].exponents)),)


def multiply(left: Sum, right: Sum) -> Sum:
    """Brackets are kept, not expanded, unless they are only scaled."""
    for number, other in ((left, right), (right, left)):
        if len(number) == 1 and number[0].is_constant:
            return scale(other, number[0].coefficient)
    a, b = as_term(left), as_term(right)
    powers: dict[tuple[str, Sum], float] = {}
    for function, argument, power in a.factors + b.factors:
        powers[function, argument] = powers.get((function, argument), 0.0) + power
    factors = [Factor(*base, power) for base, power in powers.items() if power]
    exponentials = [factor for factor in factors if factor.function == "exp"]
    if len(exponentials) > 1:
        factors = [factor for factor in factors if factor.function != "exp"]
        factors.append(Factor("exp", add(*(scale(f.argument, f.power) for f in exponentials))))
    exponents = tuple([i + j for i, j in zip(a.exponents, b.exponents, strict=True)])
    return (Term(times_power(a.coefficient, b.coefficient, 1), exponents, tuple(factors)),)


def raise_to(base: Sum, power: float, split: bool = False) -> Sum:
    """A fractional power of a product stays whole unless `split`: its parts may be negative."""
    if power == 1:
        return base
    if power == 0:
        return (constant(1.0, len(base[0].exponents)),)
    coefficient, exponents, factors = term = as_term(base)
    if power % 1 and not (split or term.is_constant):
        return (call(1.0, "", *base, power=power),)
    if power % 1 and coefficient < 0:
        raise ArithmeticError("a fractional power of a negative number")
    raised = [
        Factor("exp", scale(argument, power))
        if name == "exp"
        else Factor(name, argument, p * power)
        for name, argument, p in factors
    ]
    return (
        Term(
            times_power(1.0, coefficient, power),
            tuple([e * power + 0.0 for e in exponents]),
            tuple(raised),
        ),
    )


def apply(function: str, argument: Sum) -> Sum:
    """`function(argument)`, with the sign or the constant that can leave the argument taken out."""
    if function == "sqrt":
        return raise_to(argument, 0.5)
    coefficient, zeros = 1.0, (0.0,) * len(argument[0].exponents)
    if len(argument) == 1 and argument[0].is_constant:
        value = float(
            evaluate(("C", function), np.array([argument[0].coefficient]), np.ones((1, 1)))[0]
        )
        return (Term(value, zeros),)
    if function == "exp" and (logs := [term for term in argument if _is_logarithm(term)]):
        powers = [raise_to(term.factors[0].argument, term.coefficient) for term in logs]
        rest = tuple([term for term in argument if term not in logs])
        return functools.reduce(multiply, powers + ([apply("exp", rest)] if rest else []))
    if function == "exp":
        coefficient = times_power(
            1.0, math.e, sum(term.coefficient for term in argument if term.is_constant)
        )
        argument = tuple([term for term in argument if not term.is_constant])
    elif argument[0].coefficient < 0 and function in _ODD + _EVEN:
        coefficient = -1.0 if function in _ODD else 1.0
        argument = scale(argument, -1.0)
    return (call(coefficient, function, *argument),)


def substitute(formula: Sum, bases: Sequence[Sum]) -> Sum:
    """The formula with each variable replaced by a formula in others."""
    zeros, products = (0.0,) * len(bases[0][0].exponents), []
    for coefficient, exponents, factors in formula:
        inner = tuple(f._replace(argument=substitute(f.argument, bases)) for f in factors)
        rest: Sum = (Term(coefficient, zeros, inner),)
        products.append(
            functools.reduce(multiply, map(raise_to, bases, exponents, strict=True), rest)
        )
    return add(*products)


def times_power(number: float, base: float, power: float) -> float:
    """`number * base**power`. Underflow is an error too, as it would silently drop a term."""
    result = number * base**power
    if number and base and not 0 < abs(result) < math.inf:
        raise OverflowError("a coefficient is beyond the range of a float")
    return result


def as_term(terms: Sum) -> Term:
    return terms[0] if len(terms) == 1 else call(1.0, "", *terms)


def _is_logarithm(term: Term) -> bool:
    return not any(term.exponents) and [(f.function, f.power) for f in term.factors] == [("ln", 1)]
