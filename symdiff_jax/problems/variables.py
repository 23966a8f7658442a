"""The search's variables, and the way back from them to the user's columns and units."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from symdiff_jax.formulas.canonical import LARGEST_EXACT_EXPONENT, sparsest
from symdiff_jax.formulas.postfix import MAX_VARIABLES, MODEL_VARIABLES, VARIABLES
from symdiff_jax.formulas.scaling import in_units
from symdiff_jax.formulas.template import Template
from symdiff_jax.formulas.terms import Factor, Sum, Term, add, constant, walk

_NARROW = 0.08  # A column whose range is below this share of its size may be a date or a clock.
# The decades that a float holds, with room to spare. The fitter also squares each coefficient.
_DECADES = 280


@dataclasses.dataclass(frozen=True)
class Variables:
    """For each variable, the column that it is and the offset that is taken from it."""

    num_columns: int
    sources: tuple[tuple[int, float], ...]

    @classmethod
    def plain(cls, num_columns: int) -> Variables:
        return cls(num_columns, tuple(enumerate([0.0] * num_columns)))

    @classmethod
    def with_shifts(cls, x: np.ndarray, order: Sequence[int]) -> Variables:
        """The columns in this order and, where there is room, shifted copies of narrow ones."""
        sources = [(k, 0.0) for k in order]
        room = MODEL_VARIABLES if len(order) <= MODEL_VARIABLES else MAX_VARIABLES
        for k in order:
            low, high = float(x[k].min()), float(x[k].max())
            if 0 < high - low < _NARROW * abs(low) and len(sources) < room:
                unit = 10.0 ** math.floor(math.log10((high - low) / 2))
                sources.append((k, math.floor(low / unit) * unit))
        return cls(len(x), tuple(sources))

    def values(self, x: np.ndarray) -> np.ndarray:
        return np.array([x[k] - offset for k, offset in self.sources])

    def in_columns(self, template: Template) -> Template:
        """A template over the variables, as one over the columns."""
        tokens, numbers, given = list[str](), list[float](), iter(template.numbers)
        for token in template.skeleton:
            column, offset = self.sources[VARIABLES.index(token)] if token in VARIABLES else (-1, 0)
            tokens += [token if column < 0 else VARIABLES[column], *("C", "-") * bool(offset)]
            numbers += [next(given)] if token == "C" else [offset] * bool(offset)
        return dataclasses.replace(template, skeleton=tuple(tokens), numbers=tuple(numbers))

    def restore(
        self, formula: Sum, x_sizes: np.ndarray, y_size: float, positive: list[bool]
    ) -> Sum:
        """A formula in natural units as one over the columns.

        Where a float could not hold the result, each column is written with a power of ten.
        """
        decades = np.log10(np.abs(x_sizes))
        shifts = np.rint(decades) * _overflows(formula, decades, math.log10(abs(y_size)))
        factors = np.sign(x_sizes) * [float(f"1e{-shift:.0f}") for shift in shifts.clip(-308)]
        formula = sparsest(in_units(formula, x_sizes * factors, y_size), positive)
        bases: list[Sum] = []
        for factor, (k, offset) in zip(factors.tolist(), self.sources, strict=True):
            column = Term(factor, tuple(float(k == j) for j in range(self.num_columns)))
            bases.append(
                (column, constant(-offset * factor, self.num_columns)) if offset else (column,)
            )
        return _in_columns(formula, bases)


def is_too_steep(formula: Sum, x_sizes: np.ndarray, y_size: float) -> bool:
    """A steep power that a float cannot hold in the user's units is a step in disguise."""
    steepest = max([max(map(abs, term.exponents)) for term in walk(formula)])
    return steepest > LARGEST_EXACT_EXPONENT and _overflows(
        formula, np.log10(np.abs(x_sizes)), math.log10(abs(y_size))
    )


def _overflows(formula: Sum, x_decades: np.ndarray, y_decades: float = 0.0) -> bool:
    return any(
        np.abs(x_decades) @ np.abs(exponents) > _DECADES
        or 2 * abs(y_decades - x_decades @ exponents) > _DECADES
        or any(_overflows(factor.argument, x_decades) for factor in factors)
        for _, exponents, factors in formula
    )


def _in_columns(formula: Sum, bases: list[Sum]) -> Sum:
    """Scaled and shifted columns stay in brackets, since multiplying out would lose digits."""
    terms = []
    for coefficient, exponents, factors in formula:
        direct, brackets = [0.0] * len(bases[0][0].exponents), []
        for base, exponent in zip(bases, exponents, strict=True):
            sign = base[0].coefficient
            if len(base) == 1 and (sign == 1 or (sign == -1 and exponent % 1 == 0)):
                direct[base[0].exponents.index(1)] = exponent
                coefficient = coefficient * sign**exponent
            elif exponent:
                brackets.append(Factor("", base, exponent))
        inner = (
            factor._replace(argument=_in_columns(factor.argument, bases)) for factor in factors
        )
        terms.append(Term(coefficient, tuple(direct), (*brackets, *inner)))
    match terms:  # A centre that was fitted takes in the column's offset.
        case [(1, others, (Factor("", (column, offset), 1),)), centre] if centre.is_constant:
            if offset.is_constant and not any(others):
                return column, *add((offset, centre))
    return tuple(terms)
