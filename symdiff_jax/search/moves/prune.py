"""Everything one step simpler than the leader."""

from collections.abc import Iterator

from symdiff_jax.formulas.sites import sites, splice, with_factors
from symdiff_jax.formulas.terms import Factor, Sum, Term
from symdiff_jax.search.state import Rounds, State

_COFUNCTIONS = {"sin": "cos", "cos": "sin", "arcsin": "arccos", "arccos": "arcsin"}


def prune(state: State) -> Rounds:
    while True:
        best = state.leader
        holds = best.is_scattered or best.leaves_noise
        yield [
            *(best.child(hole, with_whole_exponents(part)) for hole, part in enumerate(best.parts)),
            *(
                best.child(hole, formula, holds)
                for hole, part in enumerate(best.parts)
                for formula in simpler(part)
            ),
        ]


def simpler(formula: Sum) -> Iterator[Sum]:
    for terms, rebuild, _ in sites(formula):
        for i, term in enumerate(terms):
            if len(terms) > 1:
                yield rebuild(splice(terms, i))
            if any(term.exponents):
                yield rebuild(
                    splice(terms, i, term._replace(exponents=(0.0,) * len(term.exponents)))
                )
            for j, (function, argument, power) in enumerate(term.factors):
                yield rebuild(with_factors(terms, i, j))
                if function or power != 1:
                    yield rebuild(with_factors(terms, i, j, Factor("", argument)))
                varying = tuple(inner for inner in argument if not inner.is_constant)
                if function in _COFUNCTIONS and varying:  # A quarter turn may take the phase away.
                    yield rebuild(
                        with_factors(terms, i, j, Factor(_COFUNCTIONS[function], varying, power))
                    )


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
