"""A sub-search in fewer variables, whenever the leader shows a symmetry.

A law is far easier to guess in the few groups that it depends on.
"""

from symdiff_jax.search.state import Rounds, State
from symdiff_jax.search.subsearch import SubSearch
from symdiff_jax.search.symmetries import Reduction, reduce_variables


def reduce(state: State) -> Rounds:
    settings, budget, searches = state.settings, state.budget, dict[Reduction, SubSearch | None]()
    due, (away, back) = budget.spent + float(settings.reduce_after), settings.reduce_growth
    while state.problem.template.is_open and state.problem.num_variables > 1:
        found = []
        if budget.spent >= due and state.leader.unexplained <= settings.reduce_below:
            state.settle()
            best, sizes = state.leader, state.problem.x_sizes
            data = best.likelihood.data
            reduction = reduce_variables(
                best.predictor.values, data, best.loss**0.5, sizes, state.rng
            )
            if reduction not in searches:
                searches[reduction] = SubSearch.of(state, reduction)
            if (search := searches[reduction]) and not state.is_solved:
                found = search.run(until=away * budget.spent)
            due = back * budget.spent
        yield found
