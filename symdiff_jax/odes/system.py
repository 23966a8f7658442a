"""A fitted system of differential equations: its text, its simulation and its file."""

import copy
import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import integrate

from symdiff_jax.formulas.infix import to_infix
from symdiff_jax.formulas.postfix import Skeleton, is_valid
from symdiff_jax.odes.equations import Equations
from symdiff_jax.results import reporting
from symdiff_jax.results.exports import exact_writer, with_symbols
from symdiff_jax.results.formula import Formula
from symdiff_jax.results.latex import latex_name
from symdiff_jax.results.result import Rival, strict
from symdiff_jax.results.saving import formula_from, formula_record, read_record, write_record
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike

_MOST_STEPS, _STEPS_A_ROW = 30_000, 20


class Start(NamedTuple):
    """A run's fitted state at its first time."""

    label: str
    time: float
    state: tuple[float, ...]


@dataclasses.dataclass(frozen=True)
class System:
    """Each equation gives a state's derivative of this `order`.

    Attributes:
        whole: The sum of the right-hand sides, which holds their constants and the errors of those.
        rivals: For each equation, given the others.
        noise: For each state, the root mean square of its residuals.
        is_disturbed: Whether the runs stray from any one solution, and were fitted in stretches.
    """

    time: str
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    order: int
    whole: Formula
    skeletons: tuple[Skeleton, ...]
    rivals: tuple[tuple[Rival, ...], ...]
    noise: tuple[float, ...]
    is_disturbed: bool
    starts: tuple[Start, ...]
    candidates: int

    @property
    def sides(self) -> dict[str, Formula]:
        return {name: side_of(self.whole, self.skeletons, k) for k, name in enumerate(self.states)}

    @property
    def remarks(self) -> list[str]:
        remarks = [
            f"the data do not identify {c.name}"
            for c in self.whole.constants
            if c.std_error == np.inf
        ]
        remarks += [f"{name} is held at its bound" for name in self.whole.at_bounds]
        disturbed = (
            "no one solution follows a whole run, so the model is rough or the system disturbed"
        )
        return remarks + [disturbed] * self.is_disturbed

    def left_side(self, state: str) -> str:
        return state + "'" * self.order

    def symbolic(self, k: int) -> str:
        """A right-hand side with the names of its constants."""
        whole, columns = self.whole.predictor, self.whole.columns
        first = Equations(self.skeletons, whole, len(columns)).spans[k].start
        write = with_symbols(whole, {name: name for name in self.whole.names}, exact_writer)
        names = [name if name.isidentifier() else f"`{name}`" for name in columns]
        return to_infix(
            self.skeletons[k], whole.numbers[first:], names, lambda i, v: write(first + i, v)
        )

    def latex(self) -> dict[str, str]:
        power = "^2" * (self.order == 2)
        below = f"d {{{latex_name(self.time)}}}{power}"
        return {
            name: rf"\frac{{d{power} {latex_name(name)}}}{{{below}}} = {side.latex()}"
            for name, side in self.sides.items()
        }

    def describe(self) -> str:
        lines = [f"{self.left_side(name)} = {side}" for name, side in self.sides.items()]
        sizes = ", ".join(
            f"{size:.3g} in {name}" for name, size in zip(self.states, self.noise, strict=True)
        )
        lines.append(f"R2 = {self.whole.r2:.6f} along the trajectories, with residuals of {sizes}")
        if records := self.whole.constant_records():
            lines.append("fitted constants, with standard errors:")
            lines += [
                f"  {self.left_side(name)} = {self.symbolic(k)}"
                for k, name in enumerate(self.states)
            ]
            lines += [f"  {reporting.estimate(record)}" for record in records]
        for name, rivals in zip(self.states, self.rivals, strict=True):
            lines += ["", f"{self.left_side(name)}:", *reporting.rival_lines(rivals, "  ")]
        return "\n".join(lines)

    def summary(self) -> dict[str, Any]:
        """For `dynamics --json`."""
        record = {
            "equations": {name: side.text() for name, side in self.sides.items()},
            "order": self.order,
            "constants": self.whole.constant_records(),
            "rivals": {
                n: [r.summary() for r in each]
                for n, each in zip(self.states, self.rivals, strict=True)
            },
            "noise": dict(zip(self.states, self.noise, strict=True)),
            "r2": self.whole.r2,
            "starts": {start.label: start.state for start in self.starts},
            "candidates": self.candidates,
        }
        return strict(record, None)

    def simulate(
        self, start: np.ndarray, times: np.ndarray, forcing: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """(times, states and any velocities), from `start` at the first time.

        Rows are NaN from where the solution blows up, leaves the domain or takes too many steps.
        """
        sides, count = [side.predictor for side in self.sides.values()], len(self.states)

        def rates(time: float, state: np.ndarray) -> np.ndarray:
            x = np.concatenate([state, forcing(np.array(time))] if self.inputs else [state])[
                :, None
            ]
            return np.concatenate([state[count:], *(side.values(x) for side in sides)])

        path, row = np.full((len(times), len(start)), np.nan), 1
        path[0], sizes = (
            start,
            np.abs([start, *(np.array(s.state) for s in self.starts)]).max(axis=0),
        )
        longest = 2 * np.abs(np.diff(times)).max(initial=0) if self.inputs else 0
        tolerances = {"rtol": 1e-9, "atol": 1e-11 * (sizes + 1e-100), "max_step": longest or np.inf}
        with np.errstate(all="ignore"):
            solver = integrate.LSODA(rates, times[0], start, times[-1], **tolerances)
            for _ in range((_MOST_STEPS + _STEPS_A_ROW * len(times)) * (len(times) > 1)):
                if solver.step() or not np.abs(solver.y).max() < 1e100:
                    break
                end = int(
                    np.searchsorted(solver.direction * times, solver.direction * solver.t, "right")
                )
                if end > row:
                    path[row:end], row = solver.dense_output()(times[row:end]).T, end
                if solver.status != "running":
                    break
        return path

    def save(self, path: PathLike) -> None:
        rivals = [[(formula_record(f), *rest) for f, *rest in each] for each in self.rivals]
        record = vars(self) | {"whole": formula_record(self.whole), "rivals": rivals}
        write_record({"equations": self.summary()["equations"]} | record, path)

    @classmethod
    def load(cls, path: PathLike) -> System:
        with read_record(path) as record:
            if "equations" not in record:
                raise InputError(f"{path} holds a formula, not differential equations")
            states, inputs = (tuple(map(str, record[key])) for key in ("states", "inputs"))
            whole, order = formula_from(record["whole"]), (1, 2)[(1, 2).index(record["order"])]
            skeletons = tuple(tuple(map(str, each)) for each in record["skeletons"])
            count, tokens = len(states) * order + len(inputs), [*each for each in skeletons]
            is_whole = (*tokens, *"+" * (len(states) - 1)) == whole.predictor.skeleton
            if not (
                is_whole
                and count == len(whole.columns)
                and all(is_valid(s, count) for s in skeletons)
            ):
                raise ValueError("invalid equations")
            rivals = tuple(
                tuple(Rival(formula_from(f), float(p), float(nats)) for f, p, nats in each)
                for _, each in zip(states, record["rivals"], strict=True)
            )
            starts = tuple(
                Start(
                    str(label),
                    float(time),
                    tuple(np.reshape(state, len(states) * order).astype(float).tolist()),
                )
                for label, time, state in record["starts"]
            )
            noise = tuple(float(size) for _, size in zip(states, record["noise"], strict=True))
            fit = noise, bool(record["is_disturbed"]), starts, int(record["candidates"])
            return cls(str(record["time"]), states, inputs, order, whole, skeletons, rivals, *fit)


def side_of(whole: Formula, skeletons: Sequence[Skeleton], k: int) -> Formula:
    """One right-hand side, from the sum of them all."""
    equations = Equations(tuple(skeletons), whole.predictor, len(whole.columns))
    side, unknown = (
        equations.sides[k],
        {*itertools.compress(whole.names, whole.uncertainty.undetermined)},
    )
    undetermined = np.array([parameter.name in unknown for parameter in side.parameters], bool)
    spread = whole.uncertainty._replace(
        root=whole.uncertainty.root[equations.spans[k]], undetermined=undetermined
    )
    return copy.replace(whole, predictor=side, uncertainty=spread)
