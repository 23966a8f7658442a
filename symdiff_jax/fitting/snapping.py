"""Makes exponents exact, and drops terms, wherever that lowers the score."""

from typing import NamedTuple

import numpy as np

from symdiff_jax.fitting.levenberg import (
    Unknowns,
    Workspace,
    descend,
    find_unknowns,
    linearise,
    measure,
)
from symdiff_jax.formulas.predictor import FIXED
from symdiff_jax.statistics.evidence import misfit
from symdiff_jax.support.compiled import helper
from symdiff_jax.support.linalg import back_substitute, factorise, project

KEEP, TO_ZERO, TO_MENU = range(3)  # What a constant may snap to.
_ZERO_SAVING = 3.0  # The nats of the term that a zero coefficient removes.
_MOST_REFITS = 14


class Menu(NamedTuple):
    """Simple values, and the nats that each saves over a free constant, apart from its digits."""

    values: np.ndarray
    savings: np.ndarray


class Evidence(NamedTuple):
    """`total` and `floor` are a `Likelihood`'s. Fewer `rows` than it has temper it."""

    total: float
    floor: float
    rows: float


@helper
def snap(
    work: Workspace,
    constants: np.ndarray,
    owners: np.ndarray,
    rules: np.ndarray,
    bounds: np.ndarray,
    menu: Menu,
    evidence: Evidence,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Snaps a fit's constants greedily by their standard errors, and checks each batch by a refit.

    `rules` holds KEEP, TO_ZERO or TO_MENU for each. Returns the constants, owners and loss.
    """
    program, rules, (total, floor, _) = work.program, rules.copy(), evidence
    unknowns, limit = find_unknowns(program, owners, bounds), len(constants)
    loss = measure(work, unknowns, constants)
    covariance = _unscaled_covariance(work, unknowns)
    for _ in range(_MOST_REFITS):
        free = len(unknowns.order)
        rows = max(evidence.rows, min(free + 4, len(work.target.y)), free + 1)
        trial, trial_owners = constants.copy(), owners.copy()
        judged = Evidence(total, floor, rows)
        picks, saved = _plan(trial, unknowns, covariance.copy(), rules, menu, loss, judged, limit)
        if not len(picks):
            break
        for k in picks:
            trial_owners[k] = FIXED
        for k in range(len(trial)):
            trial[k] = min(max(trial[k], bounds[0, k]), bounds[1, k])
        remaining = find_unknowns(program, trial_owners, bounds)
        trial_loss, _ = descend(work, remaining, trial, 10, 1e-6, 1e-3)
        after = misfit(trial_loss / total, floor, rows, free - len(picks)) - saved
        if after <= misfit(loss / total, floor, rows, free):
            constants, owners, unknowns = trial, trial_owners, remaining
            loss = measure(work, unknowns, constants)
            covariance = _unscaled_covariance(work, unknowns)
        elif len(picks) > 1:
            limit = len(picks) // 2
        else:
            rules[picks[0]], limit = KEEP, len(constants)
    return constants, owners, loss


@helper
def _plan(
    constants: np.ndarray,
    unknowns: Unknowns,
    covariance: np.ndarray,
    rules: np.ndarray,
    menu: Menu,
    loss: float,
    evidence: Evidence,
    limit: int,
) -> tuple[np.ndarray, float]:
    """Snaps in the linearised problem, moving the other constants to make up for each one."""
    size, count, saved = len(unknowns.order), 0, 0.0
    picks, (total, floor, rows) = np.empty(size, np.int64), evidence
    while count < limit:
        noise = max(loss / (rows - size + count), floor * total / rows)
        digits = np.log1p(total / noise) / 2
        best, gain, value, saving = -1, 0.0, 0.0, 0.0
        for slot in range(size):
            k, variance = unknowns.order[slot], covariance[slot, slot]
            if rules[k] == KEEP or not variance > 0:
                continue
            stiffness = 0.5 / (noise * variance)
            for m in range(len(menu.values) if rules[k] == TO_MENU else 1):
                option = (
                    (menu.values[m], menu.savings[m])
                    if rules[k] == TO_MENU
                    else (0.0, _ZERO_SAVING)
                )
                net = digits + option[1] - stiffness * (option[0] - constants[k]) ** 2
                if net > gain:
                    best, gain, (value, saving) = slot, net, option
        if best < 0:
            break
        column, k = covariance[best].copy(), unknowns.order[best]
        shift = (value - constants[k]) / column[best]
        loss += shift * shift * column[best]
        for other in range(len(constants)):
            if unknowns.slots[other] >= 0:
                constants[other] += shift * column[unknowns.slots[other]]
        for slot in range(size):
            for other in range(size):
                covariance[slot, other] -= column[slot] * column[other] / column[best]
        for slot in range(size):
            covariance[slot, best] = covariance[best, slot] = 0.0
        constants[k], picks[count], count, saved = value, k, count + 1, saved + saving
    return picks[:count], saved


@helper
def _unscaled_covariance(work: Workspace, unknowns: Unknowns) -> np.ndarray:
    """The inverse Gram matrix. A slight ridge gives redundant constants a vast variance."""
    size = len(unknowns.order)
    linearise(work, unknowns, size)
    ridge, inverse = np.empty(size), np.zeros((size, size))
    for slot in range(size):
        ridge[slot], inverse[slot, slot] = 1e-12 * work.gram[slot, slot] + 1e-100, 1.0
    factorise(work.gram, size, ridge, work.factor)
    for slot in range(size):
        project(work.factor, size, inverse[slot], inverse[slot])
        back_substitute(work.factor, size, inverse[slot])
    return inverse
