"""Grows an exact sum, on another thread, for the rests that `peel` came nearest to explaining."""

import contextlib
import functools
import threading
from collections.abc import Callable

import numpy as np

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.terms import Sum
from symdiff_jax.search.dictionary import dictionary_of
from symdiff_jax.search.growth import Growth
from symdiff_jax.search.reduction import Reduction
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.support.compiled import clock


def grow(state: State) -> Rounds:
    settings, setbacks, ended = state.settings, dict[Reduction, float](), threading.Event()
    # A sub-search's data are seldom exact.
    if len(state.problem.data.y) < settings.growth_rows[0] or state.horizon < np.inf:
        return
    if is_rounded(state.problem.data.y * state.problem.y_size):
        return
    found = list[Sum]()
    try:
        while True:
            children = [state.leader.child(0, formula)._replace(parent=None) for formula in found]
            ranks = {
                rest: state.offset_errors.get(rest.offset, np.inf) + place
                for rest, place in state.rests.items()
            }
            is_due = ranks and state.fitted >= settings.growth_after and not state.is_solved
            rng = state.guesses.rng.spawn(1)[0]
            attempts = functools.partial(_attempts, state, ranks, setbacks, rng, ended)
            is_noisy = state.leader.is_scattered or state.leader.leaves_noise
            collect: Callable[[], list[Sum]] = list
            due = state.budget.spent
            if is_due and not is_noisy:
                collect, due = state.budget.aside(attempts), due + settings.growth_wait
            yield children
            yield from state.pause(due)
            found = collect()
    finally:
        ended.set()


def is_rounded(y: np.ndarray) -> bool:
    """Whether the values have too few digits to show that a sum is exact, as measurements do."""
    return np.allclose([float(f"{value:.8e}") for value in y.tolist()], y, rtol=1e-14, atol=0)


def _attempts(
    state: State,
    ranks: dict[Reduction, float],
    setbacks: dict[Reduction, float],
    rng: np.random.Generator,
    ended: threading.Event,
) -> list[Sum]:
    """Each sets its rest back, and more so the sooner it stalls."""
    problem, settings, rounds = state.problem, state.settings, 0
    dictionary = dictionary_of(problem, settings.dictionary_sizes[0], 0, settings.growth_rows[1])

    def must_stop() -> bool:
        return ended.is_set() or clock() > state.budget.deadline

    while rounds < settings.growth_rounds and not must_stop():
        best, spent = min(ranks, key=lambda rest: ranks[rest] + setbacks.get(rest, 0.0)), 1
        setbacks[best] = setbacks.get(best, 0.0) + settings.growth_setback
        with contextlib.suppress(ArithmeticError, np.linalg.LinAlgError):
            target = best.inner(dictionary.x, problem.data.y[: dictionary.x.shape[1]])
            growth = Growth(dictionary, target, rng)
            if found := growth.exact_sum(must_stop):
                return [pivoted(best.whole(found), problem.positive)]
            spent = max(growth.rounds, 1)
        setbacks[best] += 3 * settings.growth_setback / spent
        rounds += spent
    return []
