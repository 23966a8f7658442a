"""Absorbing-state diffusion: noise hides tokens behind a mask, and denoising reveals them."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.generative.process import (
    Decoder,
    Sampling,
    Trace,
    cross_entropy,
    run_steps,
    spread_times,
)


@dataclasses.dataclass(frozen=True)
class MaskedDiffusion:
    """The masks show how noisy a sequence is, so the network needs no time."""

    config: Config
    num_tokens: int  # Also the mask's id.

    def loss(self, decoder: Decoder, key: Array, tokens: Array) -> Array:
        """The variational bound, in nats a formula."""
        count_key, order_key = jax.random.split(key)
        batch, length = tokens.shape
        counts = jnp.ceil(spread_times(count_key, batch) * length)
        hidden = _ranks(jax.random.uniform(order_key, tokens.shape)) < counts[:, None]
        logits = decoder(jnp.where(hidden, self.num_tokens, tokens)).logits
        return (cross_entropy(logits, tokens) * hidden).sum(axis=-1) * length / counts

    def corrupt(self, key: Array, tokens: Array, steps: int) -> Array:
        hidden = jax.random.uniform(key, tokens.shape) < jnp.linspace(0, 1, steps + 1)[:, None]
        return jnp.where(hidden, self.num_tokens, tokens)

    def sample(self, decoder: Decoder, key: Array, sampling: Sampling) -> Trace:
        held = sampling.held
        steps = min(sampling.steps, len(held))

        def step(tokens: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            key, index = inputs
            hidden = tokens == self.num_tokens
            revealed = jax.nn.one_hot(tokens, self.num_tokens) > 0
            allowed = jnp.where(hidden[:, None], sampling.allowed, revealed)
            logits = jnp.where(allowed, self.predict(decoder, tokens), -jnp.inf)
            reveal = self.to_reveal(jax.nn.softmax(logits), hidden, steps - index)
            scores = jnp.where(reveal[:, None], sampling.scores(key, logits), 0.0)
            clean = sampling.choose(scores, allowed)
            return jnp.where(reveal, clean, tokens), logits

        first = jnp.where(held, sampling.allowed.argmax(axis=-1), self.num_tokens)
        return run_steps(step, first, (jax.random.split(key, steps), jnp.arange(steps)))

    def predict(self, decoder: Decoder, tokens: Array) -> Array:
        """The logits of the clean tokens."""
        return decoder(tokens).logits

    def to_reveal(self, probabilities: Array, hidden: Array, steps_left: Array) -> Array:
        """The surest positions, up to an equal share of the doubt that is left."""
        entropy = jax.scipy.special.entr(probabilities).sum(axis=-1)
        doubt = jnp.sqrt(entropy + 1e-4) * hidden
        surer = ((entropy < entropy[:, None]) * doubt).sum(axis=-1)
        # It leaves one for each later step if it can, so as many steps as positions are exact.
        spared = _ranks(jnp.where(hidden, -entropy, jnp.inf)) < steps_left - 1
        return hidden & ((surer * steps_left <= doubt.sum()) & ~spared | (surer == 0))


def _ranks(scores: Array) -> Array:
    """How many scores along the last axis lie below each one."""
    return (scores[..., None, :] < scores[..., None]).sum(axis=-1)
