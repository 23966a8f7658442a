"""A simpler problem inside a harder one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.terms import Sum, add, apply, multiply, raise_to, values_of, walk

_UNDO: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "reciprocal": np.reciprocal,
    "sqrt": np.square,
    "ln": np.exp,
    "exp": lambda values: np.log(np.abs(values)),
}


class Reduction(NamedTuple):
    """The target is `offset + multiplier * outer(f(variables))`, all formulas in the columns.

    `outer` names any number of functions, the outermost first.
    """

    variables: tuple[Sum, ...]
    multiplier: Sum
    outer: str = ""
    offset: Sum = ()

    @property
    def drops_a_column(self) -> bool:
        terms = [*walk(part) for part in (*self.variables, self.multiplier, self.offset)]
        return not np.any([term.exponents for term in terms], axis=0).all()

    def inner(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """What f has to equal."""
        rest = y - values_of(self.offset, x) if self.offset else y
        values = rest / values_of(self.multiplier, x)
        for name in self.outer.split():
            values = _UNDO[name](values)
        return values

    def whole(self, f: Sum) -> Sum:
        """The formula for the target, from f written in the columns."""
        for name in reversed(self.outer.split()):
            f = raise_to(f, -1.0) if name == "reciprocal" else apply(name, f)
        return add(multiply(self.multiplier, f), self.offset)
