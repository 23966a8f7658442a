"""What each constant of a skeleton is: a coefficient, a power, or some variable's exponent."""

import functools

import numpy as np

from symdiff_jax.expressions.postfix import Skeleton

COEFFICIENT, POWER = -1, -2  # The role of an exponent is its variable's index.


@functools.lru_cache(maxsize=8192)
def roles(skeleton: Skeleton, num_variables: int) -> np.ndarray:
    found: list[int] = []
    for token, following in zip(skeleton, (*skeleton[1:], ""), strict=True):
        if token == "M":
            found += [COEFFICIENT, *range(num_variables)]
        elif token == "C":
            found.append(POWER if following == "**" else COEFFICIENT)
    return np.array(found, np.int64)


def constants_before(skeleton: Skeleton, place: int, num_variables: int) -> int:
    return len(roles(skeleton[:place], num_variables)) if place else 0
