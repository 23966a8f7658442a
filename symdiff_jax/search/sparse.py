"""Sparse regression on a `Dictionary`, by orthogonal matching pursuit.

Terms are added one at a time, and then dropped unless they pay for their description.
"""

import random
from collections.abc import Iterator

import numpy as np

from symdiff_jax.fitting.refinement import Decomposition
from symdiff_jax.formulas.terms import Sum, add, scale
from symdiff_jax.search.dictionary import Dictionary, Product

_EXACT = 1e-22  # Of the target's sum of squares.


class Regression:
    """Explains `target` by `effect` times a sum of terms.

    It starts from a polynomial of some `degree`. Rows are weighted as under Cauchy noise, so that a
    few wild ones do not decide.
    """

    def __init__(
        self,
        dictionary: Dictionary,
        rng: random.Random,
        target: np.ndarray,
        effect: np.ndarray,
        degree: int,
    ) -> None:
        self.dictionary, self.settings = dictionary, dictionary.settings
        self.terms = dictionary.monomials(degree)[: self.settings.most_monomials]
        fixed = np.array([effect * dictionary.values(term) for term in self.terms])
        if not (np.isfinite(fixed.sum() + target.sum()) and target.any()):
            raise FloatingPointError
        residuals, share = target, rng.choice(self.settings.usual_shares)
        for _ in range(4):
            weights = _cauchy_weights(residuals, target, share)
            self.basis = Decomposition.of((fixed * weights).T).left.T
            residuals = _outside(target * weights, self.basis) / weights
        weights /= np.linalg.norm(target * weights)
        self.target, self.effect, self.rng = target * weights, effect * weights, rng

    def sums(self, steps: int) -> Iterator[Sum]:
        """After the first step and after the last, and an exact pair of terms if there is one."""
        dictionary, residuals, idle = self.dictionary, _outside(self.target, self.basis), 0
        sizes = dictionary.overlaps(self.effect[None] ** 2, squared=True)[0]
        products = dictionary.overlaps(np.vstack([residuals, self.basis]) * self.effect)
        overlaps, novelty = products[0], sizes - np.einsum("kt,kt->t", products[1:], products[1:])
        prices = self._prices(dictionary.pair_costs, self.rng.choice(self.settings.pricing_rows))
        if pair := self._exact_pair(residuals, overlaps, novelty > 1e-13 * sizes):
            yield self._pruned([*self.terms, *pair])
        for step in range(steps):
            if (loss := residuals @ residuals) < _EXACT:
                break
            left = _left(overlaps, novelty, sizes, loss)
            first = dictionary.pair(int(np.argmin(left * prices)))
            term, share = self._climb(first, residuals)
            if not step:
                yield self._pruned([*self.terms, term])
                yield self._pruned([*self.terms, *self._family(max(first), residuals)])
            if (idle := idle + (share > self.settings.idle_share)) > 1:
                break
            new = _outside(self._column(term), self.basis)
            new /= np.linalg.norm(new)
            along = dictionary.overlaps((new * self.effect)[None])[0]
            overlaps, novelty = overlaps - (new @ residuals) * along, novelty - along**2
            self.terms.append(term)
            self.basis = np.vstack([self.basis, new])
            residuals = residuals - (new @ residuals) * new
        yield self._pruned(self.terms)

    def _column(self, term: Product) -> np.ndarray:
        return self.effect * self.dictionary.values(term)

    def _climb(self, term: Product, residuals: np.ndarray) -> tuple[Product, float]:
        """Gives a term further factors while they pay. Also returns the share that it leaves."""
        count = np.searchsorted(self.dictionary.costs, self.settings.dearest_factor, "right")
        prices = self._prices(self.dictionary.costs[:count], self.settings.pricing_rows[0])
        for _ in range(12):
            columns = self.dictionary.atoms[:count] * self._column(term)
            sizes = np.einsum("ti,ti->t", columns, columns)
            novelty = sizes - np.square(columns @ self.basis.T).sum(axis=1)
            left = _left(columns @ residuals, novelty, sizes, residuals @ residuals)
            if not (best := int(np.argmin(left * prices))):
                break
            term = (*term, best)
        return term, left[best]

    def _family(self, suggested: int, residuals: np.ndarray) -> list[Product]:
        """The atom that explains most once it is multiplied by a polynomial, times each term."""
        dictionary, degree = self.dictionary, 1 + (len(self.dictionary.x) <= 2)
        atoms, monomials = (
            np.append(np.arange(1, self.settings.families), suggested),
            dictionary.monomials(degree),
        )
        atoms = atoms[atoms < len(dictionary.atoms)]
        columns = dictionary.atoms[atoms, None] * np.array([*map(self._column, monomials)])
        columns /= np.linalg.norm(columns, axis=-1, keepdims=True)
        columns -= (columns @ self.basis.T) @ self.basis
        grams, pulls = columns @ columns.mT + 1e-14 * np.eye(len(monomials)), columns @ residuals
        gains = (pulls * np.linalg.solve(grams, pulls[..., None])[..., 0]).sum(axis=1)
        best = int(atoms[np.argmax(np.nan_to_num(gains))])
        return [
            (*monomial, best)
            for monomial in dictionary.monomials(2)[: self.settings.most_monomials]
        ]

    def _exact_pair(
        self, residuals: np.ndarray, overlaps: np.ndarray, usable: np.ndarray
    ) -> list[Product]:
        """Two terms span the residuals if they are parallel apart from them. Sorting finds such."""
        unit = residuals / np.linalg.norm(residuals)
        probes = np.cos(np.outer((1.3, 2.9, 4.1), np.arange(len(unit)) ** 2))
        probes = _outside(probes, np.vstack([self.basis, unit])) * self.effect
        base, *others = self.dictionary.overlaps(probes)[:, usable]
        order = np.argsort(angles := np.arctan(others[0] / base))
        gaps = np.diff(angles[order]), np.diff(np.arctan(others[1] / base)[order])
        apart = np.abs(
            np.diff(np.arctan(overlaps[usable] / base / np.linalg.norm(residuals))[order])
        )
        hits = np.flatnonzero(np.hypot(*gaps) < 1e-8 * (apart - 1e-3))
        pairs = np.flatnonzero(usable)[order[hits[:, None] + (0, 1)]]
        cheapest = np.argsort(self.dictionary.pair_costs[pairs].sum(axis=1))[:1]
        return list(map(self.dictionary.pair, pairs[cheapest].ravel()))

    def _pruned(self, terms: list[Product]) -> Sum:
        columns, target = np.array([*map(self._column, terms)]), self.target
        sizes, costs = (
            np.linalg.norm(columns, axis=1),
            np.array([*map(self.dictionary.cost, terms)]),
        )
        columns /= sizes[:, None]
        kept = np.flatnonzero(np.abs(np.linalg.qr(columns.T, mode="r").diagonal()) > 1e-9)
        while len(kept):
            q, r = np.linalg.qr(columns[kept].T)
            inverse, loss = np.linalg.inv(r), np.sum(_outside(target, q.T) ** 2) + _EXACT
            coefficients = inverse @ (target @ q)
            rises = coefficients**2 / np.square(inverse).sum(axis=1)
            net = (
                len(target) / 2 * np.log1p(rises / loss)
                - self.settings.cost_nats * costs[kept]
                - self.settings.term_nats
            )
            if net.min() > 0 or len(kept) == 1:
                scaled = zip(kept, (coefficients / sizes[kept]).tolist(), strict=True)
                return add(*(scale(self.dictionary.formula(terms[k]), c) for k, c in scaled))
            # The linear algebra is dear, so several idle terms go at once.
            kept = np.delete(kept, np.argsort(net)[: max((net < 0).sum() // 4, 1)])
        raise FloatingPointError

    def _prices(self, costs: np.ndarray, rows: int) -> np.ndarray:
        """The factor by which a term must cut the loss of so many rows."""
        return np.exp(2 * self.settings.cost_nats / rows * costs)


def _left(overlaps: np.ndarray, novelty: np.ndarray, sizes: np.ndarray, loss: float) -> np.ndarray:
    """The share of the loss that each term would leave."""
    return np.fmax(np.where(novelty > 1e-13 * sizes, 1 - overlaps**2 / (novelty * loss), 1), 1e-4)


def _cauchy_weights(residuals: np.ndarray, target: np.ndarray, share: float) -> np.ndarray:
    """They fall beyond twice this quantile of the residuals."""
    usual = 2 * np.quantile(np.abs(residuals), share) + 1e-9 * np.median(np.abs(target))
    return 1 / np.hypot(residuals, usual + 1e-100)


def _outside(vectors: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What lies outside the span of orthonormal rows. The second pass removes rounding errors."""
    for _ in range(2):
        vectors = vectors - (vectors @ basis.T) @ basis
    return vectors
