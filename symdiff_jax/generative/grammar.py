"""Draws a whole sequence from per-position logits, conditioned on being valid postfix.

The grammar is an automaton whose state is the stack's depth, with one more state for the padding
after the end. Tokens of one arity move it alike, so the work is done on four kinds of token.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from symdiff_jax.expressions.postfix import ARITIES, Vocabulary

FORBIDDEN = -1e30  # A log weight of zero that survives arithmetic.
_PADDING = 3  # The kinds 0 to 2 are arities.


def categorical(chance: Array, logits: Array) -> Array:
    """Samples the last axis by its inverse distribution function, for `chance` uniform in [0, 1)."""
    weights = jnp.exp(logits - logits.max(axis=-1, keepdims=True))
    below = weights @ np.triu(np.ones((logits.shape[-1],) * 2, np.float32))
    passed = (below > chance[..., None] * 0.999999 * below[..., -1:]) & (weights > 0)
    return jnp.argmax(passed, axis=-1)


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

    def kind_logits(self, logits: Array) -> Array:
        """The total log weight of each kind: (length, tokens) to (length, 4)."""
        groups = [logits[:, self.kinds == kind] for kind in range(4)]
        return jnp.stack([jax.nn.logsumexp(group, axis=-1) for group in groups], axis=-1)

    def outlooks(self, kind_logits: Array) -> Array:
        """For each (position, state, kind), the log weight of the valid endings that it begins."""

        def step(later: Array, weights: Array) -> tuple[Array, Array]:
            outlook = jnp.maximum(weights + later[self.moves], FORBIDDEN)
            return jax.nn.logsumexp(outlook, axis=-1), outlook

        final = np.full(len(self.moves), FORBIDDEN, np.float32)
        final[[1, -2]] = 0
        return jax.lax.scan(step, jnp.asarray(final), kind_logits, reverse=True)[1]

    def draw(self, key: Array, logits: Array) -> Array:
        """A valid sequence, with probability proportional to the product of its tokens' weights."""

        def step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            chance, outlook = inputs
            kind = categorical(chance, outlook[state])
            return jnp.asarray(self.moves)[state, kind], kind

        chances = jax.random.uniform(key, (2, len(logits)))
        _, kinds = jax.lax.scan(step, 0, (chances[0], self.outlooks(self.kind_logits(logits))))
        return categorical(chances[1], jnp.where(self.kinds == kinds[:, None], logits, -jnp.inf))
