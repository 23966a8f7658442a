"""The sums within a formula, and ways to change one of them."""

from collections.abc import Callable, Iterator

from symdiff_jax.expressions.terms import Factor, Sum, Term

# A sum within a formula, and how to make the formula with another sum in its place.
Site = tuple[Sum, Callable[[Sum], Sum]]


def sites(formula: Sum, rebuild: Callable[[Sum], Sum] = lambda terms: terms) -> Iterator[Site]:
    yield formula, rebuild
    for i, term in enumerate(formula):
        for j, factor in enumerate(term.factors):

            def inside(terms: Sum, i: int = i, j: int = j) -> Sum:
                changed = formula[i].factors[j]._replace(argument=terms)
                return rebuild(with_factors(formula, i, j, changed))

            yield from sites(factor.argument, inside)


def splice(terms: Sum, i: int, *replacements: Term) -> Sum:
    """The sum with these in place of its term i."""
    return (*terms[:i], *replacements, *terms[i + 1 :])


def with_factors(terms: Sum, i: int, j: int, *replacements: Factor) -> Sum:
    """The sum with these in place of factor j of its term i."""
    coefficient, exponents, factors = terms[i]
    return splice(
        terms, i, Term(coefficient, exponents, (*factors[:j], *replacements, *factors[j + 1 :]))
    )
