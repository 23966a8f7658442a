"""Random expression trees, as Lample and Charton draw them, over columns of order 1 to 10.

They have few constants, so their terms differ widely in size, and they nest more deeply than named
equations do. The prior and its calibration give neither.
"""

import random

import numpy as np

from symdiff_jax.formulas.terms import (
    WAVES,
    Sum,
    apply,
    constant,
    join,
    monomial,
    raise_to,
    values_of,
)
from symdiff_jax.support.randomness import Odds

_JOINS = Odds({"+": 33, "-": 19, "*": 33, "/": 15})
_WRAPS = Odds(
    {"sqrt": 28, "2": 20, "3": 4, "4": 3, "exp": 11, "ln": 14, "sin": 9, "cos": 9, "tanh": 2}
)
_CONSTANT_SHARE, _REPEATED_SHARE = 0.15, 0.06
_LONGEST_PHASE = 25.0  # Over most rows. A faster wave looks like noise.


def draw_tree(rng: random.Random, x: np.ndarray, columns: list[int]) -> Sum:
    """A formula in the natural units of `x`. One that is of no use raises ArithmeticError."""
    count, usual = len(x), rng.uniform(-0.3, 1.6)
    sizes = [float(np.exp(usual + rng.choice((0, 0, 1)) * rng.gauss(0, 0.5))) for _ in x]
    extra = rng.choices(columns, k=rng.randint(1, 6 + 4 // len(columns)))
    leaves: list[Sum] = [(monomial(sizes[k], count, (k, 1.0)),) for k in (*columns, *extra)]
    rng.shuffle(leaves)
    wrapped_share, made = rng.uniform(0.04, 0.25), list[Sum]()

    def grow(leaves: list[Sum]) -> Sum:
        tree = leaves[0]
        if len(leaves) > 1:
            cut = rng.choice((1, len(leaves) - 1, rng.randrange(1, len(leaves))))
            tree = join(_JOINS.draw(rng), grow(leaves[:cut]), grow(leaves[cut:]))
        if made and rng.random() < _REPEATED_SHARE / len(leaves):
            tree = join(_JOINS.draw(rng), tree, rng.choice(made))
        if rng.random() < _CONSTANT_SHARE:
            number = constant(rng.choice((1.0, 2.0, rng.lognormvariate(0.3, 1))), count)
            tree = join(rng.choice("+-**"), tree, (number,))
        while rng.random() < wrapped_share:
            wrap = _WRAPS.draw(rng)
            if wrap in (*WAVES, "exp") and _spread(values_of(tree, x[:, :64])) > _LONGEST_PHASE:
                continue
            tree = raise_to(tree, float(wrap)) if wrap.isdigit() else apply(wrap, tree)
        made.append(tree)
        return tree

    return grow(leaves)


def _spread(values: np.ndarray) -> float:
    values = np.sort(values[values == values])
    if len(values) < 4:
        raise ArithmeticError("it is undefined nearly everywhere")
    return values[len(values) * 9 // 10] - values[len(values) // 10]
