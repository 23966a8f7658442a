"""Encoders: each turns a problem's features into one vector, and perhaps one for each variable."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.data.bivariate import NUM_POINTS
from symdiff_jax.data.curve_features import curve_features
from symdiff_jax.data.problems import Problems
from symdiff_jax.data.variable_features import variable_features
from symdiff_jax.networks.layers import FeedForward, Standardise, dense
from symdiff_jax.networks.transformer import UNSEEN, Block

_PAIR_WIDTH = 16


class TNet(nn.Module):
    """The paper's encoder: three pointwise blocks, a maximum over points, two dense layers."""

    config: Config

    @staticmethod
    def features(problems: Problems) -> np.ndarray:
        """(problems, points, 3). Short problems repeat their points, which the maximum ignores."""
        points = np.zeros((len(problems), NUM_POINTS, 3), np.float32)
        for index in range(len(problems)):
            x, y = problems.points(index)
            rows = np.arange(NUM_POINTS) % len(y)
            points[index, :, : len(x)], points[index, :, 2] = x.T[rows], y[rows]
        return points

    @nn.compact
    def __call__(self, points: Array, train: bool) -> tuple[Array, None]:
        width, precision = self.config.encoder_width, self.config.precision
        h = Standardise()(points)
        for multiple in (1, 2, 4):
            h = dense(multiple * width, precision)(h)
            h = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(h))
        return dense(width, precision)(nn.relu(dense(2 * width, precision)(h.max(axis=-2)))), None


class CurveEncoder(nn.Module):
    """A residual MLP over least-squares features."""

    config: Config
    features = staticmethod(curve_features)

    @nn.compact
    def __call__(self, features: Array, train: bool) -> tuple[Array, None]:
        width, precision = self.config.encoder_width, self.config.precision
        h = dense(width, precision)(Standardise()(features))
        for _ in range(self.config.encoder_layers):
            h += FeedForward(width, precision)(h)
        return nn.LayerNorm()(h), None


class VariableEncoder(nn.Module):
    """Attention among the variables and one token for the whole, biased by features of pairs."""

    config: Config
    features = staticmethod(variable_features)

    @nn.compact
    def __call__(self, features: dict[str, Array], train: bool) -> tuple[Array, Array]:
        config, present = self.config, features["present"]
        width, precision = config.encoder_width, config.precision
        pairs = (
            nn.relu(dense(_PAIR_WIDTH, precision)(features["pairs"])) * present[:, None, :, None]
        )
        variables = jnp.concatenate([features["variables"], pairs.sum(axis=2) / 4], axis=-1)
        whole = dense(width, precision)(features["whole"])[:, None]
        h = jnp.concatenate([whole, dense(width, precision)(variables) + whole], axis=1)

        biases = dense(config.heads, precision)(pairs).transpose(0, 3, 1, 2)
        biases = jnp.pad(biases, ((0, 0), (0, 0), (1, 0), (1, 0)))
        biases += jnp.pad(jnp.where(present, 0.0, UNSEEN), ((0, 0), (1, 0)))[:, None, None]
        for _ in range(config.encoder_layers):
            h, _ = Block(config, 2 * width)(h, biases, train)
        h = nn.LayerNorm()(h)

        shares = present / present.sum(axis=1, keepdims=True)
        vector = jnp.concatenate([h[:, 0], jnp.einsum("bv,bvw->bw", shares, h[:, 1:])], axis=-1)
        for _ in range(2):
            vector += FeedForward(2 * width, precision)(vector)
        return nn.LayerNorm()(vector), h[:, 1:]


ENCODERS: dict[str, Any] = {"tnet": TNet, "curves": CurveEncoder, "variables": VariableEncoder}
