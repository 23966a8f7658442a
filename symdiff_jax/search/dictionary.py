"""Many small expressions with no constant of their own, in the user's units, on a few rows.

They are enumerated from the bottom up, so each subtree is evaluated once, and expressions with
equal values count once. Products of two are matched to a residual with no need to store them.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas import terms
from symdiff_jax.formulas.terms import Sum, add, constant, multiply, raise_to, scale
from symdiff_jax.problems.problem import Problem
from symdiff_jax.settings import Settings

type Product = tuple[int, ...]  # Of atoms.


class _Rule(NamedTuple):
    """How to make an expression from others, at a cost. `needs` is an operator's token."""

    needs: str
    cost: int
    values: Callable[..., np.ndarray]
    formula: Callable[..., Sum]


def _function(token: str, values: Callable[[np.ndarray], np.ndarray], sign: float = 1.0) -> _Rule:
    return _Rule(token, 2, lambda a: values(sign * a), lambda a: terms.apply(token, scale(a, sign)))


def _power(needs: str, power: float) -> _Rule:
    return _Rule(needs, 1, lambda a: a**power, lambda a: raise_to(a, power))


def _onset(sign: float) -> _Rule:
    """A root that begins where the data do, as at a threshold."""

    def edge(values: np.ndarray) -> np.ndarray:
        return values.min(axis=-1, keepdims=True) - 1e-3 * np.ptp(values, axis=-1, keepdims=True)

    def formula(a: Sum, x: np.ndarray) -> Sum:
        start = constant(-edge(sign * terms.values_of(a, x)).item(), len(x))
        return raise_to(add(scale(a, sign), (start,)), 0.5)

    return _Rule("sqrt", 3, lambda a: np.sqrt(sign * a - edge(sign * a)), formula)


_SUMS = (
    _Rule("+", 0, np.add, add),
    _Rule("+", 0, np.subtract, functools.partial(terms.join, "-")),
)
_PRODUCTS = (
    _Rule("*", 0, np.multiply, multiply),
    _Rule("/", 0, np.divide, functools.partial(terms.join, "/")),
)
_UNARY = (
    *(_power("*", 2.0), _power("/", -1.0), _power("sqrt", 0.5)),
    *(_function("sin", np.sin), _function("cos", np.cos), _function("ln", np.log)),
    *(_function("exp", np.exp), _function("exp", np.exp, -1.0)),
)
_ONSETS = _onset(1.0), _onset(-1.0)
_LEAF_COST, _DEAREST, _LARGEST = 2, 14, 1e40
# Each atom in a slice multiplies the cheapest ones: so many for each argument.
_PAIRED = (slice(1), 10), (slice(1, 8), 1.3), (slice(8, 40), 0.3), (slice(40, 150), 0.06)


class Dictionary(NamedTuple):
    """Atoms by cost: first 1, then the variables. No atom is a sum.

    Attributes:
        x: The rows, in natural units.
        atoms: (atoms, rows).
        formula_of: An atom's formula, in natural units.
        blocks: Some atoms, and how many of the cheapest each of them multiplies.
        pairs: (2, pairs), the products in those blocks.
    """

    x: np.ndarray
    atoms: np.ndarray
    squares: np.ndarray
    costs: np.ndarray
    formula_of: Callable[[int], Sum]
    blocks: list[tuple[slice, int]]
    pairs: np.ndarray
    pair_costs: np.ndarray
    settings: Settings

    def overlaps(self, vectors: np.ndarray, squared: bool = False) -> np.ndarray:
        """(vectors, pairs): the dot product with each pair's values, or with their squares."""
        atoms, parts = self.squares if squared else self.atoms, []
        for block, most in self.blocks:
            left = (vectors[:, None] * atoms[block]).reshape(-1, atoms.shape[1])
            parts.append((left @ atoms[:most].T).reshape(len(vectors), -1))
        return np.hstack(parts)

    def pair(self, index: int) -> Product:
        return tuple(self.pairs[:, index].tolist())

    def monomials(self, degree: int) -> list[Product]:
        variables = range(len(self.x) + 1)
        return list(itertools.combinations_with_replacement(variables, degree))

    def values(self, product: Product) -> np.ndarray:
        return self.atoms[list(product)].prod(axis=0)

    def cost(self, product: Product) -> int:
        return self.costs[list(product)].sum()

    def formula(self, product: Product) -> Sum:
        return functools.reduce(multiply, map(self.formula_of, product), self.formula_of(0))


@functools.lru_cache(maxsize=4)
def dictionary_of(problem: Problem, size: int, edition: int) -> Dictionary:
    """The functions of `size` arguments. Editions differ in the dearest of those."""
    x = problem.data.x[:, : problem.settings.dictionary_rows]
    blocks = [(block, round(share * size)) for block, share in _PAIRED]
    made = _Enumeration(problem, x, size, np.random.default_rng(edition))
    costs = np.array([0, *made.costs[1:]])
    order = np.flatnonzero([rule not in _SUMS for rule, *_ in made.recipes])
    order = order[np.argsort(costs[order], kind="stable")][: blocks[0][1]]
    atoms, costs, places = made.values[order], costs[order], np.arange(len(order))
    grids = (np.meshgrid(places[block], places[:most], indexing="ij") for block, most in blocks)
    pairs = np.hstack([np.reshape(grid, (2, -1)) for grid in grids])
    del made.values
    formula_of = functools.cache(lambda atom: made.formula(int(order[atom])))
    paired = blocks, pairs, costs[pairs].sum(axis=0)
    return Dictionary(x, atoms, atoms**2, costs, formula_of, *paired, problem.settings)


class _Enumeration:
    """All arguments of each cost, a random share of those of the last, and functions of them."""

    def __init__(
        self, problem: Problem, x: np.ndarray, size: int, rng: np.random.Generator
    ) -> None:
        self.problem = problem
        leaves = np.vstack([np.ones(x.shape[1]), x * problem.x_sizes[:, None]])
        self.values = np.empty((len(leaves) + (len(_UNARY) + 4) * size, x.shape[1]))
        self.values[: len(leaves)], self.costs = leaves, [_LEAF_COST] * len(leaves)
        self.recipes: list[tuple[_Rule | None, int, int, float]] = [(None, 0, 0, 1)] * len(leaves)
        self._probe = rng.random(6)
        self._seen = set(self._keys(leaves))
        for cost in range(_LEAF_COST + 1, _DEAREST):
            offers, room = list(self._offers(cost)), size - len(self.costs)
            share = 2 * room / max(sum(operands.shape[1] for _, operands in offers), 1)
            for rule, operands in offers:
                self._add(rule, operands[:, rng.random(operands.shape[1]) < share])
            if share < 2:
                break
        arguments = np.arange(1, min(len(self.costs), size))[None]
        for rule in (*_UNARY, *_ONSETS):
            self._add(rule, arguments[:, : size // 2] if rule in _ONSETS else arguments)

    def formula(self, index: int) -> Sum:
        (rule, first, second, sign), sizes = self.recipes[index], self.problem.x_sizes
        if not rule:
            powers = [(index - 1, 1.0)] if index else []
            return (terms.monomial(float(sizes[index - 1]) if index else 1.0, len(sizes), *powers),)
        if rule in _ONSETS:
            return rule.formula(self.formula(first), self.problem.data.x)
        operands = (first,) if rule in _UNARY else (first, second)
        return scale(rule.formula(*map(self.formula, operands)), sign)

    def _offers(self, cost: int) -> Iterator[tuple[_Rule, np.ndarray]]:
        costs = np.array(self.costs)
        for rule in _UNARY:
            yield rule, np.flatnonzero(costs == cost - rule.cost)[None]
        for first in range(_LEAF_COST, cost - _LEAF_COST + 1):
            sides = np.flatnonzero(costs == first), np.flatnonzero(costs == cost - first)
            pairs = np.reshape(np.meshgrid(*sides), (2, -1))
            for rule in (*_PRODUCTS, *_SUMS):
                yield rule, pairs if rule.needs == "/" else pairs[:, pairs[0] <= pairs[1]]

    def _add(self, rule: _Rule, operands: np.ndarray) -> None:
        """Each gets the sign that makes it mostly positive, so that it may have a root."""
        if rule.needs in self.problem.limits.banned:
            return
        values, start = rule.values(*self.values[operands]), len(self.costs)
        signs = np.copysign(1.0, np.sign(values).sum(axis=1))
        values *= signs[:, None]
        sizes, new = np.abs(values).max(axis=1), list[int]()
        usable = (sizes < _LARGEST) & (np.ptp(values, axis=1) > 1e-9 * sizes + 1 / _LARGEST)
        for k, key in itertools.compress(enumerate(self._keys(values)), usable):
            if key not in self._seen and start + len(new) < len(self.values):
                self._seen.add(key)
                new.append(k)
        self.values[start : start + len(new)], chosen = values[new], operands[:, new]
        self.costs += (np.array(self.costs)[chosen].sum(axis=0) + rule.cost).tolist()
        lists = chosen[0].tolist(), chosen[-1].tolist(), signs[new].tolist()
        self.recipes += zip(itertools.repeat(rule), *lists)

    def _keys(self, values: np.ndarray) -> list[tuple[float, int]]:
        digits, scales = np.frexp(np.cbrt(values[:, : len(self._probe)]) @ self._probe)
        return list(zip(digits.round(11).tolist(), scales.tolist(), strict=True))
