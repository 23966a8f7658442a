"""What each constant of a skeleton is: a coefficient, a power, or some variable's exponent."""

import functools
from collections.abc import Collection

import numpy as np

from symdiff_jax.formulas.postfix import Skeleton, subtree_start
from symdiff_jax.formulas.terms import EXTREMES, WAVES

COEFFICIENT, POWER = -1, -2  # The role of an exponent is its variable's index.
# Their arguments hold a frequency or a centre.
LANDMARKED = *WAVES, *EXTREMES, "2", "abs", "step"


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


def arguments_of(
    skeleton: Skeleton, functions: Collection[str], num_variables: int
) -> list[tuple[slice, slice]]:
    """The tokens and the constants of what comes just before each of these tokens."""
    spans = []
    for end in (place for place, token in enumerate(skeleton) if place and token in functions):
        start = subtree_start(skeleton, end - 1)
        first, last = (constants_before(skeleton, at, num_variables) for at in (start, end))
        spans.append((slice(start, end), slice(first, last)))
    return spans
