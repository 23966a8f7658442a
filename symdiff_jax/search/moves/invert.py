"""Whole new formulas for a function of the target, inside the inverse of that function.

A root of a sum is hard to recognise, where its square is easy.
"""

import itertools
from collections.abc import Callable

import numpy as np

from symdiff_jax.formulas.scaling import typical_sizes
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.pieces import Piece
from symdiff_jax.search.proposals import ROUND
from symdiff_jax.search.state import Rounds, State

_POWERS = {2: ("sqrt",), -1: ("C", "**"), -2: ("C", "**")}
# Each inverse, its function, and the range of targets that it can give.
_INVERSES = {
    "arcsin": (np.sin, -np.pi / 2, np.pi / 2),
    "arccos": (np.cos, 0, np.pi),
    "arctan": (np.tan, -np.pi / 2, np.pi / 2),
    "ln": (np.exp, -30, 30),
    "exp": (np.log, 0, np.inf),
}


def inverses(problem: Problem) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """The functions that could be outermost, each with what undoes it in the user's units."""
    y = problem.data.y * problem.y_size
    return {
        name: function
        for name, (function, low, high) in _INVERSES.items()
        if name not in problem.limits.banned
        and low < y.min()
        and y.max() < high
        and np.ptp(y) > 0.1
    }


def invert(state: State) -> Rounds:
    problem = state.problem
    powers, functions = [*_POWERS] * bool(problem.data.y.min() > 0), inverses(problem)
    outers: list[int | str] = [*powers[:2], *functions, *powers]
    for outer in itertools.cycle(outers * problem.template.is_open):
        best = state.leader
        x, y, *_ = best.likelihood.data
        if isinstance(outer, int):
            inner, tokens = y**outer, _POWERS[outer]
            numbers = [1 / outer] * (outer < 0)
        else:
            inner, tokens = functions[outer](y * problem.y_size), ("C", "*", outer, "C", "*")
            numbers = [size := float(typical_sizes(inner)), 1 / problem.y_size]
            inner = inner / size
        pieces = [
            Piece((*skeleton, *tokens), np.hstack([starts, np.tile(numbers, (len(starts), 1))]))
            for skeleton, starts, _ in state.proposer.propose(x, inner, ROUND)
        ]
        yield [state.offspring(best, 0, piece)._replace(parent=None) for piece in pieces]
