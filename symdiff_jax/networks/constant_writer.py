"""Writes a skeleton's constants in turn: each leaf's exponents, and then its coefficient.

Each sees those before it, so two leaves can share out the variables between them. A leaf can also
copy from the leaf of the draft that it attends to.
"""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.formulas.postfix import Vocabulary
from symdiff_jax.networks.encoders import Encoded
from symdiff_jax.networks.layers import dense
from symdiff_jax.networks.transformer import UNSEEN, Memory, Transformer
from symdiff_jax.synthetic.constant_classes import WRITTEN, WRITTEN_EXPONENTS

_WIDTH = 96
_IS_EXPONENT = np.arange(len(WRITTEN)) < len(WRITTEN_EXPONENTS)


class Plan(NamedTuple):
    """All that does not depend on the constants. A column is a variable, or else the coefficient.

    Attributes:
        bases: (..., leaves, columns, width), the start of each constant's hidden state.
        leaves: (..., leaves, 2, width), gates with which a leaf stores and recalls constants.
        columns: (..., columns, 2, width), the same for a column.
        weights: The classes' embedding, and three layers.
    """

    bases: Array
    leaves: Array
    columns: Array
    weights: dict[str, Array]

    def logits(self, classes: Array) -> Array:
        """Of every constant, given those before it. A class of -1 is no constant."""
        embedded = nn.one_hot(classes, len(WRITTEN)) @ self.weights["embedding"]
        leaves, columns = self.leaves[..., :, None, :, :], self.columns[..., None, :, :, :]
        down, across = embedded * leaves[..., 0, :], embedded * columns[..., 0, :]
        both = (down * columns[..., 0, :]).sum(axis=-2, keepdims=True)
        sums = _before(down, -3), _before(across, -2), _before(both, -3)
        return self._logits(self.bases, leaves, columns, *sums)

    def draw(self, key: Array, warmth: Array, wanted: Array, leaves: Any, variables: Any) -> Array:
        """One skeleton's classes, where (leaves, columns) are `wanted`, within these counts."""
        last = wanted.shape[1] - 1

        def step(index: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            classes, down, across, both, pending = carry
            leaf, place = jnp.divmod(index, variables + 1)
            is_end = place == variables
            column = jnp.where(is_end, last, place)
            gates = self.leaves[leaf], self.columns[column]
            logits = self._logits(self.bases[leaf, column], *gates, down[column], across, both)
            logits += warmth * jax.random.gumbel(jax.random.fold_in(key, index), logits.shape)
            chosen = jnp.where(is_end != _IS_EXPONENT, logits, UNSEEN).argmax()
            embedded = self.weights["embedding"][chosen] * wanted[leaf, column]
            pending += embedded * gates[0][0] * gates[1][0]
            return (
                classes.at[leaf, column].set(jnp.where(wanted[leaf, column], chosen, -1)),
                down.at[column].add(embedded * gates[0][0]),
                jnp.where(is_end, 0.0, across + embedded * gates[1][0]),
                jnp.where(is_end, pending, both),
                pending,
            )

        empty = jnp.zeros(_WIDTH)
        first = jnp.full(wanted.shape, -1), jnp.zeros((last + 1, _WIDTH)), empty, empty, empty
        return jax.lax.fori_loop(0, leaves * (variables + 1), step, first)[0]

    def _logits(
        self, base: Array, leaf: Array, column: Array, down: Array, across: Array, both: Array
    ) -> Array:
        """From the sums over this column, over this leaf and over all the leaves before."""
        recalled = down * leaf[..., 1, :], across * column[..., 1, :], both * column[..., 1, :]
        h = nn.relu(base + jnp.concatenate(recalled, axis=-1) @ self.weights["recall"] / 2)
        return (h + nn.relu(h @ self.weights["hidden"])) @ self.weights["output"]


def _before(array: Array, axis: int) -> Array:
    return jnp.cumsum(array, axis % array.ndim) - array


class ConstantWriter(nn.Module):
    """A transformer of half the depth reads the finished skeleton both ways."""

    config: Config
    vocabulary: Vocabulary

    @nn.compact
    def __call__(self, tokens: Array, places: Array, problem: Encoded) -> Plan:
        vector, variables, slots, bias, links = problem
        assert not (variables is None or slots is None or bias is None or links is None)
        config = dataclasses.replace(self.config, layers=-(-self.config.layers // 2))

        def project(array: Array, *shape: int) -> Array:
            flat = dense(int(np.prod(shape)), config.precision)(array)
            return flat.reshape(*array.shape[:-1], *shape)

        reader = Transformer(config, len(self.vocabulary), self.vocabulary.length)
        memory = Memory(project(slots, 2 * config.width), bias)
        reads = (tokens > 0)[..., None, :]
        context = project(vector, config.layers, config.width)
        states = reader(tokens, context, reads=reads, memory=memory).states
        states = nn.one_hot(places, states.shape[-2]) @ states

        draft = slice(1 + variables.shape[-2], None)
        keys = project(slots[..., draft, :], _WIDTH).swapaxes(-1, -2)
        shares = nn.softmax(project(states, _WIDTH) @ keys * _WIDTH**-0.5 + bias[..., None, draft])
        copied = project(jnp.einsum("...lt,...tvw->...lvw", shares, links), _WIDTH)
        coefficient = project(shares @ slots[..., draft, :], 1, _WIDTH)

        leaves = project(states, 4, _WIDTH)
        columns = [project(variables, 4, _WIDTH), project(vector, 1, 4, _WIDTH)]
        of_columns = jnp.concatenate(columns, axis=-3)
        a, b = leaves[..., :, None, :, :], of_columns[..., None, :, :, :]
        bases = a[..., 2, :] * b[..., 2, :] + a[..., 3, :] + b[..., 3, :]
        bases = (bases + jnp.concatenate([copied, coefficient], axis=-2)) / 2
        layer = nn.initializers.lecun_normal()
        weights = {
            "embedding": self.param(
                "embedding", nn.initializers.normal(0.5), (len(WRITTEN), _WIDTH)
            ),
            "recall": self.param("recall", layer, (3 * _WIDTH, _WIDTH)),
            "hidden": self.param("hidden", layer, (_WIDTH, _WIDTH)),
            "output": self.param("output", layer, (_WIDTH, len(WRITTEN))),
        }
        return Plan(bases, leaves[..., :2, :], of_columns[..., :2, :], weights)
