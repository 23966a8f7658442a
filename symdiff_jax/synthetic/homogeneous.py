"""Forms that obey Buckingham's theorem: a power product times a function of dimensionless groups.

The same ratios recur throughout such a law, which a grammar's independent choices seldom give.
"""

import random

import numpy as np

from symdiff_jax.formulas.terms import Sum, Term
from symdiff_jax.statistics.prior import EXPONENTS, FREE, Prior


def draw_homogeneous(prior: Prior, rng: random.Random, count: int, columns: list[int]) -> Sum:
    """A form in `count` variables that uses `columns`."""

    def exponent() -> float:
        drawn = prior.draw(rng, EXPONENTS)
        return 1.0 if drawn == FREE else drawn

    groups = np.zeros((rng.randint(1, min(len(columns) - 1, 4)), count))
    for group in groups:
        size = min(rng.choice((1, 2, 2, 2, 3, 4)), len(columns))
        powers = (1, -1) if size == 2 and rng.random() < 0.8 else [exponent() for _ in range(size)]
        group[rng.sample(columns, size)] = powers
    scale = np.zeros(count)
    for k in columns:
        scale[k] = exponent() if not groups[:, k].any() or rng.random() < 0.4 else 0

    def substitute(terms: Sum, outside: np.ndarray | float) -> Sum:
        return tuple(
            Term(
                coefficient,
                tuple((np.array(exponents) @ groups + outside).tolist()),
                tuple(f._replace(argument=substitute(f.argument, 0.0)) for f in factors),
            )
            for coefficient, exponents, factors in terms
        )

    return substitute(prior.sample(rng, len(groups), list(range(len(groups)))), scale)
