"""Simulated annealing over expression trees whose numbers are mostly exact.

A tree is judged by one linear regression, and a step recomputes only the path from one node to the
root. So thousands of trees are tried in the time of one fit. A tree's energy is

    sharpness/2 * log(the share that it leaves unexplained) + the nats of its nodes.
"""

from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.formulas.evaluator import CONSTANT
from symdiff_jax.formulas.operators import apply_operator
from symdiff_jax.formulas.postfix import OPCODES
from symdiff_jax.search.trees import ARITY, CODES, LONGEST, Rules, Trees
from symdiff_jax.support.compiled import hot, kernel
from symdiff_jax.support.linalg import dot
from symdiff_jax.support.randomness import seeded, uniform

BAND = 0.25  # Of nats, in which the front keeps one tree.
_SQUARE, _DECAY, _S, _L, _R, _K, _X, _F, _G, _NEAR_1, _NEAR_S = (
    CODES[name] for name in ("square", "decay", "S", "L", "R", "K", "X", "F", "G", "N", "N*S")
)
_ONE, _TWO, _FIRST_VARIABLE, _TIMES = (OPCODES[token] for token in ("1", "2", "x1", "*"))
_GRAFTED, _PATH, _SHARED = LONGEST, LONGEST + 8, LONGEST + 11 - _ONE  # See `_Work.values`.
_NUDGED = 0.7  # The share of the steps at a number that only change its value.
_EXACT = 1e-13  # Sums of squares cannot show a smaller share unexplained.


class Goal(NamedTuple):
    """A weighted regression on a tree's values, or on their logarithms, and on a fixed basis.

    Attributes:
        basis: Weighted and orthonormal rows.
        rest: What they leave of the weighted target, with a norm of 1.
    """

    weights: np.ndarray
    basis: np.ndarray
    rest: np.ndarray
    is_logarithmic: bool


class _Work(NamedTuple):
    """One tree, laid out for its steps.

    Attributes:
        values: A row for each node, for each of a graft's, three for the path and the regression,
            and one for each digit and variable.
        rows: Where each node's values are.
        starts: The first node of each subtree.
        totals: The nats of the nodes before each.
        graft: Its codes, the nodes that they refer to, and a stack of rows.
        fresh: Its numbers.
    """

    codes: np.ndarray
    numbers: np.ndarray
    values: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    parents: np.ndarray
    totals: np.ndarray
    graft: np.ndarray
    fresh: np.ndarray


@kernel
def anneal(
    chains: Trees,
    sharpness: np.ndarray,
    steps: int,
    x: np.ndarray,
    goal: Goal,
    rules: Rules,
    front: Trees,
    seed: int,
) -> None:
    """Takes steps from each tree. `front` keeps the closest one met in each band of nats."""
    values = np.zeros((_SHARED + _FIRST_VARIABLE + len(x), x.shape[1]))
    for i in range(x.shape[1]):
        values[_SHARED + _ONE, i], values[_SHARED + _TWO, i] = 1.0, 2.0
        for v in range(len(x)):
            values[_SHARED + _FIRST_VARIABLE + v, i] = x[v, i]
    links, reals = np.zeros((4, LONGEST + 1), np.int64), np.zeros((3, LONGEST + 1))
    graft, rng = np.zeros((3, LONGEST), np.int64), seeded(seed)
    for k in range(len(sharpness)):
        codes, numbers = chains.codes[k], chains.numbers[k]
        work = _Work(
            codes, numbers, values, links[0], links[1], links[2], reals[0], graft, reals[1]
        )
        _walk(work, (links[3], reals[2]), sharpness[k], steps, goal, rules, front, rng)


@hot
def _walk(
    work: _Work,
    spare: tuple[np.ndarray, np.ndarray],
    sharpness: float,
    steps: int,
    goal: Goal,
    rules: Rules,
    front: Trees,
    rng: np.ndarray,
) -> None:
    """Metropolis steps, of which the first changes nothing."""
    length, energy = _lay_out(work, rules), np.inf
    node, size, growth, change = length - 1, 1, 0, 0.0
    work.graft[0, 0], work.graft[1, 0] = _S, node
    for step in range(steps):
        if step:
            node = int(uniform(rng, 0, length))
            size, growth, change = _draw(work, rules, length, node, rng)
        nats = work.totals[length] + change
        if not (nats < BAND * len(front.nats) and length + growth <= LONGEST):
            continue
        values = work.values[_evaluate(work, size, node, length)]
        unexplained, band = _unexplained(values, goal, work.values[_PATH + 2]), int(nats / BAND)
        if unexplained < front.unexplained[band]:
            _splice(work, size, node, length, front.codes[band], front.numbers[band])
            front.nats[band], front.unexplained[band] = nats, unexplained
        trial = sharpness / 2 * vector_math.log(unexplained) + nats
        if trial < energy + 12 and trial < energy - vector_math.log(uniform(rng, 0, 1)):
            _splice(work, size, node, length, spare[0], spare[1])
            for i in range(length + growth + 1):
                work.codes[i], work.numbers[i] = spare[0][i], spare[1][i]
            length, energy = _lay_out(work, rules), trial


@hot
def _lay_out(work: _Work, rules: Rules) -> int:
    """Evaluates and links the tree, and returns its length."""
    rows, starts = work.rows, work.starts
    for node in range(LONGEST):
        code = work.codes[node]
        if code < 0:
            return node
        starts[node], rows[node] = node, node
        if ARITY[code]:
            left = starts[node - 1] - 1 if ARITY[code] == 2 else node - 1
            starts[node], work.parents[left], work.parents[node - 1] = starts[left], node, node
            _apply(code, work.values, rows[left], rows[node - 1], node)
        elif code == CONSTANT:
            _fill(work.values[node], work.numbers[node])
        else:
            rows[node] = _SHARED + code
        work.totals[node + 1] = work.totals[node] + rules.nats[code]
    return LONGEST


@hot
def _draw(
    work: _Work, rules: Rules, length: int, node: int, rng: np.ndarray
) -> tuple[int, int, float]:
    """A graft in place of a subtree: its size, and the nodes and nats that the tree would gain."""
    graft, starts, totals, arity = work.graft, work.starts, work.totals, ARITY[work.codes[node]]
    if work.codes[node] == CONSTANT and uniform(rng, 0, 1) < _NUDGED:
        step = uniform(rng, -1, 1) * vector_math.exp(uniform(rng, -7, 0))
        graft[0, 0], work.fresh[0] = CONSTANT, work.numbers[node] * (1 + step)
        return 1, 0, 0.0
    pattern, size = rules.grafts[int(uniform(rng, 0, len(rules.grafts)))], 0
    growth, change = starts[node] - node - 1, totals[starts[node]] - totals[node + 1]
    while pattern[size] >= 0:
        code = pattern[size]
        if _S <= code <= _K:
            if (code == _L and arity < 2) or (code == _R and not arity):
                return 0, 0, np.inf
            root = node if code == _S else node - 1
            root = starts[root] - 1 if code == _L else root
            root = int(uniform(rng, 0, length)) if code == _K else root
            graft[0, size], graft[1, size] = _S, root
            growth += root + 1 - starts[root]
            change += totals[root + 1] - totals[starts[root]]
        else:
            if _X <= code <= _G:
                code = rules.choices[code - _X, int(uniform(rng, 0, rules.choices.shape[1]))]
            elif code >= _NEAR_1:
                own = work.values[work.rows[node], int(uniform(rng, 0, work.values.shape[1]))]
                near = 1.0 if code == _NEAR_1 else (own if code == _NEAR_S else 1 / own)
                code, work.fresh[size] = CONSTANT, near * vector_math.exp(uniform(rng, -1.5, 1.5))
            graft[0, size], growth, change = code, growth + 1, change + rules.nats[code]
        size += 1
    return size, growth, change


@hot
def _evaluate(work: _Work, size: int, node: int, length: int) -> int:
    """The row of the tree's values with the graft."""
    values, stack, depth = work.values, work.graft[2], 0
    for k in range(size):
        code, row = work.graft[0, k], _GRAFTED + k
        depth -= ARITY[code]
        if ARITY[code]:
            _apply(code, values, stack[depth], stack[depth + ARITY[code] - 1], row)
        elif code == CONSTANT:
            _fill(values[row], work.fresh[k])
        else:
            row = work.rows[work.graft[1, k]] if code == _S else _SHARED + code
        stack[depth], depth = row, depth + 1
    row, out = stack[0], _PATH
    while node < length - 1:
        parent = work.parents[node]
        code, left, right = work.codes[parent], row, row
        if node < parent - 1:
            right = work.rows[parent - 1]
        elif ARITY[code] == 2:
            left = work.rows[work.starts[node] - 1]
        _apply(code, values, left, right, out)
        node, row, out = parent, out, 2 * _PATH + 1 - out
    return row


@hot
def _splice(
    work: _Work, size: int, node: int, length: int, codes: np.ndarray, numbers: np.ndarray
) -> None:
    """Writes out the tree with the graft."""
    at = 0
    for k in range(-1, size + 1):
        if k < 0:
            first, stop = 0, work.starts[node]
        elif k == size:
            first, stop = node + 1, length + 1
        elif work.graft[0, k] == _S:
            first, stop = work.starts[work.graft[1, k]], work.graft[1, k] + 1
        else:
            codes[at], numbers[at], at = work.graft[0, k], work.fresh[k], at + 1
            continue
        for i in range(first, stop):
            codes[at], numbers[at], at = work.codes[i], work.numbers[i], at + 1


@hot
def _apply(code: int, values: np.ndarray, left: int, right: int, out: int) -> None:
    if code == _DECAY:
        for i in range(values.shape[1]):
            values[out, i] = vector_math.exp(-values[left, i])
    else:
        opcode = _TIMES if code == _SQUARE else code
        apply_operator(opcode, values[left], values[right], values[out])


@hot
def _fill(row: np.ndarray, number: float) -> None:
    for i in range(len(row)):
        row[i] = number


@hot
def _unexplained(values: np.ndarray, goal: Goal, column: np.ndarray) -> float:
    """1 for a tree that adds nothing to the basis, and infinite for one that is undefined."""
    if goal.is_logarithmic:
        for i in range(len(column)):
            column[i] = goal.weights[i] * vector_math.log(abs(values[i]))
    else:
        for i in range(len(column)):
            column[i] = goal.weights[i] * values[i]
    new = whole = dot(column, column)
    if not whole < 1e300:
        return np.inf
    for k in range(len(goal.basis)):
        new -= dot(column, goal.basis[k]) ** 2
    if not new > 1e-9 * whole + 1e-18 * goal.is_logarithmic + 1e-300:
        return 1.0
    return max(1 - dot(column, goal.rest) ** 2 / new, _EXACT * whole / new)
