"""Anneals trees on another thread, by steps that each solve for a subtree: see `search.inversion`.

It tries about as many fitted formulas in a second as the other moves do in five minutes. They are
judged on a few rows and not by the score, so only the best become candidates.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator

import numpy as np

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.postfix import MODEL_VARIABLES
from symdiff_jax.formulas.scaling import in_units
from symdiff_jax.formulas.terms import constant
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.inversion.edits import pattern_table
from symdiff_jax.search.inversion.library import small_trees
from symdiff_jax.search.inversion.nodes import node_nats
from symdiff_jax.search.inversion.population import Fronts, Plan, evolve
from symdiff_jax.search.inversion.spelling import formula_of, tree_of
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.support.compiled import clock


def invert(state: State) -> Rounds:
    """A population soon settles on one approximation, so each starts afresh now and then."""
    problem, (fewest, _) = state.problem, state.settings.invert_rows
    is_plain = problem.template.is_open and not problem.grouped
    if is_plain and len(problem.data.y) >= fewest and problem.num_variables <= MODEL_VARIABLES:
        seen, lives = set[bytes](), state.settings.lifespans
        populations = (_population(state, place, seen) for place in range(len(lives)))
        yield from ([*each for each in rounds] for rounds in zip(*populations, strict=True))


def _population(state: State, place: int, seen: set[bytes]) -> Rounds:
    """Their turns end at different times, so that one can run while another is collected."""
    problem, settings, budget = state.problem, state.settings, state.budget
    lifespan, is_seeded = settings.lifespans[place], place == len(settings.lifespans) - 1
    x = problem.data.x * problem.x_sizes[:, None]
    surest = np.argsort(-problem.data.weights, kind="stable")[: settings.invert_rows[1]]
    points = np.ascontiguousarray(x[:, surest]), problem.data.y[surest]
    alphabet, children = (problem.num_variables, problem.limits.banned), list[Candidate]()

    def run(fronts: Fronts, starts: np.ndarray, plan: Plan, seed: int) -> None:
        tables = small_trees(*alphabet, settings.small_trees), node_nats(*alphabet), pattern_table()
        for stint in range(settings.stints):
            if not (budget.crew.is_dismissed or clock() > budget.deadline):
                evolve(fronts, starts, *points, *tables, plan, seed + stint)
                starts = starts[:1]

    for turn in itertools.count():
        while not _is_wanted(state):
            yield children
            children = []
        if turn % lifespan == 0:
            fronts = Fronts.blank()
        seed, starts = state.rng.getrandbits(62), np.array([*_starts(state, is_seeded)])
        wait = budget.crew.aside(functools.partial(run, fronts, starts, _plan(state), seed))
        delay = 0 if turn else place / len(settings.lifespans)
        due = budget.spent + settings.invert_wait * (1 + delay)
        yield children  # Those of the last order, while this one runs.
        yield from state.pause(due)
        wait()
        trees = {tree["code"].tobytes(): tree for tree in fronts.best(settings.handed_in)}
        children = [*_candidates(state, tree, x) for key, tree in trees.items() if key not in seen]
        seen.update(trees)


def _plan(state: State) -> Plan:
    settings, (x, y, *_) = state.settings, state.problem.data
    knee = settings.least_knee * np.nanmedian(np.abs(y - state.leader.predictor.values(x)))
    sizes = settings.generations, settings.walks, settings.walk_steps, settings.invert_rows[0]
    parents = settings.parent_sharpness, settings.parent_spread
    return Plan(*sizes, settings.walk_sharpness, settings.library, *parents, float(knee))


def _is_wanted(state: State) -> bool:
    is_idle = state.leader.leaves_noise or state.is_solved or state.budget.is_nearly_over
    return state.budget.spent >= state.settings.invert_after and not is_idle


def _starts(state: State, is_seeded: bool) -> Iterator[np.ndarray]:
    """A constant, and perhaps good formulas, with their columns in the user's units."""
    yield tree_of((constant(1.0, state.problem.num_variables),))
    for entry in (state.leader, *state.parents(state.settings.seeded_walks - 1)) * is_seeded:
        with contextlib.suppress(ArithmeticError):
            yield tree_of(in_units(entry.spelled[0], state.problem.x_sizes))


def _candidates(state: State, tree: np.ndarray, x: np.ndarray) -> Iterator[Candidate]:
    with contextlib.suppress(ArithmeticError):
        formula = in_units(formula_of(tree, x), 1 / state.problem.x_sizes)
        yield state.leader.child(0, pivoted(formula, state.problem.positive))._replace(parent=None)
