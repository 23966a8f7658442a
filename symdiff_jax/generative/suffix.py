"""Masked diffusion that hides a formula from its end, and so reveals it from its start.

Each position predicts the token after it. One in the clean prefix reads only to its left, so a
single training pass teaches every prefix. From the first mask on, a position also reads the clean
tokens to its right, which lets the model fill in any part.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from symdiff_jax.generative.masked import MaskedDiffusion
from symdiff_jax.generative.process import Decoder, cross_entropy, spread_times

_CLEAN_SHARE = 1 / 3  # Of training formulas, those with no mask at all.
_HOLE_SHARE, _SCATTERED_SHARE = 0.25, 0.15  # Of the others. The rest lose their whole suffix.
_LONGEST_HOLE = 9
_FAR_WEIGHT = 0.3  # Of the loss at a mask that follows another.
_SURE = 0.05  # The nats of entropy that a step may take on after its first token, unforced.


@dataclasses.dataclass(frozen=True)
class SuffixDiffusion(MaskedDiffusion):
    def loss(self, decoder: Decoder, key: Array, tokens: Array) -> Array:
        """The cross-entropy of the clean prefix and of the masked tokens, in nats a formula."""
        time_key, kind_key, size_key, mask_key = jax.random.split(key, 4)
        batch, length = tokens.shape
        ends = (tokens > 0).sum(axis=-1) + 1
        first = jnp.floor(spread_times(time_key, batch) * ends / (1 - _CLEAN_SHARE))
        offsets = jnp.arange(length) - first[:, None]
        kinds, sizes = (jax.random.uniform(k, (batch, 1)) for k in (kind_key, size_key))
        scattered = jax.random.uniform(mask_key, tokens.shape) < sizes
        later = jnp.select(
            [kinds < _HOLE_SHARE, kinds < _HOLE_SHARE + _SCATTERED_SHARE],
            [offsets < sizes * _LONGEST_HOLE, scattered],
            True,
        )
        hidden = (offsets == 0) | ((offsets > 0) & later)
        logits = self.predict(decoder, jnp.where(hidden, self.num_tokens, tokens))
        weights = jnp.where(offsets <= 0, 1.0, _FAR_WEIGHT * hidden / jnp.sqrt(abs(offsets)))
        return (cross_entropy(logits, tokens) * weights).sum(axis=-1)

    def corrupt(self, key: Array, tokens: Array, steps: int) -> Array:
        kept = jnp.linspace((tokens > 0).sum(), 0, steps + 1).round().at[0].set(len(tokens))
        return jnp.where(jnp.arange(len(tokens)) < kept[:, None], tokens, self.num_tokens)

    def predict(self, decoder: Decoder, tokens: Array) -> Array:
        inputs = jnp.insert(tokens[..., :-1], 0, self.num_tokens, axis=-1)
        places = jnp.arange(tokens.shape[-1])
        past_prefix = jnp.cumsum(tokens == self.num_tokens, axis=-1) > 0
        clean = inputs != self.num_tokens
        reads = (places <= places[:, None]) | (past_prefix[..., None] & clean[..., None, :])
        return decoder(inputs, reads=reads).logits

    def to_reveal(self, probabilities: Array, hidden: Array, steps_left: Array) -> Array:
        """The first masks: as many as are sure, and enough to finish in the steps that are left."""
        entropy = jax.scipy.special.entr(probabilities).sum(axis=-1)
        ranks = jnp.cumsum(hidden) - 1
        sure = jnp.cumsum(entropy * hidden * (ranks > 0)) < _SURE
        unwritten = ((1 - probabilities[:, 0]) * hidden).sum()
        due = ranks < jnp.floor((unwritten + 1) / steps_left)
        return hidden & (sure | due | (steps_left == 1))
