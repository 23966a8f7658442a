"""A tree's loss, the fit of its numbers, and the values that would make one of its nodes right.

A residual is `asinh((y - centre)/knee) - asinh((f - centre)/knee)`. About a centre of 0, a tree
gains by having the target's magnitudes. About the values of a good tree, it gains by having those
of what that one misses. Squares of plain differences would show neither until it was nearly right.
"""

from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.search.inversion import nodes
from symdiff_jax.search.inversion.nodes import LONGEST, MOST_NUMBERS, evaluate, left_of, pass_down
from symdiff_jax.support.compiled import helper, hot, inline, reduction
from symdiff_jax.support.linalg import back_substitute, dot, factorise, fill_gram, project

_FLOOR = 1e-11  # No tree gains by fitting rounding errors.
_ITERATIONS = 6
_CAUCHY_WIDTH = 2.5  # In typical residuals. Rows that miss by more are weighted down in a fit.
_OPTIMISM = 2.5  # A fit is taken to leave at best this power of the share that one step leaves.


class Rows(NamedTuple):
    """Points, and room to work on them.

    Attributes:
        x: A row of ones, and then the variables.
        passed: For each node, its adjoint or the change that is wanted of it.
    """

    x: np.ndarray
    y: np.ndarray
    centre: np.ndarray
    knee: float
    warped: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray
    values: np.ndarray
    passed: np.ndarray
    jacobian: np.ndarray
    gram: np.ndarray
    factor: np.ndarray
    vectors: np.ndarray


@helper
def take_rows(
    x: np.ndarray, y: np.ndarray, centre: np.ndarray, knee: float, chosen: np.ndarray
) -> Rows:
    size, width = len(chosen), MOST_NUMBERS + 1
    columns, lines = np.empty((len(x) + 1, size)), np.empty((5, size))
    for i in range(size):
        row, columns[0, i] = chosen[i], 1.0
        for v in range(len(x)):
            columns[v + 1, i] = x[v, row]
        lines[0, i], lines[1, i] = y[row], centre[row]
        lines[2, i] = _warp((y[row] - centre[row]) / knee)
    nodewise, squares = np.empty((2, LONGEST, size)), np.empty((3, width, width))
    points = columns, lines[0], lines[1], knee, lines[2], lines[3], lines[4]
    algebra = np.empty((width, size)), squares[0], squares[1], squares[2]
    return Rows(*points, nodewise[0], nodewise[1], *algebra)


@inline
def _warp(z: float) -> float:
    size = abs(z)
    return z if size < 1e-5 else np.copysign(vector_math.log(size + np.sqrt(z * z + 1)), z)


@reduction
def typical(values: np.ndarray) -> float:
    """The power mean of order one half, which a few wild values move little."""
    total = 0.0
    for i in range(len(values)):
        total += np.sqrt(abs(values[i]))
    return (total / len(values)) ** 2


@hot
def measure(tree: np.ndarray, root: int, rows: Rows) -> float:
    """Its typical residual, or infinity."""
    evaluate(tree, root, rows.x, rows.values)
    fitted, inverse = rows.values[root], 1 / rows.knee
    for i in range(len(fitted)):
        rows.residuals[i] = rows.warped[i] - _warp(inverse * (fitted[i] - rows.centre[i]))
    loss = typical(rows.residuals) + _FLOOR
    return loss if loss < np.inf else np.inf


@hot
def solve_for(tree: np.ndarray, root: int, node: int, rows: Rows) -> None:
    """Writes the values with which a node would make the tree exact into its row of `passed`.

    `rows.weights` become secant slopes: times the node's shortfall, they give the residuals.
    """
    measure(tree, root, rows)
    values, changes, k = rows.values, rows.passed, root
    for i in range(len(rows.y)):
        changes[root, i] = rows.y[i] - values[root, i]
    while k > node:
        below = left_of(tree, k) if node <= left_of(tree, k) else k - 1
        role = nodes.CHANGE if below == k - 1 else nodes.LEFT_CHANGE
        pass_down(role, tree, k, values, changes[k], changes[below])
        k = below
    wanted, now = changes[node], values[node]
    for i in range(len(wanted)):
        slope = abs(rows.residuals[i] / wanted[i])
        is_usable = 0 < slope < 1e150
        rows.weights[i] = slope if is_usable else 0.0
        wanted[i] = now[i] + wanted[i] if is_usable else 1.0


@hot
def _linearise(tree: np.ndarray, root: int, rows: Rows, loss: float) -> int:
    """Fills the Gram matrix of the numbers, from the root's down, and returns how many they are."""
    values, adjoints, count = rows.values, rows.passed, 0
    for i in range(len(rows.y)):
        rows.weights[i] = 1 / np.sqrt(1 + (rows.residuals[i] / (_CAUCHY_WIDTH * loss)) ** 2)
        spread = np.sqrt(rows.knee**2 + (values[root, i] - rows.centre[i]) ** 2)
        adjoints[root, i] = rows.weights[i] / spread
    for k in range(root, 0, -1):
        code = tree[k].code
        if code < nodes.ONE and tree[k - 1].code < nodes.ONE:
            pass_down(nodes.SLOPE, tree, k, values, adjoints[k], adjoints[k - 1])
        if code <= nodes.MULTIPLY and tree[left_of(tree, k)].code < nodes.ONE:
            pass_down(nodes.LEFT_SLOPE, tree, k, values, adjoints[k], adjoints[left_of(tree, k)])
        if nodes.has_number(code):
            pass_down(nodes.NUMBER_SLOPE, tree, k, values, adjoints[k], rows.jacobian[count])
            count += 1
    for i in range(len(rows.y)):
        rows.jacobian[count, i] = rows.weights[i] * rows.residuals[i]
    fill_gram(rows.jacobian[: count + 1], rows.gram)
    return count


@hot
def _swap_numbers(tree: np.ndarray, root: int, numbers: np.ndarray, is_step: bool) -> None:
    """Takes these numbers, or this step, and leaves its own in their place."""
    count = 0
    for k in range(root, 0, -1):
        if nodes.has_number(tree[k].code):
            own = tree[k].number
            tree[k].number, numbers[count] = numbers[count] + is_step * own, own
            count += 1


@hot
def refit(tree: np.ndarray, root: int, rows: Rows, bar: float) -> float:
    """Damped Gauss-Newton steps, for as long as they promise a loss below `bar`."""
    loss, damping = measure(tree, root, rows), 1e-3
    ridge, step = rows.vectors[0], rows.vectors[1]
    for _ in range(_ITERATIONS if loss < np.inf else 0):
        count = _linearise(tree, root, rows, loss)
        for attempt in range(2):
            for k in range(count):
                ridge[k] = damping * rows.gram[k, k]
            factorise(rows.gram, count, ridge, rows.factor)
            project(rows.factor, count, rows.gram[count], step)
            left = max(1 - dot(step[:count], step[:count]) / rows.gram[count, count], 0.0)
            if not (left < 0.995 and loss * left**_OPTIMISM < bar):
                return loss
            back_substitute(rows.factor, count, step)
            _swap_numbers(tree, root, step, True)
            trial = measure(tree, root, rows)
            if trial < loss:
                loss, damping = trial, damping / 10
                break
            _swap_numbers(tree, root, step, False)
            damping = max(30 * damping, 0.03)
            if attempt:
                return loss
    return loss
