"""Adds the term that the residuals ask for, to any sum within a formula.

To first order, each term of a large dictionary is tried at the cost of one dot product.
"""

import functools
import itertools
import math
import random

import numpy as np

from symdiff_jax.expressions.sites import sites
from symdiff_jax.expressions.terms import Factor, Sum, Term, constant, multiply, values_of
from symdiff_jax.search.residuals import residuals_of
from symdiff_jax.search.scoring import Entry, Scorer

_POWERS = (1.0, 2.0, 3.0, -1.0, -2.0, 0.5)
_PAIRS = ((1.0, 1.0), (1.0, -1.0), (-1.0, 1.0))
_PERIODS = np.arange(0.5, 8, 0.5)  # Across a variable's range.
_NUDGE = 1e-5
_RARITY = 0.25  # The share of its gain by which a function must beat a product of powers.


class Grower:
    def __init__(self, scorer: Scorer, rng: random.Random) -> None:
        self.scorer, self.rng, self.x = scorer, rng, scorer.task.data.x

    def grow(self, entry: Entry, hole: int, count: int) -> list[Sum]:
        """The hole's formula with one more term, in the `count` best ways at one random site."""
        rng, (terms, values), part = self.rng, self._dictionary, entry.parts[hole]
        site, rebuild = rng.choice([*sites(part), next(sites(part))])
        one = constant(1.0, len(self.x))
        multiplier = rng.choice(site) if rng.random() < 0.4 else one
        nudged = rebuild((*site, multiplier._replace(coefficient=_NUDGE * multiplier.coefficient)))

        data = entry.noise.data
        predicted, weights, basis = self.scorer.linearised(entry, data)
        change = self.scorer.predict(entry.filling(hole, nudged), data.x) - predicted
        effect, residuals = weights * change / _NUDGE, residuals_of(data, predicted)
        values = np.delete(values, entry.noise.outliers, axis=1) if entry.noise.outliers else values
        # What the formula's own constants can absorb is no gain.
        rows = np.vstack([residuals - basis.T @ (basis @ residuals), basis]) * effect
        products = np.inner(values, rows)
        sizes = np.einsum("ti,ti,i->t", values, values, effect**2)
        novelty = np.maximum(sizes - (products[:, 1:] ** 2).sum(axis=1), 1e-9 * sizes + 1e-300)
        gains = products[:, 0] ** 2 / novelty * [1 - _RARITY * bool(t.factors) for t in terms]
        return [
            rebuild((*site, *multiply((multiplier,), (terms[k]._replace(coefficient=step),))))
            for k in np.argsort(-gains)[:count].tolist()
            if 1e-100 < abs(step := float(products[k, 0] / novelty[k])) < 1e100
        ]

    @functools.cached_property
    def _dictionary(self) -> tuple[list[Term], np.ndarray]:
        """Powers, products and ratios of the variables, and their logarithms, decays and waves."""
        count = len(self.x)

        def product(coefficient: float, *powers: tuple[int, float]) -> Term:
            return Term(coefficient, tuple(dict(powers).get(k, 0.0) for k in range(count)))

        def call(function: str, *argument: Term) -> Term:
            return constant(1.0, count)._replace(factors=(Factor(function, argument),))

        terms = [product(1.0)]
        for k, span in enumerate((np.ptp(self.x, axis=1) + 1e-100).tolist()):
            terms += [product(1.0, (k, power)) for power in _POWERS]
            terms += [call("ln", product(1.0, (k, 1.0)))]
            terms += [call("exp", product(rate / span, (k, 1.0))) for rate in (-10, -3, 3)]
            angles = [product(2 * math.pi * n / span, (k, 1.0)) for n in _PERIODS.tolist()]
            terms += [call(wave, angle) for wave in ("sin", "cos") for angle in angles]
        for pair, powers in itertools.product(itertools.combinations(range(count), 2), _PAIRS):
            terms.append(product(1.0, *zip(pair, powers, strict=True)))
        values = np.array([values_of((term,), self.x) for term in terms])
        allowed = [self.scorer.limits.allow((term,)) for term in terms]
        usable = (np.abs(values) < 1e30).all(axis=1) & allowed
        return list(itertools.compress(terms, usable)), values[usable]
