"""An encoder and the transformer, as separate submodules so that points are encoded only once."""

from typing import Any

import flax.linen as nn
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.expressions.postfix import Vocabulary
from symdiff_jax.networks.encoders import ENCODERS
from symdiff_jax.networks.layers import dense
from symdiff_jax.networks.transformer import Transformer


class Network(nn.Module):
    config: Config
    vocabulary: Vocabulary

    def setup(self) -> None:
        config = self.config
        self.encoder = ENCODERS[config.encoder](config)
        self.projections = dense(config.layers * config.width, config.precision)
        self.transformer = Transformer(config, len(self.vocabulary), self.vocabulary.length)

    def encode(self, features: Array, train: bool = False) -> Array:
        """The encoder's vector through each block's own projection: (..., layers, width)."""
        projected = self.projections(self.encoder(features, train))
        return projected.reshape(*projected.shape[:-1], self.config.layers, -1)

    def decode(self, tokens: Array, context: Array, **options: Any) -> Any:
        """See `Transformer.__call__`."""
        return self.transformer(tokens, context, **options)
