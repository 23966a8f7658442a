"""The likeliest skeletons and their probabilities, by beam search.

It reveals one token a step from the left, as suffix diffusion and the baseline both allow. Earlier
positions then never change, so a cache makes a whole skeleton cost about one network call.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.generative.grammar import FORBIDDEN, Grammar
from symdiff_jax.generative.process import Decoder
from symdiff_jax.networks.transformer import Cache, empty_caches


class _Beam(NamedTuple):
    """A prefix, with its last token, its log-probability and the grammar's state after it."""

    tokens: Array
    last: Array
    score: Array
    state: Array
    caches: tuple[Cache | None, ...]


def beam_search(
    decoder: Decoder, config: Config, grammar: Grammar, allowed: Array, width: int
) -> tuple[Array, Array]:
    """Token ids as (width, length), the likeliest first, and their log-probabilities.

    Each step is normalised over the tokens that can lead to a valid and `allowed` sequence. If
    there are too few of those, the last rows have a probability of 0.
    """
    length, count = allowed.shape
    can_finish = grammar.outlooks(jnp.where(allowed, 0.0, FORBIDDEN)) > FORBIDDEN / 2
    moves = jnp.asarray(grammar.moves[:, grammar.kinds])

    def extend(beam: _Beam, position: Array) -> tuple[_Beam, Array]:
        (logits,), _, caches = decoder(beam.last[None], caches=beam.caches, start=position)
        is_open = allowed[position] & can_finish[position, beam.state][grammar.kinds]
        scores = beam.score + jax.nn.log_softmax(jnp.where(is_open, logits, FORBIDDEN))
        return beam._replace(caches=caches), jnp.where(is_open, scores, -jnp.inf)

    def step(carry: tuple[_Beam, Array]) -> tuple[_Beam, Array]:
        beams, position = carry
        beams, scores = jax.vmap(extend, (0, None))(beams, position)
        scores, chosen = jax.lax.top_k(scores.ravel(), width)
        parents, last = jnp.divmod(chosen, count)
        tokens, _, _, states, caches = jax.tree.map(lambda array: array[parents], beams)
        tokens = tokens.at[:, position].set(last)
        return _Beam(tokens, last, scores, moves[states, last], caches), position + 1

    def is_unfinished(carry: tuple[_Beam, Array]) -> Array:
        beams, position = carry
        return (position < length) & jnp.any((beams.last > 0) & (beams.score > -jnp.inf))

    def blank(score: Array) -> _Beam:
        tokens = jnp.zeros(length, jnp.int32)
        return _Beam(tokens, jnp.int32(count), score, jnp.int32(0), empty_caches(config, length))

    first = jax.vmap(blank)(jnp.full(width, -jnp.inf).at[0].set(0))
    beams, _ = jax.lax.while_loop(is_unfinished, step, (first, jnp.int32(0)))
    return beams.tokens, beams.score
