"""A search in fewer variables, which are formulas in the columns."""

import contextlib
from typing import Self

import numpy as np

from symdiff_jax.formulas.canonical import sparsest
from symdiff_jax.formulas.scaling import in_units
from symdiff_jax.formulas.template import Template
from symdiff_jax.formulas.terms import Sum, scale, substitute, values_of
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.loop import search
from symdiff_jax.search.reduction import Reduction
from symdiff_jax.search.scoring import pinned_score
from symdiff_jax.search.seeds import seeds
from symdiff_jax.search.state import State
from symdiff_jax.statistics.noise import Data


class SubSearch:
    def __init__(self, main: State, reduction: Reduction, problem: Problem) -> None:
        self.main, self.state = main, main.spawn(problem)
        self.bases = list(
            map(scale, reduction.variables, (1 / problem.x_sizes).tolist(), strict=True)
        )
        self.reduction = reduction
        self.rounds = search(self.state, seeds(self.state))

    @classmethod
    def of(cls, main: State, reduction: Reduction) -> Self | None:
        with contextlib.suppress(ArithmeticError):
            reduction = _in_users_units(reduction, main.problem)
        problem = _reduced(main.problem, main.leader.likelihood.data, reduction)
        return cls(main, reduction, problem) if problem else None

    def run(self, until: float) -> list[Candidate]:
        """Goes on where it left off. Returns its best formulas, in the main search's variables."""
        budget, state, found = self.main.budget, self.state, []
        state.horizon, state.improved_at = min(until, self.main.horizon), budget.spent
        for _ in self.rounds:
            is_idle = budget.spent - state.improved_at > state.settings.sub_search_patience
            if budget.spent >= state.horizon or is_idle or budget.is_nearly_over:
                break
        state.settle()
        small = (
            e for e in state.archive.front()[::-1] if e.size < 1.3 * state.settings.lawful_size
        )
        for entry in list(small)[: state.settings.handed_back]:
            with contextlib.suppress(ArithmeticError):
                inner = scale(substitute(entry.spelled[0], self.bases), state.problem.y_size)
                formula = self.reduction.whole(inner)
                found.append(self.main.leader.child(0, formula)._replace(parent=entry))
                if entry.is_pinned:
                    self._record_pinned(formula, entry.lineage)
        return found

    def _record_pinned(self, formula: Sum, lineage: tuple[str, ...]) -> None:
        """A fit would move its exact numbers."""
        problem, likelihood = self.main.problem, self.main.leader.likelihood
        entry = pinned_score(problem, sparsest(formula, problem.positive), likelihood, lineage)
        self.main.record([entry] * (entry.is_pinned and problem.limits.allow(entry.spelled[0])))


def _in_users_units(reduction: Reduction, problem: Problem) -> Reduction:
    """With leading coefficients of 1 there, so that angles and plain sums stay as they are."""

    def rescaled(formula: Sum, size: float = 1.0) -> Sum:
        lead = sparsest(in_units(formula, problem.x_sizes), problem.positive)[0].coefficient
        return scale(formula, 1 / abs(float(lead) * size))

    variables = tuple(map(rescaled, reduction.variables))
    multiplier = rescaled(reduction.multiplier, problem.y_size)
    return reduction._replace(variables=variables, multiplier=multiplier)


def _reduced(problem: Problem, data: Data, reduction: Reduction) -> Problem | None:
    """The problem in the new variables, if they are fewer and defined in most rows."""
    if not 0 < len(reduction.variables) < len(data.x):
        return None
    x = np.array([values_of(variable, data.x) for variable in reduction.variables])
    y, weights = reduction.inner(data.x, data.y), data.weights
    if not data.noise.counts:  # Below its knee noise is additive, and is divided like the target.
        sizes = np.abs(values_of(reduction.multiplier, data.x))
        knee = min(data.noise.knee, 1e6 * np.abs(data.y).max())
        weights = weights * sizes * np.hypot(knee / np.nanmedian(sizes), y) / np.hypot(knee, data.y)
    if (rows := np.isfinite(x.sum(axis=0) + y + weights)).mean() <= 0.5:
        return None
    reduced = Data.of(x[:, rows], y[rows], weights[rows])
    return Problem.of(reduced, Template.open(len(x)), problem.limits, problem.settings)
