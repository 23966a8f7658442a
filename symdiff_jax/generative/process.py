"""The interface through which training and search meet diffusion and autoregression."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jax import Array

from symdiff_jax.generative.grammar import FORBIDDEN, Grammar
from symdiff_jax.networks.transformer import Decoded

# The network with its weights and the encoded points bound: see `Transformer.__call__`.
Decoder = Callable[..., Decoded]


class Trace(NamedTuple):
    """Every step of a sample, as arrays.

    Attributes:
        tokens: (steps + 1, length), from pure noise to the sample. A masked or unwritten position
            holds the vocabulary's size.
        probabilities: (steps, length, tokens), the clean tokens as each step predicted them.
    """

    tokens: Array
    probabilities: Array


@dataclasses.dataclass(frozen=True)
class Sampling:
    """How to draw one sequence.

    Attributes:
        allowed: (length, tokens), what may stand at each position. A single choice holds a token.
        temperature: Divides the logits. 0 takes the most likely tokens.
        steps: Network calls, for diffusion.
        grammar: Makes every sample valid postfix, if given.
    """

    allowed: Array
    temperature: Array
    steps: int
    grammar: Grammar | None

    @property
    def held(self) -> Array:
        return self.allowed.sum(axis=-1) == 1

    def scores(self, key: Array, logits: Array) -> Array:
        """Logits with Gumbel noise, so that the highest score at a position is a sample."""
        return logits + self.temperature * jax.random.gumbel(key, logits.shape)

    def choose(self, scores: Array, allowed: Array) -> Array:
        """The best token at each position, changed as little as the grammar demands.

        Conditioning independent positions on validity instead would favour short formulas.
        """
        scores = jnp.where(allowed, scores, FORBIDDEN)
        return self.grammar.best(scores) if self.grammar else scores.argmax(axis=-1)


class Process(Protocol):
    def loss(self, decoder: Decoder, key: Array, tokens: Array) -> Array:
        """The loss of each sequence in a (batch, length) array."""

    def sample(self, decoder: Decoder, key: Array, sampling: Sampling) -> Trace:
        """One sequence, in one compiled loop. The model maps this over problems and candidates."""


@runtime_checkable
class Diffusion(Process, Protocol):
    def corrupt(self, key: Array, tokens: Array, steps: int) -> Array:
        """One run of the forward process as (steps + 1, length), from `tokens` to pure noise."""


def cross_entropy(logits: Array, tokens: Array) -> Array:
    """A token of -1 costs nothing."""
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(tokens, logits.shape[-1])).sum(axis=-1)


def spread_times(key: Array, count: int) -> Array:
    """Times in (0, 1], each uniform but together evenly spaced, which steadies a batch's loss."""
    return 1 - (jax.random.uniform(key) + jnp.arange(count) / count) % 1


def run_steps(
    step: Callable[[Array, Any], tuple[Array, Array]], first: Array, inputs: Any
) -> Trace:
    """Scans `step(tokens, input) -> (tokens, logits)`, and keeps what each step made."""

    def keep(tokens: Array, step_input: Any) -> tuple[Array, Any]:
        tokens, logits = step(tokens, step_input)
        return tokens, Trace(tokens, jax.nn.softmax(logits))

    steps: Trace = jax.lax.scan(keep, first, inputs)[1]
    return steps._replace(tokens=jnp.concatenate([first[None], steps.tokens]))
