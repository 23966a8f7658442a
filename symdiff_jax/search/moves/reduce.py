"""A sub-search in fewer variables, whenever the leader shows a symmetry.

A law is far easier to guess in the few groups that it depends on.
"""

from collections.abc import Iterator

import numpy as np

from symdiff_jax.formulas.parameters import is_free
from symdiff_jax.formulas.terms import (
    Factor,
    Sum,
    constant,
    multiply,
    used_variables,
    values_of,
    walk,
)
from symdiff_jax.search.reduction import Reduction
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.search.subsearch import SubSearch
from symdiff_jax.search.symmetries import reduce_variables
from symdiff_jax.statistics.noise import Data
from symdiff_jax.statistics.residuals import neighbours


def reduce(state: State) -> Rounds:
    """A reduction to fewer variables than any before runs at once. Others wait ever longer."""
    settings, budget, searches = state.settings, state.budget, dict[Reduction, SubSearch | None]()
    look = due = budget.spent + float(settings.reduce_after)
    fewest, (away, back) = state.problem.num_variables, settings.reduce_growth
    while state.problem.template.is_open and state.problem.num_variables > 1:
        found = []
        if budget.spent >= look:
            state.settle()
            trusted = (each for each in _reductions(state) if is_credible(each, state))
            reduction = min(trusted, key=lambda each: len(each.variables), default=None)
            if reduction and (budget.spent >= due or len(reduction.variables) < fewest):
                if reduction not in searches:
                    searches[reduction] = SubSearch.of(state, reduction)
                if (search := searches[reduction]) and not state.is_solved:
                    found = search.run(
                        until=(back if reduction.drops_a_column else away) * budget.spent
                    )
                    if reduction.drops_a_column:  # The leader may just have missed its effect.
                        searches[reduction] = None
                    fewest, due = min(fewest, len(reduction.variables)), back * budget.spent
            look = budget.spent + settings.reduce_after
        yield found


def is_credible(reduction: Reduction, state: State) -> bool:
    """A poor leader's slopes prove little, so the rows must then collapse in the new variables."""
    best, data = state.leader, state.leader.likelihood.data
    if not reduction.variables or best.unexplained <= state.settings.reduce_below:
        return bool(reduction.variables)
    x = np.array([values_of(variable, data.x) for variable in reduction.variables])
    nearby = reduction.inner(data.x, data.y)[neighbours(x, np.arange(len(data.y)), 2)]
    interpolated = values_of(reduction.multiplier, data.x) * nearby.mean(axis=1)
    return data.weigh(interpolated)[0] < state.settings.collapse * best.loss


def _reductions(state: State) -> Iterator[Reduction]:
    """Of the leader, and of what is left of it without some of its factors."""
    best, problem = state.leader, state.problem
    data, one = best.likelihood.data, constant(1.0, problem.num_variables)
    slopes = data.weigh(best.predictor.values(data.x))[2]
    for part in ((one._replace(factors=each),) for each in _divisors(state)):
        weighed = Data.of(data.x, data.y, slopes * np.abs(values_of(part, data.x)))

        def rest(x: np.ndarray, part: Sum = part) -> np.ndarray:
            return best.predictor.values(x) / values_of(part, x)

        size = np.linalg.norm(slopes * data.y)
        error = best.loss**0.5 + state.settings.factor_error * size * len(part[0].factors)
        found = reduce_variables(rest, weighed, error, problem.x_sizes, state.rng, state.settings)
        yield found._replace(multiplier=multiply(found.multiplier, part))


def _divisors(state: State) -> list[tuple[Factor, ...]]:
    """An approximation often has some factors of the law right, and the rest needs fewer variables.

    Those may be one small factor, or all that reach beyond the variables of one with several
    fitted numbers.
    """
    formula, settings = state.leader.spelled[0], state.settings
    factors = [*term.factors for term in formula]
    small = (f for f in factors if len([*walk(f.argument)]) <= settings.small_factor)
    divisors: list[tuple[Factor, ...]] = [*zip(small)]
    for argument in (factor.argument for factor in factors if len(formula) == 1):
        if sum(is_free(term.coefficient) for term in walk(argument)) > 1:
            own = used_variables(argument)
            divisors.append(tuple(f for f in factors if used_variables(f.argument) - own))
    divisors = [*dict.fromkeys(filter(None, divisors))]
    return [(), *state.rng.sample(divisors, min(len(divisors), settings.factors_tried))]
