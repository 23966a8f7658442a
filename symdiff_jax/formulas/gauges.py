"""Spellings of a formula with as many constants, which differ in the ones that they show.

`a*x/(1 + b*x)` is also `V*x/(K + x)`. If only K differs between groups, only the second says so.
"""

import contextlib
from collections.abc import Iterator

from symdiff_jax.formulas.parameters import Parameter, is_free
from symdiff_jax.formulas.sites import sites, splice, with_factors
from symdiff_jax.formulas.terms import SCALABLE, Sum, call, times_power


def regauged(formula: Sum) -> Iterator[Sum]:
    """Each differs from the formula in one of its sums."""
    for terms, rebuild, _ in sites(formula):
        for i, term in enumerate(terms):
            with contextlib.suppress(ArithmeticError):
                if len(terms) > 1 and all(is_free(other.coefficient) for other in terms):
                    yield rebuild((call(term.coefficient, "", *_led_by(terms, i)),))
                for j, factor in enumerate(term.factors):
                    if factor.function in SCALABLE:
                        yield from map(rebuild, _other_leads(terms, i, j))


def _other_leads(terms: Sum, i: int, j: int) -> Iterator[Sum]:
    """With each other term of a bracket as the one whose coefficient is 1."""
    function, argument, power = factor = terms[i].factors[j]
    for k, lead in enumerate(term.coefficient for term in argument):
        passes = lead > 0 or not (function or power % 1)
        if passes and is_free(lead) and is_free(terms[i].coefficient):
            size = times_power(terms[i].coefficient, lead, power * (function != "step"))
            outer = splice(terms, i, terms[i]._replace(coefficient=size))
            yield with_factors(outer, i, j, factor._replace(argument=_led_by(argument, k)))


def _led_by(terms: Sum, i: int) -> Sum:
    lead = terms[i].coefficient
    others = (t._replace(coefficient=Parameter(t.coefficient / lead)) for t in splice(terms, i))
    return terms[i]._replace(coefficient=1.0), *others
