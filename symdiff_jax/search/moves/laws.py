"""The likeliest named laws as starts, and then as parts that are added to the leader."""

import contextlib
import copy

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.terms import Sum
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.named import fit_laws
from symdiff_jax.search.state import Rounds, State


def laws(state: State) -> Rounds:
    problem = state.problem
    if not (problem.laws and problem.template.is_open):
        return
    while not state.wants_laws:
        yield []
    yield _children(state, state.named[: state.settings.law_starts], ())
    while state.leader.leaves_noise:
        yield []
    best = state.leader
    x, y, *_ = problem.data
    rest = copy.replace(problem, data=problem.data._replace(y=y - best.predictor.values(x)))
    if problem.num_variables <= 2 and not (problem.grouped or best.likelihood.noise.counts):
        likelihood = rest.likelihood(problem.noises[0], best.likelihood.outliers)
        yield _children(
            state,
            fit_laws(rest, [likelihood], state.budget)[: state.settings.law_parts],
            best.parts[0],
        )


def _children(state: State, fits: list[Entry], base: Sum) -> list[Candidate]:
    children = []
    for law in fits:
        with contextlib.suppress(ArithmeticError, IndexError):
            child = state.leader.child(0, pivoted((*base, *law.sums[0]), state.problem.positive))
            children.append(
                child if base else child._replace(likelihood=law.likelihood, parent=None)
            )
    return children
