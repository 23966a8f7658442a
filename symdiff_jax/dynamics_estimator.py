"""Differential equations from time series, in Python."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from symdiff_jax.odes.identifying import find_system
from symdiff_jax.odes.system import System
from symdiff_jax.problems.options import Options
from symdiff_jax.problems.series import Run
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.files import PathLike
from symdiff_jax.tables import frames
from symdiff_jax.tables.columns import Column
from symdiff_jax.tables.options import split_names
from symdiff_jax.tables.series import series_in
from symdiff_jax.tables.table import Table
lazy from symdiff_jax.plotting.dynamics import plot_system


class SymbolicDynamics(BaseEstimator):
    """Finds a differential equation for each state. An array's columns are x0, x1 and so on.

    Args:
        time: The column of times.
        states: The columns that evolve. By default, all the other numeric ones.
        inputs: Columns that force the system, which may include the time.
        group: A column that tells several runs apart. They share every constant.
        order: 2 finds accelerations from positions alone. The velocity of x is then `x_dot`.
        template: Such as `"x' = a*x - b*x*y; y' = ?"`. A state that it leaves out is searched.
        start: This and the rest are as for `SymbolicDiffusionRegressor`.

    Attributes:
        constants_: The constants and their standard errors, as a DataFrame.
        rivals_: For each state, a DataFrame of the right-hand sides that the data cannot rule out.
        system_: The `System` behind them.
    """

    system_: System

    def __init__(
        self,
        time: str = "t",
        states: Sequence[str] | str | None = None,
        inputs: Sequence[str] | str | None = None,
        group: str | None = None,
        order: int = 1,
        template: str | Mapping[str, str] | None = None,
        start: Mapping[str, float] | str | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | str | None = None,
        operators: Sequence[str] | str | None = None,
        max_size: int | None = None,
        max_candidates: int | None = None,
        time_limit: float | None = None,
        checkpoint: str = "prior",
        random_state: int = 0,
    ) -> None:
        self.time = time
        self.states = states
        self.inputs = inputs
        self.group = group
        self.order = order
        self.template = template
        self.start = start
        self.bounds = bounds
        self.operators = operators
        self.max_size = max_size
        self.max_candidates = max_candidates
        self.time_limit = time_limit
        self.checkpoint = checkpoint
        self.random_state = random_state

    def fit(self, X: Any, t: Any = None) -> Self:
        """X is a DataFrame or an array, with rows in any order. `t` gives times that it lacks."""
        frame = pd.DataFrame(X).reset_index(drop=True)
        frame.columns = [c if isinstance(c, str) else f"x{k}" for k, c in enumerate(frame.columns)]
        if t is not None:
            if np.shape(t) != (len(frame),):
                raise InputError(f"t has shape {np.shape(t)}, not ({len(frame)},)")
            frame[self.time] = np.asarray(t)
        columns = {name: Column.of(name, cells) for name, cells in frame.items()}
        table = Table(columns, list(columns), True, np.arange(len(frame)), [])
        states, inputs = (
            split_names(names, columns) if isinstance(names, str) else list(names or ())
            for names in (self.states, self.inputs)
        )
        series, remarks = series_in(table, self.time, states, inputs, self.group or "", self.order)
        given = self.get_params() | {"seed": self.random_state}
        if isinstance(self.template, Mapping):
            given["template"] = ";".join(
                f"{state} = {text}" for state, text in self.template.items()
            )
        options = Options(
            **{f.name: given[f.name] for f in dataclasses.fields(Options) if f.name in given}
        )
        self.system_, self._runs = find_system(series, options), series.runs
        for remark in (*remarks[:-1], *self.system_.remarks):
            warnings.warn(remark, stacklevel=2)
        return self

    def simulate(self, start: Any, t: Any, inputs: Any = None) -> np.ndarray:
        """(times, states), from `start` at the first time. Rows after a blow-up are NaN.

        Args:
            start: The states, and with an order of 2 then their velocities. A mapping names them.
            t: Times, in order.
            inputs: The forcing at those times, as a mapping from names or as (times, inputs).
        """
        system, times = self._system, np.asarray(t, float)
        names = system.whole.columns[: len(system.states) * system.order]
        if hasattr(start, "keys") and set(names) <= set(start.keys()):
            start = [start[name] for name in names]
        if hasattr(start, "keys") or np.size(start) != len(names) or not np.isfinite(start).all():
            raise InputError(f"the start must give a number for each of {listed(names)}")
        if (
            times.ndim != 1
            or not len(times)
            or abs(np.sign(np.diff(times)).sum()) != len(times) - 1
        ):
            raise InputError("the times must be distinct, and in order")
        wanted = [name for name in system.inputs if name != system.time]
        if not hasattr(inputs, "keys"):
            columns = () if inputs is None else np.reshape(inputs, (len(times), -1)).T
            inputs = dict(zip(wanted, columns, strict=False))
        if missing := [name for name in wanted if name not in inputs]:
            raise InputError(f"the system is forced, so it needs the inputs {listed(missing)}")
        values = [
            np.broadcast_to(inputs[n] if n in wanted else times, len(times)) for n in system.inputs
        ]
        order = np.argsort(times)
        run = Run(
            "",
            times[order],
            np.empty(0),
            np.reshape(values, (-1, len(times)))[:, order].astype(float),
        )
        path = system.simulate(np.ravel(start).astype(float), times, run.forcing)[
            :, : len(system.states)
        ]
        if np.isnan(path).any():
            warnings.warn(
                "the solution could not be continued, and is NaN from there", RuntimeWarning, 2
            )
        return path

    @property
    def constants_(self) -> pd.DataFrame:
        return frames.constants_frame(self._system.whole.constant_records())

    @property
    def rivals_(self) -> dict[str, pd.DataFrame]:
        return dict(
            zip(self._system.states, map(frames.rivals_frame, self._system.rivals), strict=True)
        )

    def sympy(self) -> dict[str, Any]:
        """Each state's right-hand side."""
        return {name: side.sympy() for name, side in self._system.sides.items()}

    def latex(self) -> dict[str, str]:
        """Each state's equation."""
        return self._system.latex()

    def plot(self) -> Any:
        """The fitted runs and the phase plane."""
        if not (self._system and self._runs):
            raise InputError("a saved model holds no data to plot: use simulate")
        return plot_system(self._system, self._runs)

    def save(self, path: PathLike) -> None:
        self._system.save(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Opens what `save` or `dynamics --save` wrote."""
        system = System.load(path)
        self = cls(system.time, system.states, system.inputs, order=system.order)
        self.system_, self._runs = system, ()
        return self

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "system_"):
            return super()._repr_mimebundle_(**options)
        maths = (f"$\\displaystyle {equation}$" for equation in self.latex().values())
        return {"text/plain": self.system_.describe(), "text/latex": "\n\n".join(maths)}

    @property
    def _system(self) -> System:
        check_is_fitted(self, "system_")
        return self.system_
