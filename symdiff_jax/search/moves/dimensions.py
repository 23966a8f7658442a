"""Anneals trees in dimensionless groups, as Buckingham's theorem allows where units are given."""

import contextlib
import functools
import random

import numpy as np

from symdiff_jax.formulas.scaling import in_units
from symdiff_jax.formulas.terms import Term
from symdiff_jax.problems.units import Dimensions
from symdiff_jax.search.annealer import Annealer, annealed
from symdiff_jax.search.reduction import Reduction
from symdiff_jax.search.state import Rounds, State


def dimensions(state: State) -> Rounds:
    if not ((units := state.problem.dimensions) and (first := _plainest(units, state))):
        return
    x_sizes, y_size = state.problem.x_sizes, state.problem.y_size
    with contextlib.suppress(ArithmeticError):
        product = in_units(first.multiplier, 1 / x_sizes, 1 / y_size)
        yield [state.leader.child(0, product)._replace(parent=None)]
    if first.variables:
        annealer = functools.cache(lambda groups: Annealer(state, "dimensions", groups))
        yield from annealed(state, map(annealer, iter(lambda: _plainest(units, state), None)))


def _plainest(units: Dimensions, state: State) -> Reduction | None:
    options = (_reduction(units, state.rng) for _ in range(state.settings.dimension_bases))
    return min(
        filter(None, options),
        key=lambda each: sum(np.abs(group.exponents).sum() for (group,) in each.variables),
        default=None,
    )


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
