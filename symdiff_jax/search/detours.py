"""Searches in fewer variables too, whenever the best formula so far shows a symmetry.

A law is far easier to guess in the few groups that it depends on.
"""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from symdiff_jax.expressions.template import Template
from symdiff_jax.expressions.terms import multiply, scale, substitute, values_of
from symdiff_jax.fitting.likelihood import Data
from symdiff_jax.search.engine import Engine
from symdiff_jax.search.frame import Frame
from symdiff_jax.search.scoring import Candidate, Entry, Scorer
from symdiff_jax.search.seeds import open_seeds
from symdiff_jax.search.symmetries import Reduction, reduce_variables
from symdiff_jax.search.task import Task

_FIRST = 90  # Candidates before the first detour.
# A detour multiplies the count of candidates by the first, and the main search then by the second.
_AWAY, _BACK = 2.5, 1.4
_CLOSE = 1e-2  # The most that a formula may leave unexplained, for its slopes to be trusted.
_LARGEST = 90  # Nats. A larger formula is not worth bringing back.


def search_with_detours(main: Engine, seeds: Sequence[Candidate]) -> Iterator[None]:
    """`Engine.run`, with detours between its rounds. They share its budget."""
    due = float(_FIRST)
    budget = main.budget
    detours = dict[Reduction, _Detour]()
    for _ in main.run(seeds):
        yield
        best = main.archive.best
        if not best or budget.spent < due or main.is_solved or best.unexplained > _CLOSE:
            continue
        predict = functools.partial(main.scorer.predict, best)
        data = best.noise.data
        reduction = reduce_variables(
            predict, data, best.loss**0.5, main.task.x_sizes, main.breeder.rng
        )
        if reduction not in detours and (task := _reduced(data, reduction)):
            detours[reduction] = _Detour(main, reduction, task)
        if reduction in detours:
            yield from detours[reduction].run(until=_AWAY * budget.spent)
        due = _BACK * budget.spent


class _Detour:
    """A search in one reduction's variables, which hands its best formulas to the main one."""

    def __init__(self, main: Engine, reduction: Reduction, task: Task) -> None:
        self.main, self.least_nats = main, math.inf
        self.bases = list(map(scale, reduction.variables, (1 / task.x_sizes).tolist()))
        self.multiplier = scale(reduction.multiplier, task.y_size)
        frame = Frame(Template.open(task.num_variables), task.x_sizes, task.y_size, task.signed)
        self.engine = main.spawn(Scorer.of(task, frame, main.scorer.limits))
        self.rounds = self.engine.run(open_seeds(task, self.engine.breeder.noises, None))

    def run(self, until: float) -> Iterator[None]:
        """Goes on where it left off, until this many candidates have been spent in all."""
        for _ in self.rounds:
            if self.engine.archive.best:
                self._hand_over(self.engine.archive.best)
            yield
            if self.main.is_solved or self.main.budget.spent >= until:
                return

    def _hand_over(self, best: Entry) -> None:
        if best.nats < self.least_nats and best.complexity.total < _LARGEST:
            self.least_nats = best.nats
            with contextlib.suppress(ArithmeticError):
                self.main.adopt(multiply(self.multiplier, substitute(best.parts[0], self.bases)))


def _reduced(data: Data, reduction: Reduction) -> Task | None:
    """The task in the new variables, if they are fewer and defined in most rows."""
    if not 0 < len(reduction.variables) < len(data.x):
        return None
    x = np.array([values_of(variable, data.x) for variable in reduction.variables])
    multiplier = values_of(reduction.multiplier, data.x)
    y, weights = data.y / multiplier, data.weights
    if data.knee == np.inf:  # Additive noise is divided along with the target.
        weights = weights * np.abs(multiplier)
    rows = np.isfinite(x.sum(axis=0) + y + weights)
    return Task.of(Data.of(x[:, rows], y[rows], weights[rows])) if rows.mean() > 0.5 else None
