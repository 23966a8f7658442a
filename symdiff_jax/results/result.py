"""What a search returns."""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from symdiff_jax.problems.time_axis import TimeAxis
from symdiff_jax.results.formula import Formula
from symdiff_jax.results.intervals import averaged, bounds
from symdiff_jax.results.snapshots import Snapshot
from symdiff_jax.support.compiled import NUM_CORES, thread_map
from symdiff_jax.support.errors import InputError, listed

_BLOCK_ROWS = 16_384


class Rival(NamedTuple):
    """A form that competed. `nats` is how far its score lies above the best."""

    formula: Formula
    probability: float
    nats: float

    def summary(self) -> dict[str, Any]:
        formula = self.formula
        return {
            "formula": formula.text(),
            "law": formula.law or None,
            "probability": self.probability,
        }


class Points(NamedTuple):
    """Rows to predict.

    Attributes:
        table: (rows, features), with NaN for what is missing.
        labels: Each row's group as text, or empty text where that is missing.
        sigma: The errors that its measurement will have.
    """

    table: np.ndarray
    labels: np.ndarray | None = None
    trials: np.ndarray | None = None
    sigma: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> Points:
        return Points(self.table[rows], *(None if a is None else a[rows] for a in self[1:]))


@dataclasses.dataclass(frozen=True)
class Result:
    """The formulas that no smaller one beats, and the forms that the data cannot rule out.

    Attributes:
        front: From the smallest to the most accurate.
        choice: The index of the one with the most posterior probability.
        features: The names of the input columns, in order.
        target: The name of the target.
        outliers: The rows, counted from 0, that were left out as gross errors.
        candidates: How many formulas were fitted.
        rows: How many rows were given.
        remarks: What the user should know about how the table was used, and about the fit.
        file_columns: All the columns of the file or the frame that was fitted.
        time_axes: For each feature that was a date or a clock time, how it is counted.
        rivals: The likeliest first. A curve fit has only itself.
        compared: The user's own candidates, likewise.
        group: The name of the column of groups, if there was one.
        trials: Likewise for the numbers of trials.
        snapshots: The search's best formulas, from which it can be continued.
    """

    front: tuple[Formula, ...]
    choice: int
    features: tuple[str, ...]
    target: str
    outliers: tuple[int, ...] = ()
    candidates: int = 0
    rows: int = 0
    remarks: tuple[str, ...] = ()
    file_columns: tuple[str, ...] = ()
    time_axes: dict[str, TimeAxis] = dataclasses.field(default_factory=dict)
    rivals: tuple[Rival, ...] = ()
    compared: tuple[Rival, ...] = ()
    group: str = ""
    trials: str = ""
    snapshots: tuple[Snapshot, ...] = ()

    def formula(self, index: int | None = None) -> Formula:
        return self.front[self.choice if index is None else index]

    def choosing(self, rival: int | str) -> Result:
        """With another choice: a rival, by its rank from 1 or by the name of its law."""
        options = {r.formula.law.lower(): r for r in (*self.compared, *self.rivals)[::-1]}
        options |= {str(rank): r for rank, r in enumerate(self.rivals, 1)}
        if not (found := str(rival).strip() and options.get(str(rival).strip().lower())):
            names = listed([r.formula.law for r in (*self.rivals, *self.compared) if r.formula.law])
            raise InputError(
                f"choose a rival by its rank, from 1 to {len(self.rivals)}"
                + f", or by its name: {names}" * bool(names)
            )
        others = (f for f in self.front if f.text() != found.formula.text())
        front = sorted([found.formula, *others], key=lambda formula: formula.size)
        return copy.replace(self, front=tuple(front), choice=front.index(found.formula))

    def inputs(self, formula: Formula, table: np.ndarray) -> np.ndarray:
        """A formula's `x`, from a table as (rows, features)."""
        return table.T[[self.features.index(name) for name in formula.columns]]

    def predict(self, points: Points, index: int | None = None) -> np.ndarray:
        formula = self.formula(index)
        return self._in_blocks(points, 1, lambda block: self._values(formula, block))[0]

    def interval(self, points: Points, level: float = 0.95, index: int | None = None) -> np.ndarray:
        """(2, rows): bounds that hold a new measurement with this probability.

        For the likeliest form they average over its rivals. For another, they take it as right.
        """
        if not 0 < level < 1:
            raise InputError("the level of an interval must lie between 0 and 1, as 0.95 does")
        if points.sigma is not None and (points.sigma < 0).any():
            raise InputError("the errors of new rows cannot be negative")
        formula, rivals = self.formula(index), self.rivals
        if not (rivals and rivals[0].formula.predictor.numbers == formula.predictor.numbers):
            rivals = (Rival(formula, 1.0, 0.0),)

        def mixed(block: Points) -> np.ndarray:
            each = [self.bounds(rival.formula, block, level) for rival in rivals]
            ends = averaged(each, [rival.probability for rival in rivals], level)
            noise = formula.uncertainty.noise
            if noise.counts and (sizes := block.trials if self.trials else 1.0) is not None:
                whole = np.array([np.floor(ends[0] * sizes + 0.5), np.ceil(ends[1] * sizes - 0.5)])
                ends = np.where(np.isnan(whole), ends, whole / sizes)
            return ends.clip(*noise.range)

        return self._in_blocks(points, 2, mixed)

    def bounds(self, formula: Formula, points: Points, level: float) -> np.ndarray:
        """See `intervals.bounds`."""
        found = np.full((3, len(points.table)), np.nan)
        for member, rows in self._members(formula, points):
            table, _, trials, sigma = points.take(rows)
            with np.errstate(all="ignore"):
                found[:, rows] = bounds(member, self.inputs(member, table), level, sigma, trials)
        return found

    def summary(self) -> dict[str, Any]:
        """For `fit --json`."""
        front = [
            {
                "formula": formula.text(),
                "size": formula.size,
                "r2": formula.r2,
                "rss": formula.rss,
                "constants": formula.constant_records(),
                "law": formula.law or None,
            }
            for formula in self.front
        ]
        chosen = self.formula()
        rest = {
            "target": self.target,
            "noise": chosen.uncertainty.summary(),
            "rivals": [rival.summary() for rival in self.rivals],
            "time_axes": {name: str(axis) for name, axis in self.time_axes.items()},
            "front": [row | {"chosen": k == self.choice} for k, row in enumerate(front)],
            "outliers": self.outliers,
            "candidates": self.candidates,
        }
        if self.group:
            rest["groups"] = {label: member.text() for label, member in chosen.groups.items()}
        if self.compared:
            rest["compared"] = [rival.summary() | {"nats": rival.nats} for rival in self.compared]
        return strict(front[self.choice] | rest, None)

    def _values(self, formula: Formula, points: Points) -> np.ndarray:
        values = np.full(len(points.table), np.nan)
        for member, rows in self._members(formula, points):
            values[rows] = member.predict(self.inputs(member, points.table[rows]))
        return values

    def _members(self, formula: Formula, points: Points) -> Iterator[tuple[Formula, Any]]:
        if not formula.groups:
            yield formula, slice(None)
        elif points.labels is None:
            raise InputError(f"the model has groups, so it needs the column {self.group!r}")
        else:
            labels, codes, counts = np.unique(
                points.labels, return_inverse=True, return_counts=True
            )
            rows = np.split(np.argsort(codes, kind="stable"), counts.cumsum()[:-1])
            yield from ((formula.member(g), k) for g, k in zip(labels, rows, strict=False) if g)

    def _in_blocks(
        self, points: Points, height: int, work: Callable[[Points], np.ndarray]
    ) -> np.ndarray:
        """A long table goes in blocks that fit the cache, on all cores."""
        found, starts = (
            np.empty((height, len(points.table))),
            range(0, len(points.table), _BLOCK_ROWS),
        )

        def fill(start: int) -> None:
            with np.errstate(all="ignore"):
                found[:, start : start + _BLOCK_ROWS] = work(
                    points.take(slice(start, start + _BLOCK_ROWS))
                )

        thread_map(fill, starts, min(len(starts), NUM_CORES) or 1)
        return found


def strict(value: Any, unbounded: Any) -> Any:
    """Strict JSON has no infinity or NaN. They become null or, if `unbounded` is `str`, strings."""
    if isinstance(value, dict | frozendict):
        return {key: strict(item, unbounded) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return strict(value.tolist(), unbounded)
    if isinstance(value, list | tuple):
        return [strict(item, unbounded) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return unbounded and unbounded(value)
    return value
