"""An encoder and the transformer, as separate submodules so that points are encoded only once."""

from typing import Any, NamedTuple

import flax.linen as nn
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.formulas.postfix import Vocabulary
from symdiff_jax.networks.constant_writer import ConstantWriter, Plan
from symdiff_jax.networks.encoders import ENCODERS, Encoded
from symdiff_jax.networks.layers import dense
from symdiff_jax.networks.transformer import Decoded, Memory, Transformer
from symdiff_jax.synthetic.constant_classes import COEFFICIENTS, EXPONENTS

_PAIRING_WIDTH = 64


class Context(NamedTuple):
    """An encoded problem.

    Attributes:
        blocks: (..., layers, width), the encoder's vector through each block's own projection.
        memory: What the transformer attends to, from an encoder that has slots.
        problem: The encoder's own result, from which constants are predicted.
    """

    blocks: Array
    memory: Memory | None = None
    problem: Encoded | None = None


class ConstantHead(nn.Module):
    """Logits for each leaf's coefficient, and for its exponent of each variable."""

    config: Config

    @nn.compact
    def __call__(self, leaves: Array, variables: Array) -> tuple[Array, Array]:
        precision, width = self.config.precision, _PAIRING_WIDTH
        of_leaf = dense(2 * width, precision)(leaves)[..., :, None, :]
        of_variable = dense(2 * width, precision)(variables)[..., None, :, :]
        paired = of_leaf[..., :width] * of_variable[..., :width]
        paired = nn.relu(paired + of_leaf[..., width:] + of_variable[..., width:])
        coefficients = dense(len(COEFFICIENTS), precision, "coefficient_output")(leaves)
        return coefficients, dense(len(EXPONENTS), precision, "exponent_output")(paired)


class Network(nn.Module):
    config: Config
    vocabulary: Vocabulary

    def setup(self) -> None:
        config = self.config
        self.encoder = ENCODERS[config.encoder](config)
        self.projections = dense(config.layers * config.width, config.precision)
        self.transformer = Transformer(config, len(self.vocabulary), self.vocabulary.length)
        self.constant_head = ConstantHead(config)
        self.memories = dense(2 * config.width, config.precision)
        self.constant_writer = ConstantWriter(config, self.vocabulary)

    def encode(self, features: Any, train: bool = False) -> Context:
        problem = self.encoder(features, train)
        shape = *problem.vector.shape[:-1], self.config.layers, -1
        memory = (
            None if problem.slots is None else Memory(self.memories(problem.slots), problem.bias)
        )
        return Context(self.projections(problem.vector).reshape(shape), memory, problem)

    def decode(self, tokens: Array, context: Context, **options: Any) -> Decoded:
        """See `Transformer.__call__`."""
        return self.transformer(tokens, context.blocks, memory=context.memory, **options)

    def constants(self, states: Array, places: Array, context: Context) -> tuple[Array, Array]:
        """`ConstantHead`'s logits for the leaves at `places`, from the transformer's states."""
        assert context.problem and context.problem.variables is not None
        leaves = nn.one_hot(places, states.shape[-2]) @ states
        return self.constant_head(leaves, context.problem.variables)

    def plan(self, tokens: Array, places: Array, context: Context) -> Plan:
        """How a model that reads drafts would write the constants of the leaves at `places`."""
        assert context.problem
        return self.constant_writer(tokens, places, context.problem)
