"""A skeleton with starting constants: what proposals and edits hand to the fitter."""

import math
from typing import NamedTuple

import numpy as np

from symdiff_jax.expressions.postfix import Skeleton
from symdiff_jax.expressions.roles import COEFFICIENT, roles
from symdiff_jax.expressions.terms import Sum, to_postfix

NUM_STARTS = 8
_FIRST_EXPONENTS = np.array([1, 1, 1, 1, 1, -1, -1, -1, 2, 2, -2])


class Piece(NamedTuple):
    skeleton: Skeleton
    starts: np.ndarray

    @classmethod
    def of(cls, formula: Sum) -> "Piece":
        skeleton, constants = to_postfix(formula)
        return cls(skeleton, np.array([constants]))

    def identity(self, num_variables: int) -> tuple[Skeleton, bytes]:
        """The first start's tokens, exponents and signs, which make it a distinct formula."""
        first = self.starts[0]
        coefficients = roles(self.skeleton, num_variables) == COEFFICIENT
        return self.skeleton, np.where(coefficients, first > 0, np.rint(2 * first) + 0.0).tobytes()


class Guesses:
    """Random constants, drawn in bulk because a call to NumPy costs more than the numbers do."""

    def __init__(self, rng: np.random.Generator, num_variables: int) -> None:
        self.rng, self.num_variables, shape = rng, num_variables, (NUM_STARTS, 2048)
        sizes = np.exp(rng.normal(-0.4, 1.4, shape))
        self._coefficients = sizes * rng.choice((1, -1), shape)
        used = rng.random(shape) < 1.7 / (num_variables + 0.9)
        self._exponents = used * rng.choice(_FIRST_EXPONENTS, shape).astype(float)

    def piece(self, formula: Sum) -> Piece:
        """Starts from the formula's numbers, with guesses where it has NaN."""
        skeleton, (values,) = piece = Piece.of(formula)
        return Piece(skeleton, self.fill(skeleton, values)) if math.isnan(values.sum()) else piece

    def fill(self, skeleton: Skeleton, values: np.ndarray) -> np.ndarray:
        role, unknown = roles(skeleton, self.num_variables), np.isnan(values)
        at, more = (int(self.rng.random() * (2048 - len(values))) for _ in range(2))
        coefficients = self._coefficients[:, at : at + len(values)]
        guesses = np.where(role >= 0, self._exponents[:, more : more + len(values)], coefficients)
        return np.where(unknown, guesses, values)
