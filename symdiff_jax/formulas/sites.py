"""The sums within a formula, and ways to change one of them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from symdiff_jax.formulas.terms import Factor, Sum, Term


class Site(NamedTuple):
    """A sum within a formula.

    Attributes:
        rebuild: Makes the formula with another sum in its place.
        within: The function whose argument it is, or None for the whole formula.
    """

    terms: Sum
    rebuild: Callable[[Sum], Sum] = lambda terms: terms
    within: str | None = None


def sites(formula: Sum) -> Iterator[Site]:
    return _sites(Site(formula))


def _sites(site: Site) -> Iterator[Site]:
    yield site
    for i, term in enumerate(site.terms):
        for j, factor in enumerate(term.factors):

            def inside(terms: Sum, i: int = i, j: int = j) -> Sum:
                changed = site.terms[i].factors[j]._replace(argument=terms)
                return site.rebuild(with_factors(site.terms, i, j, changed))

            yield from _sites(Site(factor.argument, inside, factor.function))


def splice(terms: Sum, i: int, *replacements: Term) -> Sum:
    """The sum with these in place of its term i."""
    return (*terms[:i], *replacements, *terms[i + 1 :])


def with_factors(terms: Sum, i: int, j: int, *replacements: Factor) -> Sum:
    """The sum with these in place of factor j of its term i."""
    coefficient, exponents, factors = terms[i]
    return splice(
        terms, i, Term(coefficient, exponents, (*factors[:j], *replacements, *factors[j + 1 :]))
    )
