"""Finds a sum that equals its target exactly, by growing products of a dictionary's atoms.

Each step tries every term so far times every atom, as MARS does. It lets in far more terms than a
law has, because a wrong one does no harm: once the true ones are all in, nothing is left, and the
others' coefficients vanish. That takes exact data.
"""

from collections.abc import Callable

import numpy as np

from symdiff_jax.formulas.terms import Sum, add, scale
from symdiff_jax.search.dictionary import Dictionary, Product
from symdiff_jax.search.sparse import cauchy_weights, outside

_EXACT, _ROUNDING, _DEPENDENT = 1e-22, 1e-26, 1e-19  # Shares of a sum of squares.
_PROBES = 4  # Random directions, which estimate how much of a term is new.
_STEPS = 4  # Between two reweightings.


class Growth:
    """`basis` and `triangle` are the QR factors of the terms' weighted values, each of norm 1."""

    def __init__(
        self, dictionary: Dictionary, target: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.dictionary, self.settings, self.rng = dictionary, dictionary.settings, rng
        self.target, self.share = target, rng.choice(self.settings.usual_shares)
        self.price, self.size, self.reach = (
            rng.choice(each) for each in self.settings.growth_choices
        )
        self.roots = dictionary.monomials(2)[: self.settings.most_monomials]
        self.terms, self.weights, self.residuals = self.roots, np.ones(len(target)), target
        self.rounds = 0
        for _ in range(3):
            self._reweigh()

    def exact_sum(self, must_stop: Callable[[], bool] = bool) -> Sum:
        """Empty if it stalls short of one, or if that has too many terms to be a law."""
        while self.rounds < self.settings.growth_rounds and not must_stop():
            before, self.rounds = self._loss, self.rounds + 1
            for _ in range(_STEPS):
                if self._loss > _ROUNDING:
                    self._grow()
            if self._loss < _EXACT:
                self._prune()
                if len(self.terms) <= self.settings.most_grown:
                    return self._sum()
                self._trim(self.settings.most_grown // 2)  # It may grow back in fewer.
            elif self._loss > self.settings.growth_stall * before:
                break
            self._reweigh()
            self._trim(self.size)
        return ()

    @property
    def _loss(self) -> float:
        return float(self.residuals @ self.residuals)

    def _values(self, terms: list[Product]) -> np.ndarray:
        return np.array([*map(self.dictionary.values, terms)]) * self.weights

    def _costs(self, terms: list[Product]) -> np.ndarray:
        return np.array([*map(self.dictionary.cost, terms)])

    def _reweigh(self) -> None:
        weights = cauchy_weights(self.residuals / self.weights, self.target, self.share)
        self.weights = weights / np.linalg.norm(self.target * weights)
        self._keep(self.terms)

    def _keep(self, terms: list[Product]) -> None:
        self.terms, columns = terms, _unit(self._values(terms))
        if not np.isfinite(columns.sum() + self.target.sum()):
            raise FloatingPointError
        q, self.triangle = np.linalg.qr(columns.T)
        self.basis, self.residuals = q.T, outside(self.target * self.weights, q.T)
        if not (is_new := self.triangle.diagonal() ** 2 > _DEPENDENT).all():
            self._keep([term for term, new in zip(terms, is_new, strict=True) if new])

    def _grow(self) -> None:
        """From a shortlist, adds the terms that gain most beyond their price, one by one."""
        stems, costs = [*self.roots, *self.terms], self.dictionary.costs
        atoms, left = self.dictionary.atoms[: self.reach], _unit(self._values(stems))
        noise = outside(self.rng.standard_normal((_PROBES, len(self.target))), self.basis)
        probes = np.vstack([_unit(self.residuals), noise])
        squares = np.square((probes[:, None] * left) @ atoms.T)
        prices = self.price * (self._costs(stems)[:, None] + costs[: len(atoms)])
        novelty = squares[1:].mean(axis=0)
        is_new = novelty > _DEPENDENT * np.median(atoms**2, axis=1)
        promise = np.where(is_new, squares[0] / novelty - prices / 20, -np.inf)
        shortlist = np.argpartition(-promise, self.settings.shortlist, axis=None)
        i, j = np.unravel_index(shortlist[: self.settings.shortlist], promise.shape)
        columns = outside(_unit(left[i] * atoms[j]), self.basis)
        for _ in range(self.size // 5):
            sizes = np.einsum("ti,ti->t", columns, columns)
            shares = np.fmax(1 - (columns @ self.residuals) ** 2 / (sizes * self._loss), 1e-6)
            best = np.where(sizes > _DEPENDENT, np.log(shares) + prices[i, j], np.inf).argmin()
            if not (sizes[best] > _DEPENDENT and self._loss > _ROUNDING):
                return
            new = _unit(outside(columns[best], self.basis))
            self.terms = [*self.terms, (*stems[i[best]], int(j[best]))]
            self.basis = np.vstack([self.basis, new])
            self.residuals = self.residuals - (self.residuals @ new) * new
            columns -= np.outer(columns @ new, new)

    def _solved(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns' coefficients, and the inverse of their Gram matrix."""
        inverse = np.linalg.inv(self.triangle)
        return inverse @ (self.basis @ (self.target * self.weights)), inverse @ inverse.T

    def _trim(self, size: int) -> None:
        """Down to so many terms, by dropping the term that is worth least, again and again."""
        (coefficients, inverse), loss = self._solved(), self._loss
        prices = self.price * self._costs(self.terms)
        for _ in range(len(self.terms) - size):
            rises = np.nan_to_num(coefficients**2 / inverse.diagonal()).clip(0)
            worst = (np.log1p(rises / loss) - prices).argmin()
            pull, loss = inverse[worst] / inverse[worst, worst], loss + rises[worst]
            coefficients = coefficients - pull * coefficients[worst]
            inverse, prices[worst] = inverse - np.outer(inverse[worst], pull), -np.inf
        self._keep(
            [term for term, price in zip(self.terms, prices, strict=True) if price > -np.inf]
        )

    def _prune(self) -> None:
        """Drops every term that only rounding would miss. The dearest go first."""
        self._keep(self.terms)
        limit = 30 * self._loss + _ROUNDING
        while True:
            coefficients, inverse = self._solved()
            rises = coefficients**2 / inverse.diagonal()
            if len(rises) == 1 or rises.min() > limit:
                return
            worth = np.log(rises + limit / 3000) - self._costs(self.terms) / 10
            worst = np.where(rises > limit, np.inf, worth).argmin()
            self._keep([term for k, term in enumerate(self.terms) if k != worst])
            limit = min(max(limit, 30 * self._loss), 100 * _EXACT)

    def _sum(self) -> Sum:
        sizes = np.linalg.norm(self._values(self.terms), axis=1)
        formulas = map(self.dictionary.formula, self.terms)
        return add(*map(scale, formulas, (self._solved()[0] / sizes).tolist(), strict=True))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
