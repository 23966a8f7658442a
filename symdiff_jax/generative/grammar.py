"""Finds the best valid postfix sequence under per-position scores.

The grammar is an automaton whose state is the stack's depth, with one more state for the padding
after the end. Tokens of one arity move it alike, so the work is done on four kinds of token.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from symdiff_jax.formulas.postfix import ARITIES, Vocabulary

FORBIDDEN = -1e30  # A log weight of zero that survives arithmetic.
_PADDING = 3  # The kinds 0 to 2 are arities.


@dataclasses.dataclass(frozen=True)
class Grammar:
    vocabulary: Vocabulary

    @functools.cached_property
    def kinds(self) -> np.ndarray:
        return np.array([ARITIES.get(token, _PADDING) for token in self.vocabulary.tokens])

    @functools.cached_property
    def moves(self) -> np.ndarray:
        """The next state for each (state, kind). The last two states are `ended` and `dead`."""
        ended = (self.vocabulary.length + 1) // 2 + 1
        moves = np.full((ended + 2, 4), ended + 1)
        for depth in range(ended):
            for arity in range(min(depth, 2) + 1):
                if depth + 1 - arity < ended:
                    moves[depth, arity] = depth + 1 - arity
        moves[[1, ended], _PADDING] = ended
        return moves

    def outlooks(self, scores: Array) -> Array:
        """For each (position, state, kind), the best score of a valid ending that it begins."""

        def step(later: Array, weights: Array) -> tuple[Array, Array]:
            outlook = jnp.maximum(weights + later[self.moves], FORBIDDEN)
            return outlook.max(axis=-1), outlook

        by_kind = jnp.stack([scores[:, self.kinds == kind].max(axis=-1) for kind in range(4)], -1)
        final = np.full(len(self.moves), FORBIDDEN, np.float32)
        final[[1, -2]] = 0
        return jax.lax.scan(step, jnp.asarray(final), by_kind, reverse=True)[1]

    def best(self, scores: Array) -> Array:
        """The valid sequence with the highest total of (length, tokens) scores, by Viterbi."""

        def step(state: Array, outlook: Array) -> tuple[Array, Array]:
            kind = outlook[state].argmax()
            return jnp.asarray(self.moves)[state, kind], kind

        _, kinds = jax.lax.scan(step, jnp.array(0), self.outlooks(scores))
        return jnp.where(self.kinds == kinds[:, None], scores, -jnp.inf).argmax(axis=-1)
