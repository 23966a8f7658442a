"""The search's variables, and the way back from them to the user's columns and units."""

import dataclasses
import math

import numpy as np

from symdiff_jax.data.units import in_units
from symdiff_jax.expressions.canonical import sparsest
from symdiff_jax.expressions.postfix import MAX_VARIABLES
from symdiff_jax.expressions.terms import Factor, Sum, Term, constant, scale

_NARROW = 0.08  # A column whose range is below this share of its size may be a date or a clock.
_EXTREME = 1e40  # A power of a column this large or small might overflow by itself.


@dataclasses.dataclass(frozen=True)
class Variables:
    """The columns, then copies of the narrow ones less an offset.

    Attributes:
        num_columns: How many of the variables are plain columns.
        shifts: For each further variable, its column and its offset.
    """

    num_columns: int
    shifts: tuple[tuple[int, float], ...] = ()

    @classmethod
    def with_shifts(cls, x: np.ndarray) -> "Variables":
        shifts = []
        for k, (low, high) in enumerate(zip(x.min(axis=1).tolist(), x.max(axis=1).tolist(), strict=True)):
            if 0 < high - low < _NARROW * abs(low):
                unit = 10.0 ** math.floor(math.log10((high - low) / 2))
                shifts.append((k, math.floor(low / unit) * unit))
        return cls(len(x), tuple(shifts[: MAX_VARIABLES - len(x)]))

    def values(self, x: np.ndarray) -> np.ndarray:
        return np.vstack([x, *(x[k] - offset for k, offset in self.shifts)]) if self.shifts else x

    def restore(
        self, formula: Sum, x_sizes: np.ndarray, y_size: float, positive: list[bool]
    ) -> tuple[Sum, set[float]]:
        """A formula in natural units as one over the columns, and the numbers in it that are no fit."""
        tame = (np.abs(x_sizes) < _EXTREME) & (np.abs(x_sizes) > 1 / _EXTREME)
        units = np.where(tame, np.abs(x_sizes), 10.0 ** np.rint(np.log10(np.abs(x_sizes))))
        factors = np.sign(x_sizes) / np.where(tame, 1.0, units)
        sizes = np.where(tame, units, np.abs(x_sizes) / units)
        formula = sparsest(scale(in_units(formula, sizes), y_size), positive)
        bases: list[Sum] = []
        for factor, (k, offset) in zip(factors.tolist(), [*enumerate([0.0] * self.num_columns), *self.shifts], strict=True):
            column = Term(factor, tuple(float(k == j) for j in range(self.num_columns)))
            bases.append((column, constant(-offset * factor, self.num_columns)) if offset else (column,))
        return _substitute(formula, bases), {term.coefficient for base in bases for term in base}


def _substitute(formula: Sum, bases: list[Sum]) -> Sum:
    terms = []
    for coefficient, exponents, factors in formula:
        direct, brackets = [0.0] * len(bases[0][0].exponents), []
        for k, (base, exponent) in enumerate(zip(bases, exponents, strict=True)):
            sign = base[0].coefficient
            if len(base) == 1 and (sign == 1 or (sign == -1 and exponent % 1 == 0)):
                direct[k], coefficient = exponent, coefficient * sign**exponent
            elif exponent:
                brackets.append(Factor("", base, exponent))
        inner = (factor._replace(argument=_substitute(factor.argument, bases)) for factor in factors)
        terms.append(Term(coefficient, tuple(direct), (*brackets, *inner)))
    return tuple(terms)
