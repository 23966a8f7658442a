"""The freedom left in the normal form: the order of terms, and what a bracket has in common.

`x/(y + z)` is also `x/y/(1 + z/y)`. The second has fewest constants, so models learn it and the
fitter fits it. The first has fewest symbols, so people read it. Only variables marked `positive`
cross a bracket, which leaves a formula's domain alone.
"""

import math
from collections.abc import Sequence

from symdiff_jax.expressions.complexity import complexity, exponent_cost
from symdiff_jax.expressions.terms import (
    Factor,
    Sum,
    Term,
    add,
    as_term,
    multiply,
    raise_to,
    times_power,
)

_STACKED_FRACTION = 1.5  # The nats by which a fraction within a denominator is harder to read.


def pivoted(formula: Sum, positive: Sequence[bool]) -> Sum:
    """Simple terms come first, large before small, and a bracket starts with 1 if it can."""
    return _regauge(formula, positive, sparse=False)


def sparsest(formula: Sum, positive: Sequence[bool]) -> Sum:
    """The shortest spelling found, with common powers taken out where that helps."""
    plain = _regauge(formula, positive, sparse=True)
    if len(plain) == 1:
        return plain
    factored = _regauge((as_term(plain),), positive, sparse=True)
    return min(plain, factored, key=lambda terms: complexity(terms).total)


def _regauge(formula: Sum, positive: Sequence[bool], sparse: bool) -> Sum:
    terms: list[Term] = []
    for coefficient, exponents, factors in formula:
        if not factors:
            terms.append(Term(coefficient, exponents))
            continue
        kept, freed = [], []
        for function, argument, power in factors:
            if function:
                argument = (sparsest if sparse else pivoted)(argument, positive)
                if sparse and function in ("sin", "cos"):
                    argument = tuple(map(_within_a_turn, argument))
                is_whole_log = function == "ln" and power % 1 == 0
                if is_whole_log and (root := _log_multiple(argument, positive)) != 1:
                    (inner,), coefficient = argument, coefficient * root**power
                    rooted = tuple(_tidy(e / root) + 0.0 for e in inner.exponents)
                    argument = (Term(inner.coefficient ** (1 / root), rooted),)
            else:
                argument = _regauge(argument, positive, sparse)
                common = _cheapest(exponents, argument, power) if sparse else argument[0].exponents
                shifts = [
                    e if movable else 0.0 for e, movable in zip(common, positive, strict=True)
                ]
                size = abs(argument[0].coefficient) if power % 1 else argument[0].coefficient
                coefficient = times_power(coefficient, size, power)
                exponents = _shifted(exponents, shifts, power)
                argument = tuple(
                    [Term(c / size, _shifted(e, shifts, -1), f) for c, e, f in argument]
                )
                if len(argument) == 1 and _splits(argument[0], power, positive):
                    freed.append(raise_to(argument, power, split=True))
                    continue
            kept.append(Factor(function, argument, power))
        if len({factor.function for factor in kept}) < len(kept):  # Like factors may merge.
            freed.append((Term(1.0, (0.0,) * len(exponents), (kept.pop(),)),))
        product: Sum = (Term(coefficient, exponents, tuple(kept)),)
        for other in freed:
            product = multiply(product, other)
        terms += _spread(product[0], sparse)
    return tuple(sorted(add(tuple(terms)), key=_reading_order if sparse else _term_order))


def _within_a_turn(term: Term) -> Term:
    phase = math.remainder(term.coefficient, math.tau)
    return term._replace(coefficient=phase) if term.is_constant else term


def _log_multiple(argument: Sum, positive: Sequence[bool]) -> float:
    """The exponent to take out of a logarithm, as 2 leaves `log(x**2)`."""
    term = argument[0]
    if len(argument) > 1 or term.factors or not _splits(term, 0.5, positive) or 1 in term.exponents:
        return 1.0
    return max(term.exponents, key=abs) or 1.0


def _cheapest(outside: Sequence[float], bracket: Sum, power: float) -> list[float]:
    """For each variable, the exponent that is best taken out of a bracket."""
    shifts = []
    for k, exponent in enumerate(outside):
        inside = [term.exponents[k] for term in bracket]
        costs = {
            shift: exponent_cost(_tidy(exponent + power * shift))
            + sum(exponent_cost(_tidy(e - shift)) for e in inside)
            + _STACKED_FRACTION * (power < 0 and min(inside) < shift)
            for shift in (0.0, *inside, -exponent / power)
        }
        shifts.append(min(costs, key=costs.__getitem__))
    return shifts


def _spread(term: Term, sparse: bool) -> Sum:
    """Multiplies out a term whose only factor is a plain bracket."""
    coefficient, exponents, factors = term
    plain = len(factors) == 1 and not factors[0].function and factors[0].power == 1
    if not plain or (sparse and any(exponents)):
        return (Term(coefficient, exponents, tuple(sorted(factors, key=_factor_order))),)
    inner = factors[0].argument
    return tuple([Term(c * coefficient, _shifted(e, exponents, 1), f) for c, e, f in inner])


def _splits(term: Term, power: float, positive: Sequence[bool]) -> bool:
    """Whether a power of this product is the product of the powers."""
    safe = all(movable or not e for e, movable in zip(term.exponents, positive, strict=True))
    exponential = all(factor.function == "exp" for factor in term.factors)
    return power % 1 == 0 or (safe and exponential and term.coefficient > 0)


def _shifted(
    exponents: Sequence[float], shifts: Sequence[float], times: float
) -> tuple[float, ...]:
    return tuple([_tidy(e + times * s) if s else e for e, s in zip(exponents, shifts, strict=True)])


def _tidy(exponent: float) -> float:
    """Undoes the rounding in sums of simple fractions."""
    twelfths = round(exponent * 12) if math.isfinite(exponent) else 0
    return twelfths / 12 if abs(exponent * 12 - twelfths) < 1e-12 else exponent


def _term_order(term: Term) -> tuple[list[tuple[str, float, int]], float]:
    return [_factor_order(factor) for factor in term.factors], -abs(term.coefficient)


def _reading_order(term: Term) -> tuple[int, bool, bool, list[float]]:
    exponents = term.exponents
    return (
        len(term.factors),
        any(exponents),
        term.coefficient < 0,
        [not e for e in exponents] + list(map(abs, exponents)),
    )


def _factor_order(factor: Factor) -> tuple[str, float, int]:
    return factor.function, -factor.power, len(factor.argument)
