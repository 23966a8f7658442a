"""A sub-search in dimensionless groups, as Buckingham's theorem allows where units are given."""

import random

import numpy as np

from symdiff_jax.formulas.terms import Term
from symdiff_jax.problems.units import Dimensions
from symdiff_jax.search.reduction import Reduction
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.search.subsearch import SubSearch


def dimensions(state: State) -> Rounds:
    units, searches = state.problem.dimensions, dict[Reduction, SubSearch | None]()
    while units and not state.problem.grouped:
        options = [
            r for _ in range(state.settings.dimension_bases) if (r := _reduction(units, state.rng))
        ]
        if not options:
            return
        reduction = min(options, key=lambda r: sum(np.abs(v[0].exponents).sum() for v in r[0]))
        if reduction not in searches:
            searches[reduction] = SubSearch.of(state, reduction)
        until = state.budget.spent + state.settings.dimensions_length
        found = search.run(until) if (search := searches[reduction]) else []
        yield [*found, state.leader.child(0, reduction.multiplier)._replace(parent=None)]


def _reduction(units: Dimensions, rng: random.Random) -> Reduction | None:
    """Some independent variables set the scales of the others and of the target."""
    table, count, scales = units.variables, len(units.variables), list[int]()
    for k in rng.sample(range(count), count):
        scales += [k] * int(np.linalg.matrix_rank(table[[*scales, k]]) > len(scales))
    if not scales:
        return None
    wanted, powers = np.vstack([table, units.target]), np.zeros((count + 1, count))
    powers[:, scales] = np.linalg.lstsq(table[scales].T, wanted.T)[0].T.round(9) + 0.0
    if not np.allclose(powers @ table, wanted):  # The law needs a constant with dimensions.
        powers[-1] = 0
    groups = np.delete(np.eye(count) - powers[:-1], scales, axis=0)
    *variables, multiplier = (
        (Term(1.0, tuple(row)),) for row in [*groups.tolist(), powers[-1].tolist()]
    )
    return Reduction(tuple(variables), multiplier)
