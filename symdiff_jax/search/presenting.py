"""Turns a finalist into a `Formula` in the user's units, with simple coefficients made exact."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from symdiff_jax.expressions.evaluator import evaluate
from symdiff_jax.expressions.exact import SIMPLE_NUMBERS
from symdiff_jax.expressions.template import Template
from symdiff_jax.fitting.formula import Formula, estimate_uncertainty, fitted_indices
from symdiff_jax.fitting.levenberg import FIXED
from symdiff_jax.fitting.likelihood import Data
from symdiff_jax.fitting.multistart import fit_from
from symdiff_jax.fitting.quality import r_squared
from symdiff_jax.fitting.snapping import KEEP, TO_MENU, TO_ZERO, Menu, Snapped, snap
from symdiff_jax.search.columns import Variables
from symdiff_jax.search.frame import Frame, Layout
from symdiff_jax.search.scoring import Entry
from symdiff_jax.search.task import FINISHING_ROWS, Noise, Task
from symdiff_jax.search.tight import Tight

_MENU = Menu(
    np.array(list(SIMPLE_NUMBERS)), np.array([-cost for _, cost in SIMPLE_NUMBERS.values()])
)
# A coefficient snaps only if it is known so well that a simple number nearby is no accident.
# This is the largest relative error at which one may become 1. Costlier numbers need less.
_SURE_OF_ONE, _AGREEMENT = 0.06, 3.0


@dataclasses.dataclass(frozen=True)
class Presenter:
    """Knows the table as the user gave it, in the task's order of rows.

    Attributes:
        absolute: Whether the weights are reciprocals of known errors.
        counts: How many of the user's rows each row stands for, if any were merged.
    """

    data: Data
    columns: Sequence[str]
    template: Template
    variables: Variables
    task: Task
    absolute: bool
    counts: np.ndarray | None

    def formula(self, entry: Entry, on_all_rows: bool) -> Formula | None:
        """None if a number overflows in the user's units, or it is not finite on every row."""
        task, count = self.task, len(self.columns)
        sizes = task.x_sizes, task.y_size if self.template.is_open else 1.0
        try:
            restored = [self.variables.restore(part, *sizes, task.positive) for part in entry.parts]
        except ArithmeticError:
            return None
        signed = self.data.x[:, :FINISHING_ROWS].min(axis=1) < 0
        frame = Frame(self.template, np.ones(count), 1.0, signed)
        tight = Tight.of(frame, [part for part, _ in restored], entry.own)
        given = np.isin(tight.constants, [value for _, values in restored for value in values])
        tight.owners[given & (tight.layout.rules == TO_ZERO)] = FIXED

        knee = entry.noise.data.knee * abs(task.y_size)
        data = self.data.without(entry.noise.outliers)._replace(knee=knee)
        # Scaled weights keep the sums of squares within a float's range.
        typical_weight = data.weights[:FINISHING_ROWS].mean()
        scale = (abs(task.y_size) if knee == np.inf else 1.0) * typical_weight
        scaled = data._replace(weights=data.weights / scale)
        state = self._snapped(tight, Noise.of(scaled.head(FINISHING_ROWS)))
        skeleton, numbers, owners = tight.layout.skeleton, state.constants, state.owners
        if on_all_rows:
            numbers = fit_from(
                skeleton, numbers[None], scaled, owners, tight.layout.bounds, tolerance=1e-13
            ).constants
        else:
            data = data.head(FINISHING_ROWS)
        predicted = evaluate(skeleton, numbers, self.data.x)
        if not (
            np.isfinite(np.delete(predicted, entry.noise.outliers)).all()
            and np.isfinite(numbers).all()
        ):
            return None

        names, columns = self._names(tight.layout, owners), tuple(self.columns)
        uncertainty = estimate_uncertainty(skeleton, numbers, owners, data, self.absolute)
        r2, rss = self._quality(predicted)
        formula = Formula(skeleton, numbers, owners, names, columns, uncertainty, r2, rss)
        return formula.without_unused_columns()

    def _names(self, layout: Layout, owners: np.ndarray) -> tuple[str, ...]:
        """For each fitted constant, its name in the template, or else an unused one."""
        given = dict(zip(layout.places[0].tolist(), self.template.names, strict=True))
        taken = *self.columns, *self.template.names
        spare = (name for k in itertools.count(1) if (name := f"c{k}") not in taken)
        return tuple(given.get(index) or next(spare) for index in fitted_indices(owners).tolist())

    def _quality(self, predicted: np.ndarray) -> tuple[float, float]:
        """R2 and RSS over all the user's rows, copies included."""
        y = self.data.y
        if self.counts is not None:
            y, predicted = np.repeat([y, predicted], self.counts, axis=1)
        with np.errstate(all="ignore"):
            return r_squared(y, predicted), float(np.sum((y - predicted) ** 2))

    def _snapped(self, tight: Tight, noise: Noise) -> Snapped:
        layout, state = tight.layout, tight.fit(noise)
        if not np.isfinite(state.loss):
            return state
        for first in (
            places[0] for places in layout.places[1:] if len(places) and self.template.names
        ):
            # In `a*?` the hole's own coefficient only repeats `a`.
            trial = tight._replace(constants=state.constants.copy(), owners=state.owners.copy())
            trial.constants[first], trial.owners[first] = 1.0, FIXED
            if (refit := trial.fit(noise)).loss <= state.loss * (1 + 1e-6) + 1e-24 * noise.total:
                state = refit

        fitted = fitted_indices(state.owners)
        rules = np.full(len(state.owners), KEEP)
        root = estimate_uncertainty(
            layout.skeleton, state.constants, state.owners, noise.data, False
        ).root
        values = state.constants[fitted]
        errors = np.maximum(np.hypot.reduce(root, axis=1, initial=0.0), 1e-11 * np.abs(values))
        gaps = np.abs(values[:, None] - _MENU.values) / errors[:, None]
        merits = np.where(gaps < _AGREEMENT, _MENU.savings - gaps**2 / 4, -np.inf).max(axis=1)
        sure = errors < np.abs(values) * _SURE_OF_ONE * np.exp(merits)
        rules[fitted[sure & (layout.rules[fitted] == TO_ZERO)]] = TO_MENU
        choices = rules, layout.bounds, _MENU
        return snap(layout.skeleton, state, *choices, noise.data, noise.total, len(noise.data.y))
