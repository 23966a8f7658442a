"""Many starts race on a few rows, by successive halving."""

import numpy as np

from symdiff_jax.fitting.levenberg import (
    FIRST_DAMPING,
    Unknowns,
    Workspace,
    descend,
    find_unknowns,
    make_workspace,
    retreat,
    solve_linear,
)
from symdiff_jax.formulas.evaluator import Program
from symdiff_jax.formulas.predictor import FIXED
from symdiff_jax.statistics.noise import Data
from symdiff_jax.support.compiled import helper, hot
from symdiff_jax.support.linalg import dot

_HEAT = 8  # Starts that race together.
_LAPS = (3, 5, 8, 24)  # Iterations for all of a heat, then for its better half, and so on.
_HELD_ITERATIONS = 3  # Before them, coefficients settle while exponents are held.
_JUDGING_ROWS = 128
_EXACT = 1e-24  # Of the target's sum of squares.


@helper
def race(
    program: Program,
    starts: np.ndarray,
    owners: np.ndarray,
    bounds: np.ndarray,
    data: Data,
    rows: np.ndarray,
    bar: float,
    tolerance: float,
) -> tuple[np.ndarray, float, Workspace]:
    """The winner, polished on all `rows`, its loss and their workspace. See `Job`."""
    unknowns = find_unknowns(program, owners, bounds)
    coefficients = find_unknowns(program, _without_exponents(program, owners), bounds)
    best, least = starts[0].copy(), np.inf
    judge = make_workspace(program, data, rows[:_JUDGING_ROWS])
    few = min(len(rows), 32 * (1 + len(unknowns.order) // 14))
    for heat, first in enumerate(range(0, len(starts), _HEAT)):
        # Each heat sees other rows, and so meets other local minima.
        if heat >= 4 and heat % 2 == 0 and few < len(rows):
            order = _by_distance(data.x, rows[: 2 * _JUDGING_ROWS], heat // 2)
        else:
            order = np.empty(few, np.int64)
            for i in range(few):
                order[i] = rows[(heat * few + i) % len(rows)]
        screen = make_workspace(program, data, order[:few]) if len(starts) > 1 else judge
        racers = starts[first : first + _HEAT].copy()
        winner = racers[_halve(screen, coefficients, unknowns, racers)]
        # A fast wave is easy to fit in a small patch, and stays fitted as the patch grows.
        for size in range(few + 24, len(order), 32):
            descend(make_workspace(program, data, order[:size]), unknowns, winner, 4, 1e-4, 1e-2)
        retreat(judge, coefficients, winner)
        loss, _ = descend(judge, unknowns, winner, 8, 1e-4, 1e-2)
        if loss < least:
            best, least = winner, loss
        if least <= _EXACT * dot(judge.target.warped, judge.target.warped):
            break
    least, _ = descend(judge, unknowns, best, 60, 1e-6, 0.03)
    if not least * len(rows) < 2 * (np.inf if len(data.projection) else bar) * len(judge.target.y):
        return best, np.inf, judge
    descend(judge, unknowns, best, 30, 1e-6, 1e-3)
    whole = judge if len(rows) <= _JUDGING_ROWS else make_workspace(program, data, rows)
    retreat(whole, coefficients, best)
    steps = int(min(tolerance**-0.3, 3000.0))
    return best, descend(whole, unknowns, best, steps, 1e-6, tolerance)[0], whole


@helper
def _without_exponents(program: Program, owners: np.ndarray) -> np.ndarray:
    owners, first = owners.copy(), program.first_constant
    for node in range(len(program.opcodes)):
        for k in range(first[node] + 1, first[node + 1]):
            owners[k] = FIXED
    return owners


@helper
def _by_distance(x: np.ndarray, rows: np.ndarray, anchor: int) -> np.ndarray:
    """The rows, by their distance from one of them in one variable or in all."""
    distances = np.zeros(len(rows))
    for v in range(len(x)):
        if anchor % (len(x) + 1) in (v, len(x)):
            for i in range(len(rows)):
                distances[i] += (x[v, rows[i]] - x[v, rows[anchor % len(rows)]]) ** 2
    order = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        order[_rank(distances, i)] = rows[i]
    return order


@hot
def _rank(values: np.ndarray, k: int) -> int:
    """Its place once they are sorted. Numba's own sorting takes seconds to compile."""
    rank = 0
    for j in range(len(values)):
        rank += values[j] <= values[k] if j < k else values[j] < values[k]
    return rank


@helper
def _halve(work: Workspace, coefficients: Unknowns, unknowns: Unknowns, racers: np.ndarray) -> int:
    """The index of the winner of one heat."""
    losses, winner = np.zeros(len(racers)), 0
    dampings = np.full(len(racers), FIRST_DAMPING)
    for k in range(len(racers)):  # Iterating over the rows would compile every callee twice.
        solve_linear(work, coefficients, racers[k])
        if coefficients.num_linear < len(coefficients.order) < len(unknowns.order):
            descend(work, coefficients, racers[k], _HELD_ITERATIONS, FIRST_DAMPING, 1e-2)
    for lap, iterations in enumerate(_LAPS):
        for k in range(len(racers)):
            if losses[k] < np.inf:
                losses[k], dampings[k] = descend(
                    work, unknowns, racers[k], iterations, dampings[k], 2e-3
                )
        for k in range(len(racers)):
            rank = _rank(losses, k)
            if rank >= max(_HEAT >> (lap + 1), 1):
                losses[k] = np.inf
            winner = winner if rank else k
    return winner
