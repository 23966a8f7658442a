"""A formula as a function of its parameters: its values and its Jacobian on some rows."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from symdiff_jax.formulas.evaluator import evaluate, evaluate_with_jacobian
from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.postfix import VARIABLES, Skeleton
from symdiff_jax.formulas.roles import roles

FIXED = -1  # The owner of an exact number.
_MANY_CELLS = 20_000  # From here on, it pays to skip the columns that are not used.


def owners_of(numbers: Sequence[float]) -> np.ndarray:
    """For each number, the first place that holds the same parameter, or FIXED."""
    firsts: dict[str | int, int] = {}
    owners = [
        firsts.setdefault(number.name or k, k) if isinstance(number, Parameter) else FIXED
        for k, number in enumerate(numbers)
    ]
    return np.array(owners, np.int64)


def bounds_of(numbers: Sequence[float]) -> np.ndarray:
    """(2, numbers): the least and the greatest value of each."""
    pairs = [getattr(number, "bounds", Parameter.bounds) for number in numbers]
    return np.reshape(pairs, (-1, 2)).T.astype(float, order="C")


@dataclasses.dataclass(frozen=True, eq=False)
class Predictor:
    """A skeleton and its numbers, of which some are parameters. `x` is (variables, rows)."""

    skeleton: Skeleton
    numbers: tuple[float, ...]

    @functools.cached_property
    def owners(self) -> np.ndarray:
        return owners_of(self.numbers)

    @functools.cached_property
    def places(self) -> list[int]:
        """Where each parameter first stands among the numbers."""
        return [k for k, owner in enumerate(self.owners.tolist()) if owner == k]

    @property
    def parameters(self) -> list[Parameter]:
        return [number for k in self.places if isinstance(number := self.numbers[k], Parameter)]

    def at(self, values: Sequence[float] | np.ndarray) -> Self:
        """The same formula with other values of its parameters."""
        moved = (np.asarray(values, float) @ self.uses).tolist()
        numbers = [
            old.at(new) if isinstance(old, Parameter) else old
            for old, new in zip(self.numbers, moved, strict=True)
        ]
        return dataclasses.replace(self, numbers=tuple(numbers))

    def compact(self, num_variables: int) -> tuple[Predictor, list[int], np.ndarray]:
        """The formula in only the variables that it uses, those, and the numbers that are left."""
        sources = roles(self.skeleton, num_variables)
        raised = sources[(np.array(self.numbers) != 0) | (self.owners != FIXED)]
        used = [k for k in range(num_variables) if k in raised or VARIABLES[k] in self.skeleton]
        kept = np.flatnonzero((sources < 0) | np.isin(sources, used))
        renamed = dict(zip((VARIABLES[k] for k in used), VARIABLES, strict=False))
        tokens = tuple(renamed.get(token, token) for token in self.skeleton)
        return Predictor(tokens, tuple(self.numbers[k] for k in kept)), used, kept

    def over(self, own: Sequence[str], columns: Sequence[str]) -> Predictor:
        """This formula in the columns `own`, as one in `columns`, which include those."""
        renamed = {VARIABLES[k]: VARIABLES[columns.index(name)] for k, name in enumerate(own)}
        given, numbers = iter(self.numbers), list[float]()
        for token in self.skeleton:
            numbers += [next(given)] if token in ("C", "M") else []
            if token == "M":
                exponents = {name: next(given) for name in own}
                numbers += [exponents.get(name, 0.0) for name in columns]
        return Predictor(
            tuple(renamed.get(token, token) for token in self.skeleton), tuple(numbers)
        )

    def values(self, x: np.ndarray) -> np.ndarray:
        if x.size > _MANY_CELLS and len((narrow := self.compact(len(x)))[1]) < len(x):
            return narrow[0].values(x[narrow[1]])
        return evaluate(self.skeleton, np.array(self.numbers), x)

    def linearised(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, and their derivatives as (parameters, rows)."""
        values, jacobian = evaluate_with_jacobian(self.skeleton, np.array(self.numbers), x)
        rows = jacobian[free := self.owners != FIXED]
        rows[~np.isfinite(rows)] = 0
        return values, rows if len(rows) == len(self.places) else self.uses[:, free] @ rows

    @functools.cached_property
    def uses(self) -> np.ndarray:
        """(parameters, numbers): 1 or -1 where a number is a parameter or its negative."""
        signs = np.where(np.signbit(self.numbers), -1.0, 1.0)
        return (
            (self.owners == np.array(self.places, int)[:, None]) * signs * signs[self.places, None]
        )
