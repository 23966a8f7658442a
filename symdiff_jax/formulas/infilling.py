"""Infilling: part of a skeleton becomes a hole, of any size, which the model then fills."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.postfix import ARITIES, HOLE, Skeleton, Vocabulary, subtree_start


class Hole(NamedTuple):
    """The tokens from `start` up to `end` give way to `size` new ones."""

    start: int
    end: int
    size: int

    def pattern(self, skeleton: Skeleton) -> Skeleton:
        """For `allowed_tokens`."""
        return (*skeleton[: self.start], *[HOLE] * self.size, *skeleton[self.end :])


def draw_hole(skeleton: Skeleton, length: int, rng: random.Random) -> Hole:
    """A hole that some valid filling of at most `length` tokens in all exists for.

    It either replaces a subtree, or follows one, so that the subtree can become an operand.
    """
    end = rng.randrange(len(skeleton))
    if not ARITIES[skeleton[end]]:  # Leaves are many and small, so they get half their share.
        end = rng.randrange(len(skeleton))
    room = length - len(skeleton)
    if room > 1 and rng.random() < 0.4:
        return Hole(end + 1, end + 1, min(room, rng.choice((2, 2, 4, 4, 5, 6, 7, 8, 9))))
    start = subtree_start(skeleton, end)
    removed = end + 1 - start
    size = removed + rng.choice((-5, -4, -3, -2, -2, 0, 0, 0, 1, 2, 2, 3, 4, 5, 6))
    return Hole(start, end + 1, min(max(size, 1), removed + room))


def allowed_tokens(
    vocabulary: Vocabulary, pattern: Sequence[str] = (), banned: Sequence[str] = ()
) -> np.ndarray:
    """(length, tokens): what may stand where, for a sequence that begins as `pattern` does.

    A `?` in the pattern is any token but padding, and padding follows the pattern. With no pattern,
    every position is open.
    """
    allowed = np.ones((vocabulary.length, len(vocabulary)), bool)
    allowed[:, [vocabulary.ids[token] for token in banned if token in vocabulary.ids]] = False
    if pattern:
        allowed[: len(pattern), 0], allowed[len(pattern) :, 1:] = False, False
    for place, token in enumerate(pattern):
        if token != HOLE:
            allowed[place] = False
            allowed[place, vocabulary.ids[token]] = True
    return allowed
