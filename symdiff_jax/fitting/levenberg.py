"""Levenberg-Marquardt on the evaluator, for one start and one set of points."""

from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.evaluator import Program, backward, forward, load_columns
from symdiff_jax.formulas.postfix import OPCODES
from symdiff_jax.formulas.predictor import FIXED
from symdiff_jax.statistics.noise import ABSOLUTE, Data, Target, fill_target, weigh
from symdiff_jax.support.compiled import helper, hot
from symdiff_jax.support.linalg import back_substitute, dot, factorise, fill_gram, project

FIRST_DAMPING = 1e-2
_PLUS, _MINUS, _TIMES, _OVER = (OPCODES[token] for token in "+-*/")
_RETREATS = (0.97, 0.8, 0.4, 0.2, 0.1)
_ROUNDING = 1e-31  # Of the target's sum of squares: float64 can show nothing smaller.


class Unknowns(NamedTuple):
    """The constants that a fit may move.

    Attributes:
        order: Their indices, with those on which the formula depends linearly first.
        slots: For each constant, its place in `order`, or -1.
        num_linear: How many are linear, all at once.
        bounds: (2, constants), the least and the greatest value of each.
    """

    order: np.ndarray
    slots: np.ndarray
    num_linear: int
    bounds: np.ndarray


class Workspace(NamedTuple):
    """Points, and room to fit one program to them. The residuals follow the Jacobian's rows."""

    program: Program
    columns: np.ndarray
    target: Target
    values: np.ndarray
    adjoints: np.ndarray
    jacobian: np.ndarray
    gram: np.ndarray
    factor: np.ndarray
    vectors: np.ndarray
    projection: np.ndarray


@helper
def find_unknowns(program: Program, owners: np.ndarray, bounds: np.ndarray) -> Unknowns:
    """A constant's owner is itself if it is free, an earlier one that it equals, or FIXED."""
    opcodes, left, first = program
    copies = np.zeros(len(owners), np.int64)
    for owner in owners:
        copies[owner] += owner != FIXED
    offers = np.zeros(len(opcodes), np.bool_)  # Whether a node is linear in some free constant.
    for node, opcode in enumerate(opcodes):
        if first[node + 1] > first[node]:
            offers[node] = copies[first[node]] == 1
        elif opcode in (_PLUS, _MINUS, _TIMES, _OVER):
            offers[node] = offers[left[node]] or (opcode != _OVER and offers[node - 1])
    reached = np.zeros(len(opcodes), np.bool_)
    slots = np.full(len(owners), -1)
    count = 0
    reached[-1] = True
    for node in range(len(opcodes) - 1, -1, -1):
        if not (reached[node] and offers[node]):
            continue
        if first[node + 1] > first[node]:
            slots[first[node]], count = count, count + 1
        else:  # A product is linear in one side only.
            reached[left[node]] = True
            reached[node - 1] = opcodes[node] in (_PLUS, _MINUS) or not offers[left[node]]
    num_linear, order = count, np.empty(len(owners), np.int64)
    for k, owner in enumerate(owners):
        if owner == k:
            if slots[k] < 0:
                slots[k], count = count, count + 1
            order[slots[k]] = k
        elif owner != FIXED:
            slots[k] = slots[owner]
    return Unknowns(order[:count], slots, num_linear, bounds)


@helper
def make_workspace(program: Program, data: Data, rows: np.ndarray) -> Workspace:
    size = len(rows)
    y, weights = np.empty(size), np.empty(size)
    for i in range(size):
        y[i], weights[i] = data.y[rows[i]], data.weights[rows[i]]
    target = Target(y, weights, data.noise, np.empty(size), np.empty(size))
    fill_target(target)
    length, width = len(program.opcodes), program.first_constant[-1] + 1
    return Workspace(
        program,
        load_columns(data.x, rows),
        target,
        np.empty((2 * length + 1, size)),
        np.empty((length, size)),
        np.empty((width, size)),
        np.empty((width, width)),
        np.empty((width, width)),
        np.empty((4, width)),
        data.projection[: len(data.projection) * (size == len(data.y))],
    )


@hot
def measure(work: Workspace, unknowns: Unknowns, constants: np.ndarray) -> float:
    """The loss, which is infinite where the formula is undefined."""
    root = forward(work.program, constants, work.columns, work.values)
    residuals = work.jacobian[len(unknowns.order)]
    loss = weigh(work.target, work.values[root], residuals, work.adjoints[root])
    if len(work.projection):
        _project(work, residuals)
        loss = dot(residuals, residuals)
    return loss if loss < np.inf else np.inf


@hot
def _project(work: Workspace, row: np.ndarray) -> None:
    """In place, with zeros after the result."""
    spare = work.values[-1]
    for j in range(len(row)):
        spare[j] = dot(work.projection[j], row) if j < len(work.projection) else 0.0
    _keep(spare, row)


@hot
def linearise(work: Workspace, unknowns: Unknowns, size: int) -> None:
    """After `measure`, fills the Gram matrix of so many rows of the Jacobian and the residuals."""
    backward(
        work.program, unknowns.slots, work.columns, work.values, work.adjoints, work.jacobian, size
    )
    for slot in range(size if len(work.projection) else 0):
        _project(work, work.jacobian[slot])
    fill_gram(work.jacobian[: size + 1], work.gram)


@hot
def retreat(work: Workspace, unknowns: Unknowns, constants: np.ndarray) -> float:
    """Shrinks non-linear constants until a formula such as `sqrt(1 - c*x)` is defined."""
    loss = measure(work, unknowns, constants)
    low = unknowns.bounds[0]
    high = unknowns.bounds[1]
    for share in _RETREATS:
        if loss < np.inf:
            break
        for k in range(len(constants)):
            if unknowns.slots[k] >= unknowns.num_linear:
                constants[k] = min(max(constants[k] * share, low[k]), high[k])
        loss = measure(work, unknowns, constants)
    return loss


@hot
def solve_linear(work: Workspace, unknowns: Unknowns, constants: np.ndarray) -> None:
    """Sets the linear constants by least squares, if that lowers the loss."""
    loss = retreat(work, unknowns, constants)
    count = unknowns.num_linear
    root = len(work.adjoints) - 1
    if not count or loss == np.inf:
        return
    result, seeds, residuals = work.values[root], work.adjoints[root], work.jacobian[count]
    for i in range(len(seeds)):
        seeds[i] = work.target.slopes[i]
        residuals[i] = seeds[i] * (work.target.y[i] - result[i])
    linearise(work, unknowns, count)
    trial = _step(work, unknowns, count, constants, 0.0)
    if work.target.noise.family == ABSOLUTE or measure(work, unknowns, work.vectors[trial]) < loss:
        _keep(work.vectors[trial], constants)


@hot
def descend(
    work: Workspace,
    unknowns: Unknowns,
    constants: np.ndarray,
    iterations: int,
    damping: float,
    tolerance: float,
) -> tuple[float, float]:
    """Improves `constants` in place, until a step gains less than `tolerance` of the loss.

    Returns the loss, and the damping with which to go on.
    """
    loss = measure(work, unknowns, constants)
    floor = _ROUNDING * dot(work.target.warped, work.target.warped)
    for _ in range(iterations):
        if not floor < loss < np.inf:
            break
        linearise(work, unknowns, len(unknowns.order))
        before = loss
        for attempt in range(7):
            trial = work.vectors[_step(work, unknowns, len(unknowns.order), constants, damping)]
            trial_loss = measure(work, unknowns, trial)
            if loss <= trial_loss < np.inf:
                trial_loss = _bend(work, unknowns, trial, trial_loss)
            if trial_loss < loss:
                _keep(trial, constants)
                loss, damping = trial_loss, max(damping * (0.5 if attempt else 0.15), 1e-16)
                break
            damping = max(damping, 1e-9) * 4 * (attempt + 1)
        if before - loss <= tolerance * loss:
            break
    return loss, min(damping, 1.0)


@hot
def _bend(work: Workspace, unknowns: Unknowns, trial: np.ndarray, loss: float) -> float:
    """Corrects a step for the curve of a narrow valley, from the residuals that it left."""
    size = len(unknowns.order)
    ridge = work.vectors[0]
    step = work.vectors[1]
    bent = work.vectors[3]
    for slot in range(size):
        pull = ridge[slot] * step[slot] if step[slot] else 0.0
        step[slot] = dot(work.jacobian[slot], work.jacobian[size]) - pull
    _move(work, unknowns, size, step, trial, bent)
    bent_loss = measure(work, unknowns, bent)
    _keep(bent, trial)
    return bent_loss


@hot
def _step(
    work: Workspace, unknowns: Unknowns, size: int, constants: np.ndarray, damping: float
) -> int:
    """Moves the first `size` unknowns. Returns the row of `work.vectors` that holds the result."""
    ridge, trial = work.vectors[0], work.vectors[2]
    gram, (low, high) = work.gram, (unknowns.bounds[0], unknowns.bounds[1])
    for slot in range(size):
        k, downhill = unknowns.order[slot], gram[size, slot]
        linear = slot < unknowns.num_linear and work.target.noise.family == ABSOLUTE
        ridge[slot] = gram[slot, slot] * (damping * 1e-4 if linear else damping)
        if constants[k] == (high[k] if downhill > 0 else low[k]):  # It leans on its bound.
            ridge[slot] = np.inf
    factorise(gram, size, ridge, work.factor)
    _move(work, unknowns, size, gram[size], constants, trial)
    return 2


@hot
def _move(
    work: Workspace,
    unknowns: Unknowns,
    size: int,
    pulls: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
) -> None:
    step, low, high = work.vectors[1], unknowns.bounds[0], unknowns.bounds[1]
    project(work.factor, size, pulls, step)
    back_substitute(work.factor, size, step)
    for k in range(len(unknowns.slots)):
        slot = unknowns.slots[k]
        end[k] = min(max(start[k] + step[slot], low[k]), high[k]) if 0 <= slot < size else start[k]


@hot
def _keep(trial: np.ndarray, constants: np.ndarray) -> None:
    for k in range(len(constants)):
        constants[k] = trial[k]
