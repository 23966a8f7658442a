"""Where noise leaves several forms level, tries those that agree with them to first order.

The data can seldom tell `1 + u` from `exp(u)` or `1/sqrt(1 - 2*u)`. All should be among the
rivals, and the one whose constant is exact may be the law.
"""

import contextlib
from collections.abc import Iterator

from symdiff_jax.formulas.sites import sites, with_factors
from symdiff_jax.formulas.terms import Factor, Sum, Term, constant, multiply, raise_to, scale
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.state import Rounds, State

_POWERS = (1.0, -1.0, 0.5, -0.5, 2.0, -2.0)


def twins(state: State) -> Rounds:
    settings, visited = state.settings, set[float]()
    while True:
        best, hole, children = state.leader, state.hole(), list[Candidate]()
        for entry in state.archive.leaders()[: settings.twinned * best.leaves_noise]:
            is_level = entry.nats < best.nats + settings.twin_nats
            if is_level and (key := round(entry.nats, 1)) not in visited:
                visited.add(key)
                with contextlib.suppress(ArithmeticError):
                    children += [entry.child(hole, each) for each in alike(entry.parts[hole])]
        yield children


def alike(formula: Sum) -> Iterator[Sum]:
    if len(formula) == 2 and not (formula[0].factors or formula[1].factors):
        u = multiply(formula[1:], raise_to(formula[:1], -1.0))
        yield from (with_factors(formula[:1], 0, 0, factor) for factor in _starting_as(u))
    for terms, rebuild, _ in sites(formula):
        for i, term in enumerate(terms):
            for j, factor in enumerate(term.factors):
                match factor:
                    case ("", (Term(1, is_constant=True), small), power):
                        u = scale((small,), power)
                    case ("exp", (small,), _):
                        u = (small,)
                    case _:
                        continue
                yield from (rebuild(with_factors(terms, i, j, twin)) for twin in _starting_as(u))


def _starting_as(u: Sum) -> Iterator[Factor]:
    """Factors that are 1 + u to first order."""
    one = constant(1.0, len(u[0].exponents))
    yield Factor("exp", u)
    yield from (Factor("", (one, *scale(u, 1 / power)), power) for power in _POWERS)
