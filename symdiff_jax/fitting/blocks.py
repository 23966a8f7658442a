"""Levenberg-Marquardt for groups of rows that share some constants, in time linear in the groups.

Each group's own constants are eliminated from the normal equations, which leaves their Schur
complement for the shared ones.
"""

import numpy as np

from symdiff_jax.fitting.levenberg import (
    Unknowns,
    find_unknowns,
    linearise,
    make_workspace,
    measure,
)
from symdiff_jax.formulas.evaluator import link
from symdiff_jax.statistics.noise import Data
from symdiff_jax.support.compiled import helper, kernel
from symdiff_jax.support.linalg import back_substitute, dot, factorise, project

_MOST_STEPS, _ATTEMPTS = 80, 9


@kernel
def descend_blocks(
    opcodes: np.ndarray,
    constants: np.ndarray,
    owners: np.ndarray,
    own: np.ndarray,
    bounds: np.ndarray,
    data: Data,
    rows: np.ndarray,
    edges: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`constants` has a row for each group, and `own` marks those that may differ between rows.

    Group g holds `rows[edges[g]:edges[g + 1]]`. Returns the constants, each group's loss and Gram
    matrix, and the constant that each row of those matrices stands for.
    """
    program, count = link(opcodes, len(data.x)), len(constants)
    unknowns = find_unknowns(program, owners, bounds)
    works = [make_workspace(program, data, rows[edges[g] : edges[g + 1]]) for g in range(count)]
    size, damping, gain = len(unknowns.order), 1e-4, np.inf
    grams, losses = np.zeros((count, size + 1, size + 1)), np.empty(count)
    for remaining in range(_MOST_STEPS, -1, -1):
        loss = 0.0
        for g in range(count):
            losses[g] = measure(works[g], unknowns, constants[g])
            loss += losses[g]
            linearise(works[g], unknowns, size)
            for j in range(size + 1):
                for k in range(j + 1):
                    grams[g, j, k] = grams[g, k, j] = works[g].gram[j, k]
        if not (remaining and 0 < loss < np.inf and gain > tolerance * loss):
            break
        gain = 0.0
        for _ in range(_ATTEMPTS):
            trial, trial_loss = _step(grams, constants, unknowns, own, damping), 0.0
            for g in range(count):
                trial_loss += measure(works[g], unknowns, trial[g])
            if trial_loss < loss:
                constants, gain, damping = trial, loss - trial_loss, damping / 8
                break
            damping = max(damping, 1e-9) * 12
    return constants, losses, grams, unknowns.order


@helper
def _step(
    grams: np.ndarray, constants: np.ndarray, unknowns: Unknowns, own: np.ndarray, damping: float
) -> np.ndarray:
    """An infinite ridge holds an unknown: the shared ones at first, and any that is at a bound."""
    count, size, order = len(grams), len(unknowns.order), unknowns.order
    low, high = unknowns.bounds[0], unknowns.bounds[1]
    answers, reduced = np.empty((count, size + 1, size)), np.zeros((size + 1, size + 1))
    ridge, factor = np.empty(size), np.empty((size, size))
    for g in range(count):
        gram = grams[g]
        for j, k in enumerate(order):
            leans = constants[g, k] == (high[k] if gram[size, j] > 0 else low[k])
            ridge[j] = gram[j, j] * damping if own[k] and not leans else np.inf
        factorise(gram, size, ridge, factor)
        for j in range(size + 1):
            project(factor, size, gram[j], answers[g, j])
            back_substitute(factor, size, answers[g, j])
            for k in range(size + 1):
                reduced[j, k] += gram[j, k] - dot(answers[g, j], gram[k])
    for j, k in enumerate(order):
        leans = constants[0, k] == (high[k] if reduced[size, j] > 0 else low[k])
        ridge[j] = np.inf if own[k] or leans else reduced[j, j] * damping
    shared, moved = np.empty(size), constants.copy()
    factorise(reduced, size, ridge, factor)
    project(factor, size, reduced[size], shared)
    back_substitute(factor, size, shared)
    for g in range(count):
        for k, slot in enumerate(unknowns.slots):
            if slot >= 0:
                step = shared[slot] + answers[g, size, slot]
                for j in range(size):
                    step -= answers[g, j, slot] * shared[j] if shared[j] else 0.0
                moved[g, k] = min(max(constants[g, k] + step, low[k]), high[k])
    return moved
