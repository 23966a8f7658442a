"""Time series as they were measured: one or several runs, each in order of time."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import interpolate

from symdiff_jax.support.errors import InputError

FEWEST_ROWS = 8
MOST_STATES, MOST_RUNS, MOST_ROWS = 8, 500, 1_000_000


@dataclasses.dataclass(frozen=True)
class Run:
    """`states` and `inputs` are (columns, times), with NaN for a missing cell."""

    label: str
    times: np.ndarray
    states: np.ndarray
    inputs: np.ndarray

    @functools.cached_property
    def _curves(self) -> list[Any]:
        known = [(self.times[np.isfinite(row)], row[np.isfinite(row)]) for row in self.inputs]
        return [interpolate.Akima1DInterpolator(*each, method="makima") for each in known]

    def forcing(self, times: np.ndarray) -> np.ndarray:
        """The inputs between their rows, by a cubic that hardly overshoots a jump."""
        values = [curve(times.clip(curve.x[0], curve.x[-1])) for curve in self._curves]
        return np.reshape(values, (len(values), *times.shape))


@dataclasses.dataclass(frozen=True)
class Series:
    """With an `order` of 2, each state has a velocity that was not measured."""

    time: str
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    order: int
    runs: tuple[Run, ...]

    @classmethod
    def of(
        cls,
        columns: Mapping[str, np.ndarray],
        time: str,
        states: Sequence[str],
        inputs: Sequence[str],
        labels: np.ndarray | None,
        order: int,
    ) -> Self:
        """From rows in any order. Those with no time or no label are left out."""
        if order not in (1, 2):
            raise InputError("the order must be 1 or 2")
        if not 0 < len(states) <= MOST_STATES:
            raise InputError(f"a system has from 1 to {MOST_STATES} states, not {len(states)}")
        for name in (name for name in states if name in (time, *inputs)):
            raise InputError(f"{name!r} is a state, so it cannot also be the time or an input")
        table = np.array([columns[name] for name in (time, *states, *inputs)], float)
        table[~np.isfinite(table)] = np.nan
        labels = np.full(table.shape[1], "1") if labels is None else labels
        usable = np.isfinite(table[0]) & (labels != "")
        names = list(dict.fromkeys(labels[usable].tolist())) or [""]
        if len(names) > MOST_RUNS or len(labels) > MOST_ROWS:
            raise InputError(f"there may be at most {MOST_RUNS} runs and {MOST_ROWS:,} rows")
        runs = []
        for label in sorted(names):
            rows = table[:, usable & (labels == label)]
            rows, within = rows[:, np.argsort(rows[0])], f" in run {label}" * (len(names) > 1)
            if len(repeats := rows[0, 1:][np.diff(rows[0]) == 0]):
                raise InputError(
                    f"{time} = {repeats[0]:g} occurs twice{within}: if there are several runs, "
                    "give the column that tells them apart as the group"
                )
            for name, count in zip((*states, *inputs), np.isfinite(rows[1:]).sum(1), strict=True):
                if count < (least := FEWEST_ROWS if name in states else 2):
                    raise InputError(
                        f"{name!r} has {count} rows{within}, too few: it needs {least}"
                    )
            runs.append(Run(label, rows[0], rows[1 : 1 + len(states)], rows[1 + len(states) :]))
        for k, name in enumerate(states):
            if all(np.nanmin(run.states[k]) == np.nanmax(run.states[k]) for run in runs):
                raise InputError(
                    f"the state {name!r} never changes: leave it out, or make it an input"
                )
        return cls(time, tuple(states), tuple(inputs), order, tuple(runs))

    @property
    def columns(self) -> tuple[str, ...]:
        """What the right-hand sides may use: the states, their velocities and the inputs."""
        return (
            *self.states,
            *[f"{name}_dot" for name in self.states] * (self.order - 1),
            *self.inputs,
        )
