"""The rest of a formula around one part, where a linear regression can fit that rest."""

import functools
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.terms import (
    Sum,
    Term,
    add,
    constant,
    monomial,
    multiply,
    raise_to,
    scale,
    values_of,
)
from symdiff_jax.search.annealing import Goal

_COEFFICIENTS = np.array([-2, -1, -0.5, 0, 0.5, 1, 2])
_EXPONENTS = np.arange(-6, 6.5, 0.5)
_NEAR = 3.0  # A number is rounded if it lies within so many standard errors.


class Surroundings(NamedTuple):
    """A sum of multiples of the part and these `others`, or else a product of their powers."""

    others: tuple[Sum, ...]
    is_product: bool = False

    @classmethod
    def within(cls, formula: Sum, rng: random.Random) -> tuple[Surroundings, Sum]:
        """Those of one of its terms or, if it has only one, of a factor. Also that part."""
        count, (first, *rest) = len(formula[0].exponents), formula
        one = constant(1.0, count)
        parts: list[Sum] = [(term._replace(coefficient=1.0),) for term in formula]
        if not rest:
            parts = [(one._replace(factors=(f._replace(power=1.0),)),) for f in first.factors]
        part = parts.pop(k) if (k := rng.randint(0, len(parts))) < len(parts) else (one,)
        variables = ((monomial(1.0, count, (k, 1.0)),) for k in range(count))
        return cls(tuple(parts) if rest else (*variables, *parts), not rest), part

    def goal(self, x: np.ndarray, y: np.ndarray, slopes: np.ndarray) -> Goal | None:
        """For the part, from rows and their weights. None if nothing is left to explain."""
        weights, target, design, _ = self._regression(x, y, slopes)
        basis = np.ascontiguousarray(np.linalg.qr(design.T)[0].T)
        size = np.linalg.norm(rest := target - basis @ target @ basis)
        is_open = size > 1e-9 * np.linalg.norm(target) and 2 * len(basis) < len(y)
        return Goal(weights, basis, rest / size, self.is_product) if is_open else None

    def completer(self, x: np.ndarray, y: np.ndarray, slopes: np.ndarray) -> Callable[[Sum], Sum]:
        """Gives the whole formula for a part, with plain numbers where the rows allow them."""
        weights, target, design, others = self._regression(x, y, slopes)

        def whole(part: Sum) -> Sum:
            values = values_of(part, x)
            columns = np.vstack([design, weights * self._warped(values)])
            if not self.is_product:
                numbers = _rounded_fit(columns, target, _COEFFICIENTS)
                return add(*map(scale, (*others, part), numbers, strict=True))
            powers = _rounded_fit(columns, target, _EXPONENTS, first=1)[1:]
            bases = *others, scale(part, float(np.copysign(1, np.sign(values).sum())))
            product = functools.reduce(multiply, map(_raised, bases, powers, strict=True))
            column = slopes * values_of(product, x)
            return scale(product, *_rounded_fit(column[None], slopes * y, _COEFFICIENTS))

        return whole

    def _regression(
        self, x: np.ndarray, y: np.ndarray, slopes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Sum]]:
        """The weights, the weighted target and design, and the `others` that are defined."""
        weights = slopes * np.abs(y) if self.is_product else slopes
        weights = weights / weights.max()
        columns = {other: self._warped(values_of(other, x)) for other in self.others}
        others = [other for other, column in columns.items() if np.isfinite(column).all()]
        design = [np.ones(len(y))] * self.is_product + [columns[other] for other in others]
        target = weights * np.nan_to_num(self._warped(y), neginf=0)
        return weights, target, np.reshape(design, (-1, len(y))) * weights, others

    def _warped(self, values: np.ndarray) -> np.ndarray:
        return np.log(np.abs(values)) if self.is_product else values


def _raised(base: Sum, power: float) -> Sum:
    is_variable = len(base) == 1 and base[0] == Term(1.0, base[0].exponents)
    return raise_to(base, power, split=is_variable)


def _rounded_fit(
    columns: np.ndarray, target: np.ndarray, menu: np.ndarray, first: int = 0
) -> list[float]:
    """Least squares. From the `first` on, numbers near the menu's become those, one by one."""
    sizes = np.linalg.norm(columns, axis=1)
    if not (np.isfinite(sizes).all() and sizes.all()):
        raise FloatingPointError
    units = columns / sizes[:, None]
    inverse = np.linalg.inv(units @ units.T + 1e-14 * np.eye(len(units)))
    found = inverse @ (units @ target)
    variance = np.mean((target - found @ units) ** 2) + 1e-14 * np.mean(target**2)
    found, covariance = found / sizes, variance * inverse / np.outer(sizes, sizes)
    exact, waiting = dict[int, float](), list(range(first, len(found)))
    while waiting:
        waiting.remove(k := min(waiting, key=lambda k: covariance[k, k]))
        near = float(menu[np.abs(menu - found[k]).argmin()])
        if (near - found[k]) ** 2 < _NEAR**2 * covariance[k, k]:
            pull, exact[k] = covariance[k] / covariance[k, k], near
            found, covariance = (
                found + pull * (near - found[k]),
                covariance - np.outer(pull, covariance[k]),
            )
    if not np.isfinite(found).all():
        raise FloatingPointError
    return [exact.get(k, Parameter(value)) for k, value in enumerate(found.tolist())]
