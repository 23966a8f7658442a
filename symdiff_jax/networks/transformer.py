"""The one transformer. Diffusion runs it unmasked with a time; autoregression runs it causally."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.networks.layers import FeedForward, dense

# Keys and values of the tokens so far, in one block: each is (heads, length, head width).
type Cache = tuple[Array, Array]
UNSEEN = -1e30  # The attention bias that hides a position.
_TIME_FREQUENCIES = 16


class Decoded(NamedTuple):
    logits: Array
    states: Array
    caches: tuple[Cache | None, ...]


class Memory(NamedTuple):
    """What every position may attend to, besides the sequence.

    Attributes:
        states: (..., slots, 2 * width), keys and values that all blocks share.
        bias: (..., slots), which hides the empty slots.
    """

    states: Array
    bias: Array


class Block(nn.Module):
    """Pre-norm self-attention and MLP, on (..., positions, width)."""

    config: Config
    feed_forward: int

    @nn.compact
    def __call__(
        self,
        h: Array,
        bias: Array | None,
        train: bool,
        cache: Cache | None = None,
        start: Any = 0,
        memory: Memory | None = None,
    ) -> tuple[Array, Cache | None]:
        config, width = self.config, h.shape[-1]
        dropout = nn.Dropout(config.dropout, deterministic=not train)
        projected = dense(3 * width, config.precision)(nn.LayerNorm()(h))
        queries, keys, values = _by_head(projected, 3, config.heads)
        if cache is not None:
            keys = jax.lax.dynamic_update_slice_in_dim(cache[0], keys, start, 1)
            values = jax.lax.dynamic_update_slice_in_dim(cache[1], values, start, 1)
            cache = keys, values
        queries *= queries.shape[-1] ** -0.5
        scores = _compare(queries, keys) + (0 if bias is None else bias)
        if memory is None:
            mixed = _mix(nn.softmax(scores), values)
        else:
            cues, contents = _by_head(memory.states, 2, config.heads)
            recalled = _compare(queries, cues) + memory.bias[..., None, None, :]
            shares = nn.softmax(jnp.concatenate([scores, recalled], axis=-1))
            own, others = jnp.split(shares, [scores.shape[-1]], axis=-1)
            mixed = _mix(own, values) + _mix(others, contents)
        h += dropout(dense(width, config.precision)(mixed.reshape(h.shape)))
        return h + dropout(FeedForward(self.feed_forward, config.precision)(h)), cache


def _by_head(states: Array, parts: int, heads: int) -> list[Array]:
    """Each part of the last axis, as (..., heads, positions, head width)."""
    split = jnp.split(states, parts, axis=-1)
    return [part.reshape(*part.shape[:-1], heads, -1).swapaxes(-2, -3) for part in split]


def _compare(queries: Array, keys: Array) -> Array:
    return jnp.einsum("...hqd,...hkd->...hqk", queries, keys)


def _mix(shares: Array, values: Array) -> Array:
    return jnp.einsum("...hqk,...hkd->...qhd", shares, values)


class Transformer(nn.Module):
    """Tokens in, logits out. The input may also hold the token `num_tokens`: a mask, or a start."""

    config: Config
    num_tokens: int
    length: int

    @nn.compact
    def __call__(
        self,
        tokens: Array,
        context: Array,
        time: Array | None = None,
        train: bool = False,
        caches: tuple[Cache, ...] | None = None,
        start: Array | int = 0,
        reads: Array | None = None,
        memory: Memory | None = None,
    ) -> Decoded:
        """Reads a sequence, or with caches a part of one.

        Args:
            tokens: (..., positions), the part of a sequence that begins at `start`.
            context: (..., layers, width), the vector to add in each block.
            time: (...), the diffusion time in [0, 1], if the process has one.
            train: Whether to drop out.
            caches: From `empty_caches` or an earlier call, for one sequence.
            start: The position of the first token.
            reads: (..., positions, positions), which positions each may attend to.
            memory: From an encoder that has one.
        """
        config, positions = self.config, start + jnp.arange(tokens.shape[-1])
        initializer = nn.initializers.normal(0.5)
        table = self.param("token_embedding", initializer, (self.num_tokens + 1, config.width))
        places = self.param("position_embedding", initializer, (self.length, config.width))
        h = nn.one_hot(tokens, len(table)) @ table + places[positions]
        if time is not None:
            angles = time[..., None, None] * jnp.geomspace(1, 100, _TIME_FREQUENCIES)
            waves = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)
            h += nn.Dense(config.width, name="time_embedding")(waves)

        if reads is None and (caches or config.model == "autoregressive"):
            reads = jnp.arange(self.length) <= positions[:, None]
        bias = None if reads is None else jnp.where(reads, 0.0, UNSEEN)[..., None, :, :]
        new_caches = []
        for layer in range(config.layers):
            h += context[..., layer, None, :]
            block = Block(config, config.feed_forward)
            h, cache = block(h, bias, train, caches[layer] if caches else None, start, memory)
            new_caches.append(cache)
        h = nn.LayerNorm()(h)
        return Decoded(nn.Dense(self.num_tokens, name="output")(h), h, tuple(new_caches))


def empty_caches(config: Config, length: int) -> tuple[Cache, ...]:
    empty = jnp.zeros((config.heads, length, config.width // config.heads))
    return ((empty, empty),) * config.layers
