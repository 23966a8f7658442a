"""The baseline: tokens from left to right, decoded with a key-value cache."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.generative.grammar import FORBIDDEN
from symdiff_jax.generative.process import Decoder, Sampling, Trace, cross_entropy
from symdiff_jax.networks.transformer import empty_caches


@dataclasses.dataclass(frozen=True)
class Autoregression:
    config: Config
    num_tokens: int  # Also the id of the token that starts every input.

    def loss(self, decoder: Decoder, key: Array, tokens: Array) -> Array:
        """The negative log-likelihood, in nats a formula."""
        logits = decoder(jnp.insert(tokens[:, :-1], 0, self.num_tokens, axis=1)).logits
        return cross_entropy(logits, tokens).sum(axis=-1)

    def sample(self, decoder: Decoder, key: Array, sampling: Sampling) -> Trace:
        """Held tokens to the right constrain the grammar, but the network cannot see them."""
        grammar, length = sampling.grammar, len(sampling.allowed)
        if grammar:
            weights = jnp.where(sampling.allowed, 0.0, FORBIDDEN)
            can_finish = grammar.outlooks(weights) > FORBIDDEN / 2

        def step(carry: Any, inputs: tuple[Array, Array]) -> tuple[Any, Any]:
            (previous, state, caches), (position, noise) = carry, inputs
            (logits,), _, caches = decoder(previous[None], caches=caches, start=position)
            allowed = sampling.allowed[position]
            if grammar:
                allowed &= can_finish[position, state][grammar.kinds]
            token = jnp.where(allowed, logits + noise, FORBIDDEN).argmax()
            if grammar:
                state = jnp.asarray(grammar.moves[:, grammar.kinds])[state, token]
            return (token, state, caches), (token, jax.nn.softmax(logits))

        first = jnp.asarray(self.num_tokens), 0, empty_caches(self.config, length)
        inputs = jnp.arange(length), sampling.scores(key, jnp.zeros(sampling.allowed.shape))
        _, (tokens, probabilities) = jax.lax.scan(step, first, inputs)
        written = jnp.arange(length) < jnp.arange(length + 1)[:, None]
        # A step predicts only its own position. Earlier ones are certain and later ones unknown.
        known = jnp.where(written[:-1, :, None], jax.nn.one_hot(tokens, self.num_tokens), jnp.nan)
        predicted = jnp.where(jnp.eye(length, dtype=bool)[..., None], probabilities, known)
        return Trace(jnp.where(written, tokens, self.num_tokens), predicted)
