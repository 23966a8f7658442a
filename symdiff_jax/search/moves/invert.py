"""Anneals trees on another thread, by steps that each solve for a subtree: see `search.inversion`.

It tries about as many fitted formulas in a second as the other moves do in five minutes. They are
judged on a few rows and not by the score, so only the best become candidates.
"""

import contextlib
import itertools
from collections.abc import Iterator

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.terms import Sum
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.evolver import Evolver, can_evolve, is_wanted
from symdiff_jax.search.state import Rounds, State


def invert(state: State) -> Rounds:
    """A population soon settles on one approximation, so each starts afresh now and then."""
    if can_evolve(state):
        seen, lives = set[bytes](), state.settings.lifespans
        populations = (_population(state, place, seen) for place in range(len(lives)))
        yield from ([*each for each in rounds] for rounds in zip(*populations, strict=True))


def _population(state: State, place: int, seen: set[bytes]) -> Rounds:
    """Their turns end at different times, so that one can run while another is collected."""
    data, settings, children = state.problem.data, state.settings, list[Candidate]()
    lifespan, is_seeded = settings.lifespans[place], place == len(settings.lifespans) - 1
    for turn in itertools.count():
        while not is_wanted(state):
            yield children
            children = []
        if turn % lifespan == 0:
            evolver = Evolver(state, data, range(len(data.x)))
        seeds = [state.leader, *state.parents(settings.seeded_walks - 1)] if is_seeded else []
        misfit = data.y - state.leader.predictor.values(data.x)
        collect = evolver.order(settings.stints, misfit, [entry.spelled[0] for entry in seeds])
        delay = 0 if turn else place / len(settings.lifespans)
        due = state.budget.spent + settings.invert_wait * (1 + delay)
        yield children  # Those of the last order, while this one runs.
        yield from state.pause(due)
        found = collect()
        children = [*_candidates(state, each) for key, each in found.items() if key not in seen]
        seen.update(found)


def _candidates(state: State, formula: Sum) -> Iterator[Candidate]:
    with contextlib.suppress(ArithmeticError):
        yield state.leader.child(0, pivoted(formula, state.problem.positive))._replace(parent=None)
