"""The `lm` fitter: many starts race on a few rows, and the winner is polished on all of them."""

import functools
from typing import NamedTuple

import numpy as np

from symdiff_jax.compiled import cache_folder, helper, kernel
from symdiff_jax.expressions.evaluator import Program, count_constants, link
from symdiff_jax.expressions.postfix import OPCODES, Skeleton
from symdiff_jax.fitting.levenberg import (
    FIRST_DAMPING,
    FIXED,
    Unknowns,
    Workspace,
    descend,
    find_unknowns,
    make_workspace,
    retreat,
    solve_linear,
)
from symdiff_jax.fitting.likelihood import Data
from symdiff_jax.linalg import dot

NUM_STARTS = 512
_HEAT = 8  # Starts that race together.
_LAPS = (3, 5, 8, 24)  # Iterations for all of a heat, then for its better half, and so on.
_HELD_ITERATIONS = 3  # Before them, coefficients settle while exponents are held.
_JUDGING_ROWS = 128
_EXACT = 1e-24  # Of the target's sum of squares.


class Fit(NamedTuple):
    """Constants, and their residual sum of squares. It is infinite if no start was usable."""

    constants: np.ndarray
    loss: float


def fit_lm(skeleton: Skeleton, x: np.ndarray, y: np.ndarray, seed: int = 0) -> Fit:
    """Least squares from random starts, which depend on the skeleton and the seed alone."""
    return fit_from(skeleton, _random_starts(skeleton, len(x), seed), Data.of(x, y))


def fit_from(
    skeleton: Skeleton,
    starts: np.ndarray,
    data: Data,
    owners: np.ndarray | None = None,
    bounds: np.ndarray | None = None,
    bar: float = np.inf,
    tolerance: float = 1e-8,
) -> Fit:
    """Fits a valid skeleton, and stops at the first exact fit.

    Args:
        skeleton: The formula.
        starts: (starts, constants).
        data: The points.
        owners: See `find_unknowns`. By default every constant is free.
        bounds: (2, constants), the limits of each.
        bar: A fit whose loss looks like ending above this is not polished.
        tolerance: Polishing ends once a step gains less than this share of the loss.
    """
    count = starts.shape[1]
    owners = np.arange(count) if owners is None else owners
    bounds = unbounded(count) if bounds is None else bounds
    return Fit(*_fit(opcodes_of(skeleton), starts, owners, bounds, data, bar, tolerance))


def is_compiled() -> bool:
    """Whether this machine has run this fitter before."""
    return any(cache_folder(__name__).rglob("*.nbi"))


@functools.lru_cache(maxsize=4096)
def opcodes_of(skeleton: Skeleton) -> np.ndarray:
    return np.array([OPCODES[token] for token in skeleton], np.int32)


@functools.cache
def unbounded(count: int) -> np.ndarray:
    return np.repeat([[-np.inf], [np.inf]], count, axis=1)


@functools.lru_cache(maxsize=1024)
def _random_starts(skeleton: Skeleton, num_variables: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, *opcodes_of(skeleton).tolist()])
    starts = rng.uniform(-1, 1, (NUM_STARTS, count_constants(skeleton, num_variables)))
    return starts * rng.choice([1.0, 2.5, 2.5, 2.5, 5.0], (NUM_STARTS, 1))


@kernel
def _fit(
    opcodes: np.ndarray,
    starts: np.ndarray,
    owners: np.ndarray,
    bounds: np.ndarray,
    data: Data,
    bar: float,
    tolerance: float,
) -> tuple[np.ndarray, float]:
    program, rows = link(opcodes, len(data.x)), len(data.y)
    unknowns = find_unknowns(program, owners, bounds)
    best = starts[0].copy()
    least = np.inf
    coefficients = find_unknowns(program, _without_exponents(program, owners), bounds)
    judge = make_workspace(program, data, np.arange(min(rows, _JUDGING_ROWS)))
    screen_rows = min(rows, 32 * (1 + len(unknowns.order) // 14))
    for heat, first in enumerate(range(0, len(starts), _HEAT)):
        # Each heat sees other rows, and so meets other local minima.
        local = heat >= 4 and heat % 2 == 0 and screen_rows < rows
        order = (
            _by_distance(data.x, heat // 2)
            if local
            else np.arange(screen_rows) + heat * screen_rows
        )
        screen = make_workspace(program, data, order[:screen_rows] % rows)
        racers = starts[first : first + _HEAT].copy()
        winner = racers[_race(screen if len(starts) > 1 else judge, coefficients, unknowns, racers)]
        # A fast wave is easy to fit in a small patch, and stays fitted as the patch grows.
        for size in range(screen_rows + 24, len(order), 32):
            descend(make_workspace(program, data, order[:size]), unknowns, winner, 4, 1e-4, 1e-2)
        retreat(judge, coefficients, winner)
        loss, _ = descend(judge, unknowns, winner, 8, 1e-4, 1e-2)
        if loss < least:
            best, least = winner, loss
        if least <= _EXACT * dot(judge.warped_y, judge.warped_y):
            break
    whole = judge if rows == len(judge.y) else make_workspace(program, data, np.arange(rows))
    least, _ = descend(judge, unknowns, best, 60, 1e-6, 0.03)
    promising = least * rows < bar * len(judge.y)
    if promising:
        descend(judge, unknowns, best, 30, 1e-6, 1e-3)
    retreat(whole, coefficients, best)
    return best, descend(
        whole, unknowns, best, _polish_steps(tolerance) * promising, 1e-6, tolerance
    )[0]


@helper
def _without_exponents(program: Program, owners: np.ndarray) -> np.ndarray:
    owners, first = owners.copy(), program.first_constant
    for node in range(len(program.opcodes)):
        for k in range(first[node] + 1, first[node + 1]):
            owners[k] = FIXED
    return owners


@helper
def _by_distance(x: np.ndarray, anchor: int) -> np.ndarray:
    """The first rows, by their distance from one of them in one variable or in all."""
    distances = np.zeros(min(x.shape[1], 2 * _JUDGING_ROWS))
    for v in range(len(x)):
        if anchor % (len(x) + 1) in (v, len(x)):
            for i in range(len(distances)):
                distances[i] += (x[v, i] - x[v, anchor % len(distances)]) ** 2
    return np.argsort(distances)


@helper
def _polish_steps(tolerance: float) -> int:
    return int(min(tolerance**-0.3, 3000.0))


@helper
def _race(work: Workspace, coefficients: Unknowns, unknowns: Unknowns, racers: np.ndarray) -> int:
    """Successive halving. Returns the winner's index."""
    losses = np.zeros(len(racers))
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
        while (losses < np.inf).sum() > max(_HEAT >> (lap + 1), 1):
            losses[np.argmax(np.where(losses < np.inf, losses, -1.0))] = np.inf
    return int(np.argmin(losses))
