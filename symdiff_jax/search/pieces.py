"""A skeleton with starting constants: what fills one hole of a candidate."""

import functools
import math
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.postfix import Skeleton
from symdiff_jax.formulas.roles import COEFFICIENT, LANDMARKED, arguments_of, roles
from symdiff_jax.formulas.terms import Sum, to_postfix
from symdiff_jax.statistics.prior import EXPONENTS, Prior
from symdiff_jax.synthetic.constant_classes import NUM_STARTS

_STOCK = 2048
_RESOLUTION = 20  # Frequencies and centres differ if their logarithms do by 1 in so many.


class Piece(NamedTuple):
    """`starts` is (starts, numbers). `free` marks the parameters, where they are known."""

    skeleton: Skeleton
    starts: np.ndarray
    free: np.ndarray | None = None

    @classmethod
    def of(cls, formula: Sum) -> Piece:
        skeleton, numbers = to_postfix(formula)
        free = np.array([type(number) is Parameter for number in numbers], bool)
        return cls(skeleton, np.array([numbers]), free)

    @property
    def exact(self) -> np.ndarray:
        """The numbers that it states exactly. A network's are those on which all starts agree."""
        if self.free is not None:
            return ~self.free
        return (self.starts == np.rint(2 * self.starts[0]) / 2).all(axis=0)

    def identity(self, num_variables: int) -> tuple[Skeleton, bytes]:
        """The first start's tokens, exponents, signs, and known frequencies and centres."""
        first = self.starts[0]
        coefficients, landmarks = _kinds(self.skeleton, num_variables)
        marks = np.where(coefficients, first > 0, np.rint(2 * first) + 0.0)
        for k in landmarks:
            if first[k] == self.starts[-1, k] and 0 < abs(first[k]) < math.inf:
                marks[k] += 2 * round(_RESOLUTION * math.log(abs(first[k])))
        return self.skeleton, marks.tobytes()


class Guesses:
    """Random numbers, drawn in bulk because a call to NumPy costs more than the numbers do."""

    def __init__(self, rng: np.random.Generator, num_variables: int, prior: Prior) -> None:
        self.rng, self.num_variables, shape = rng, num_variables, (NUM_STARTS, _STOCK)
        self._coefficients = np.exp(rng.normal(-0.4, 1.4, shape)) * rng.choice((1, -1), shape)
        whole = [-2.0, -1.0, 1.0, 2.0]
        odds = np.array([prior.probabilities(EXPONENTS)[exponent] for exponent in whole])
        used = rng.random(shape) < 1.7 / (num_variables + 0.9)
        self._exponents = used * rng.choice(whole, shape, p=odds / odds.sum())

    def piece(self, formula: Sum) -> Piece:
        """Starts from the formula's numbers, with guesses for the unknown ones."""
        skeleton, (values,), _ = piece = Piece.of(formula)
        return (
            piece._replace(starts=self.fill(skeleton, values))
            if math.isnan(values.sum())
            else piece
        )

    def fill(self, skeleton: Skeleton, values: np.ndarray) -> np.ndarray:
        role, unknown = roles(skeleton, self.num_variables), np.isnan(values)
        at, more = (int(self.rng.random() * (_STOCK - len(values))) for _ in range(2))
        coefficients = self._coefficients[:, at : at + len(values)]
        guesses = np.where(role >= 0, self._exponents[:, more : more + len(values)], coefficients)
        return np.where(unknown, guesses, values)


@functools.lru_cache(maxsize=8192)
def _kinds(skeleton: Skeleton, num_variables: int) -> tuple[np.ndarray, list[int]]:
    """Which numbers are coefficients, and the last in each wave, square or break."""
    coefficients = roles(skeleton, num_variables) == COEFFICIENT
    spans = arguments_of(skeleton, LANDMARKED, num_variables)
    inside = (np.flatnonzero(coefficients[numbers]) + numbers.start for _, numbers in spans)
    return coefficients, sorted({int(places[-1]) for places in inside if len(places)})
