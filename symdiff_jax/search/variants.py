"""The near neighbours of a formula that are always tried: simpler, or plainer in an exponent."""

import math
from collections.abc import Iterator

from symdiff_jax.expressions.sites import sites, splice, with_factors
from symdiff_jax.expressions.terms import Factor, Sum, Term, add

_FAINT = 0.06  # A power with a smaller exponent is hard to tell from a logarithm.
_STEEP = 5.0  # One with a larger exponent is hard to tell from an exponential.
_TWINS = {"sin": "cos", "cos": "sin", "arcsin": "arccos", "arccos": "arcsin"}


def variants(formula: Sum) -> Iterator[Sum]:
    for terms, rebuild in sites(formula):
        for i, term in enumerate(terms):
            if len(terms) > 1:
                yield rebuild(splice(terms, i))
            if any(term.exponents):
                yield rebuild(
                    splice(terms, i, term._replace(exponents=(0.0,) * len(term.exponents)))
                )
            if logarithmic := _with_logarithm(term):
                yield rebuild(add(splice(terms, i, *logarithmic)))
            for exponential in _with_exponentials(term):
                yield rebuild(splice(terms, i, exponential))
            for j, (function, argument, power) in enumerate(term.factors):
                yield rebuild(with_factors(terms, i, j))
                if function or power != 1:
                    yield rebuild(with_factors(terms, i, j, Factor("", argument)))
                varying = tuple(inner for inner in argument if not inner.is_constant)
                if function in _TWINS and varying:  # A quarter turn may take the phase away.
                    twin = Factor(_TWINS[function], varying, power)
                    yield rebuild(with_factors(terms, i, j, twin))


def with_whole_exponents(formula: Sum) -> Sum:
    """All at once, since exponents that make up for each other cannot snap one at a time."""
    return tuple(
        Term(
            coefficient,
            tuple(round(e) + 0.0 for e in exponents),
            tuple(f._replace(argument=with_whole_exponents(f.argument)) for f in factors),
        )
        for coefficient, exponents, factors in formula
    )


def _with_logarithm(term: Term) -> Sum:
    """The term with `1 + e*ln(x)` for `x**e`, if a faint e parts it from a plain product."""
    coefficient, exponents, factors = term
    plain = tuple(round(2 * e) / 2 + 0.0 for e in exponents)
    faint = [e - near for e, near in zip(exponents, plain, strict=True)]
    if not 0 < abs(lead := max(faint, key=abs)) < _FAINT:
        return ()
    logarithm = Factor("ln", (Term(1.0, tuple(round(e / lead) + 0.0 for e in faint)),))
    return Term(coefficient, plain, factors), Term(coefficient * lead, plain, (*factors, logarithm))


def _with_exponentials(term: Term) -> Iterator[Term]:
    """The term with `exp(c*x)` or `exp(c/x)` for its steepest power, equal in slope at 1."""
    coefficient, exponents, factors = term
    steepest = max(exponents, key=abs)
    if _STEEP < abs(steepest) < 100:
        own = [float(e == steepest) for e in exponents]
        rest = tuple(e * (e != steepest) + 0.0 for e in exponents)
        for sign in (1.0, -1.0):
            inner = Term(sign * steepest, tuple(sign * share + 0.0 for share in own))
            size = coefficient * math.exp(-inner.coefficient)
            yield Term(size, rest, (*factors, Factor("exp", (inner,))))
