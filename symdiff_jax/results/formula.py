"""A fitted formula over named columns: its values, its uncertainty and its text."""

import copy
import dataclasses
import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from symdiff_jax.formulas.exact import exact_text
from symdiff_jax.formulas.infix import to_infix
from symdiff_jax.formulas.parameters import is_free
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.results.exports import count_nodes, to_sympy, to_text, with_symbols
from symdiff_jax.results.latex import to_latex
from symdiff_jax.results.uncertainty import Uncertainty
from symdiff_jax.support.errors import InputError, listed
lazy from symdiff_jax.results.to_jax import to_jax

_MOST_DIGITS = 16  # Past these, a float is written in full.


class Constant(NamedTuple):
    """A fitted constant. Its standard error is infinite if the data cannot determine it."""

    name: str
    value: float
    std_error: float


@dataclasses.dataclass(frozen=True, eq=False)
class Formula:
    """Methods take `x` as (columns, rows).

    Attributes:
        predictor: The formula. Each of its parameters has a name.
        columns: The names of its variables.
        r2: On all the rows but the gross errors.
        rss: The plain residual sum of squares of those rows.
        box: (2, columns), the least and the greatest input. Older files have no rows in it.
        law: Its name, if it is a named law.
        units: Its constants' units by name, if the columns have some.
        profiles: 95% intervals by name, for the constants whose standard error would mislead.
        groups: The formula in each group, by label. The `predictor` is then the first group's.
        own: The constants that differ between groups. Text and exports show their names.
    """

    predictor: Predictor
    columns: tuple[str, ...]
    uncertainty: Uncertainty
    r2: float
    rss: float
    box: np.ndarray
    law: str = ""
    units: Mapping[str, str] = frozendict()
    profiles: Mapping[str, tuple[float, float]] = frozendict()
    groups: Mapping[str, Formula] = frozendict()
    own: tuple[str, ...] = ()

    def __str__(self) -> str:
        """For people: constants have the digits that they deserve, and it reads back as a guess."""
        return self._infix(self.own)

    def symbolic(self) -> str:
        """With names in place of all its fitted constants."""
        return self._infix(self.names)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.predictor.parameters)

    def member(self, group: object = None) -> Formula:
        """The formula of one group. With no label, this one."""
        if group is not None and str(group) not in self.groups:
            known = f"the groups are {listed(list(self.groups))}" if self.groups else "it has none"
            raise InputError(f"the model has no group {str(group)!r}: {known}")
        return self if group is None else self.groups[str(group)]

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    @functools.cached_property
    def constants(self) -> list[Constant]:
        errors = np.hypot.reduce(self.uncertainty.root[self.predictor.places], axis=1, initial=0.0)
        errors[self.uncertainty.undetermined] = np.inf
        pairs = zip(self.predictor.parameters, errors.tolist(), strict=True)
        return [Constant(parameter.name, float(parameter), error) for parameter, error in pairs]

    @property
    def at_bounds(self) -> list[str]:
        """The constants that the fit pushed against one of their bounds."""
        return [p.name for p in self.predictor.parameters if p in p.bounds]

    @functools.cached_property
    def size(self) -> int:
        """The number of nodes in its SymPy expression."""
        return count_nodes(to_sympy(self.predictor, self.columns))

    def predict(self, x: np.ndarray) -> np.ndarray:
        """NaN where the formula is undefined or infinite."""
        values = self.predictor.values(x)
        values[np.isinf(values)] = np.nan
        return (
            values.clip(*self.uncertainty.noise.range) if self.uncertainty.noise.counts else values
        )

    def constant_records(self) -> list[dict[str, Any]]:
        """One for each free constant: the shared ones, and then each group's own."""
        found = [(self, c, dict[str, str]()) for c in self.constants if c.name not in self.own]
        for label, member in self.groups.items():
            found += [(member, c, {"group": label}) for c in member.constants if c.name in self.own]
        return [
            constant._asdict()
            | group
            | ({"unit": self.units[constant.name]} if self.units else {})
            | ({"interval": self.profiles[constant.name]} if constant.name in self.profiles else {})
            | ({"at_bound": True} if constant.name in member.at_bounds else {})
            for member, constant, group in found
        ]

    def covariance(self) -> np.ndarray:
        """Of the constants in `constant_records`."""
        shared, is_own = self.uncertainty.shared, np.isin(self.names, self.own)
        if not self.own:
            root = self.uncertainty.root[self.predictor.places]
            return root @ root.T
        roots = [m.uncertainty.root[m.predictor.places] for m in self.groups.values()]
        common = np.vstack([roots[0][~is_own], *(root[is_own] for root in roots)])[:, :shared]
        covariance, count = common @ common.T, len(self.own)
        for first, root in zip(
            range(len(self.names) - count, len(common), count), roots, strict=True
        ):
            block, rest = slice(first, first + count), root[is_own, shared:]
            covariance[block, block] += rest @ rest.T
        return covariance

    def without_unused_columns(self) -> Formula:
        predictor, used, kept = self.predictor.compact(len(self.columns))
        return copy.replace(
            self,
            predictor=predictor,
            columns=tuple(self.columns[k] for k in used),
            box=self.box[:, used],
            uncertainty=self.uncertainty._replace(root=self.uncertainty.root[kept]),
        )

    def text(self) -> str:
        """What `sympy.sympify` reads, with constants in full."""
        return to_text(self.predictor, self.columns, self.own)

    def sympy(self) -> Any:
        return to_sympy(self.predictor, self.columns, self.own)

    def latex(self, symbolic: bool = False) -> str:
        shown = self.names if symbolic else self.own
        return to_latex(self.predictor, self.columns, self._rounded, shown)

    def jax(self) -> Callable[..., Any]:
        """`f(X)` or `f(X, constants)`, for X as (rows, columns), differentiable in both."""
        if self.own:
            raise InputError("the constants differ between groups, so name a group")
        return to_jax(self.predictor, self.box)

    def _infix(self, shown: tuple[str, ...]) -> str:
        names = [name if name.isidentifier() else f"`{name}`" for name in self.columns]
        number = with_symbols(self.predictor, dict(zip(shown, shown, strict=True)), self._rounded)
        return to_infix(self.predictor.skeleton, self.predictor.numbers, names, number)

    def _rounded(self, index: int, value: float) -> str:
        if not is_free(self.predictor.numbers[index]):
            return exact_text(value)
        place = self.predictor.places.index(self.predictor.owners[index])
        return rounded(value, self._printing_errors[place])

    @functools.cached_property
    def _printing_errors(self) -> np.ndarray:
        """Each constant's error with the others held, so that rounding keeps the fit."""
        root = self.uncertainty.root[self.predictor.places]
        sizes = np.hypot.reduce(root, axis=1, initial=1e-300)
        if not np.isfinite(sizes).all() or self.uncertainty.undetermined.any():
            return np.zeros(len(root))
        stiffness = np.linalg.norm(np.linalg.pinv(root / sizes[:, None], rtol=0), axis=0)
        rounding = 1e-12 * np.abs(self.predictor.parameters) * (self.r2 == 1)
        return np.maximum(sizes / np.maximum(stiffness / 2, 1), rounding)


def rounded(value: float, error: float) -> str:
    """The value down to the second digit of its error, or else in full."""
    digits = _MOST_DIGITS
    if math.isfinite(error) and error > 0 and value != 0:
        digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    text = f"{value:.{max(digits, 2)}g}" if digits < _MOST_DIGITS else repr(float(value))
    return f"{float(text):.0f}" if re.search(r"e\+0[1-5]$", text) else text
