"""The freedom left in the normal form: the order of terms, and what a bracket has in common.

`x/(y + z)` is also `x/y/(1 + z/y)`. The second has fewest constants, so models learn it and the
fitter fits it. The first has fewest symbols, so people read it. Only variables marked `positive`
cross a bracket, which leaves a formula's domain alone.
"""

import math
from collections.abc import Sequence

from symdiff_jax.formulas.parameters import Parameter, is_free
from symdiff_jax.formulas.terms import (
    EXTREMES,
    SCALABLE,
    Factor,
    Sum,
    Term,
    add,
    as_term,
    multiply,
    raise_to,
    times_power,
    walk,
)

LARGEST_EXACT_EXPONENT = 12  # Exact exponents are twelfths, up to this size.


def pivoted(formula: Sum, positive: Sequence[bool]) -> Sum:
    """Simple terms come first, large before small, and a bracket starts with 1 if it can."""
    return _regauge(formula, positive, sparse=False)


def sparsest(formula: Sum, positive: Sequence[bool]) -> Sum:
    """The shortest spelling found, with common powers taken out where that helps."""
    plain = _regauge(formula, positive, sparse=True)
    if len(plain) == 1 or not any(map(all, zip(*(t.exponents for t in plain), strict=True))):
        return plain
    return min(plain, _regauge((as_term(plain),), positive, sparse=True), key=length_of)


def _regauge(formula: Sum, positive: Sequence[bool], sparse: bool) -> Sum:
    """Every coefficient comes out as a parameter, but for the 1 that leads a bracket."""
    terms: list[Term] = []
    for coefficient, exponents, factors in formula:
        coefficient = coefficient and Parameter(coefficient)
        if not factors:
            terms.append(Term(coefficient, exponents))
            continue
        kept, freed = [], []
        for function, argument, power in factors:
            if function in EXTREMES and power != 1:
                function, argument, power = _raised_inside(
                    Factor(function, argument, power), positive
                )
            if function in SCALABLE:
                function = function if len(argument) > 1 or function not in EXTREMES else ""
                degree = power * (function != "step")
                argument = _operands(Factor(function, argument, power), positive, sparse)
                common = _cheapest(exponents, argument, degree) if sparse else argument[0].exponents
                shifts = [e * movable for e, movable in zip(common, positive, strict=True)]
                lead = argument[0].coefficient
                size = abs(lead) if power % 1 or function in ("step", *EXTREMES) else lead
                coefficient = times_power(coefficient, abs(size) if function else size, degree)
                exponents = _shifted(exponents, shifts, degree)
                first, *others = (
                    Term(c / size, _shifted(e, shifts, -1), f) for c, e, f in argument
                )
                argument = (first._replace(coefficient=float(first.coefficient)), *others)
                if not (function or others) and _splits(first, power, positive):
                    raised = raise_to(argument, power, split=True)
                    has_extreme = any(factor.function in EXTREMES for factor in first.factors)
                    freed.append(_regauge(raised, positive, sparse) if has_extreme else raised)
                    continue
                if not (function or others) and (size_of := _even_root(argument[0], power)):
                    function, argument, power = size_of
            else:
                argument = (sparsest if sparse else pivoted)(argument, positive)
                if function in ("sin", "cos"):
                    argument = tuple(map(_within_a_turn, argument))
                is_whole_log = function == "ln" and power % 1 == 0
                if is_whole_log and (root := _log_multiple(argument, positive)) != 1:
                    (inner,), coefficient = argument, coefficient * root**power
                    rooted = tuple(_tidy(e / root) for e in inner.exponents)
                    argument = (Term(inner.coefficient ** (1 / root), rooted),)
            kept.append(Factor(function, argument, _tidy(power)))
        if len({factor.function for factor in kept}) < len(kept):  # Like factors may merge.
            freed.append((Term(1.0, (0.0,) * len(exponents), (kept.pop(),)),))
        product: Sum = (Term(coefficient, exponents, tuple(kept)),)
        for other in freed:
            product = multiply(product, other)
        terms += _spread(product[0], sparse)
    return tuple(sorted(add(tuple(terms)), key=_reading_order if sparse else _term_order))


def _operands(factor: Factor, positive: Sequence[bool], sparse: bool) -> Sum:
    """The terms of a scalable factor, led by the one whose coefficient is to be 1."""
    function, argument, power = factor
    if function in EXTREMES:
        operands = (as_term(_regauge((term,), positive, sparse)) for term in argument)
        return tuple(sorted(operands, key=lambda t: (not t.coefficient, sparse and t.is_constant)))
    terms = _regauge(argument, positive, sparse)
    if sparse and len(terms) == 2 and terms[0].is_constant and (function or power == 2):
        is_linear = not terms[1].factors and [*filter(None, terms[1].exponents)] == [1]
        return terms[::-1] if is_linear else terms  # `x - c` shows a centre.
    return terms


def _raised_inside(extreme: Factor, positive: Sequence[bool]) -> Factor:
    """A power of the least or greatest of positive products, as the extreme of their powers."""
    operands = _operands(extreme, positive, sparse=False)
    if not all(_splits(term, 0.5, positive) for term in operands):
        return extreme
    raised = (raise_to((term,), extreme.power, split=True)[0] for term in operands)
    return Factor(EXTREMES[(extreme.function == "max") == (extreme.power > 0)], tuple(raised))


def _even_root(term: Term, power: float) -> Factor | None:
    """A fractional power of a squared bracket, as `sqrt(u**2)` is `abs(u)`."""
    match term:
        case (1, exponents, (Factor("", inner, 2),)) if not any(exponents):
            return Factor("abs", inner, 2 * power)
    return None


def _within_a_turn(term: Term) -> Term:
    phase = math.remainder(term.coefficient, math.tau)
    return term._replace(coefficient=Parameter(phase)) if term.is_constant else term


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
        if not any(inside):
            shifts.append(0.0)
            continue
        lengths = {
            shift: _written(_tidy(exponent + power * shift))
            + sum([_written(_tidy(e - shift)) for e in inside])
            + (power < 0 and min(inside) < shift)  # A fraction within a denominator.
            for shift in (0.0, *inside, -exponent / (power or 1))
        }
        shifts.append(min(lengths, key=lengths.__getitem__))
    return shifts


def length_of(formula: Sum) -> float:
    """Roughly its number of symbols."""
    return sum(
        sum(map(_written, exponents)) + sum(1 + _written(f.power) for f in factors)
        for _, exponents, factors in walk(formula)
    )


def _written(exponent: float) -> float:
    """Roughly the symbols in a variable's power."""
    if not exponent:
        return 0
    if is_free(exponent):
        return 5
    return 1 + (exponent < 0) / 4 + (abs(exponent) != 1) * (0.5 if abs(exponent) == 2 else 1)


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
    are_positive = all(
        name == "exp"
        or own % 1
        or (name in ("", *EXTREMES) and all(_splits(t, 0.5, positive) for t in operands))
        for name, operands, own in term.factors
    )
    return power % 1 == 0 or (safe and are_positive and term.coefficient > 0)


def _shifted(
    exponents: Sequence[float], shifts: Sequence[float], times: float
) -> tuple[float, ...]:
    return tuple([_tidy(e + times * s) if s else e for e, s in zip(exponents, shifts, strict=True)])


def _tidy(exponent: float) -> float:
    """Exact where parameters cancel or simple fractions add up, and otherwise a parameter."""
    if abs(exponent) <= LARGEST_EXACT_EXPONENT:
        twelfths = float(exponent) * 12
        if abs(twelfths - round(twelfths)) < 1e-12:
            return round(twelfths) / 12
    return Parameter(exponent)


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
