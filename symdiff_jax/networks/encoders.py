"""Encoders: each turns a problem's features into one vector, and perhaps one for each variable."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.networks.curve_features import curve_features
from symdiff_jax.networks.draft_features import draft_features
from symdiff_jax.networks.layers import FeedForward, Standardise, dense
from symdiff_jax.networks.transformer import UNSEEN, Block
from symdiff_jax.networks.variable_features import variable_features
from symdiff_jax.synthetic.bivariate import NUM_POINTS
from symdiff_jax.synthetic.general import VOCABULARY
from symdiff_jax.synthetic.problems import Problems

_LINK_WIDTH = 48
_FORGOTTEN_DRAFTS = 0.25  # Hidden in training, so that those problems teach first answers too.


class Encoded(NamedTuple):
    """A problem as an encoder sees it.

    Attributes:
        vector: The whole.
        variables: (..., variables, width), from an encoder that has a state for each.
        slots: (..., slots, width): the whole, the variables and then the draft's tokens.
        bias: (..., slots), which hides the empty ones.
        links: (..., tokens, variables, width), the part that a variable plays at a draft's token.
    """

    vector: Array
    variables: Array | None = None
    slots: Array | None = None
    bias: Array | None = None
    links: Array | None = None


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
    def __call__(self, points: Array, train: bool) -> Encoded:
        width, precision = self.config.encoder_width, self.config.precision
        h = Standardise()(points)
        for multiple in (1, 2, 4):
            h = dense(multiple * width, precision)(h)
            h = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(h))
        return Encoded(
            dense(width, precision)(nn.relu(dense(2 * width, precision)(h.max(axis=-2))))
        )


class CurveEncoder(nn.Module):
    """A residual MLP over least-squares features."""

    config: Config
    features = staticmethod(curve_features)

    @nn.compact
    def __call__(self, features: Array, train: bool) -> Encoded:
        width, precision = self.config.encoder_width, self.config.precision
        h = dense(width, precision)(Standardise()(features))
        for _ in range(self.config.encoder_layers):
            h += FeedForward(width, precision)(h)
        return Encoded(nn.LayerNorm()(h))


class VariableEncoder(nn.Module):
    """Attention among the variables and one token for the whole, biased by features of pairs."""

    config: Config
    features = staticmethod(variable_features)

    @nn.compact
    def __call__(self, features: dict[str, Array], train: bool) -> Encoded:
        config, present = self.config, features["present"]
        h = _variable_states(config, features, config.encoder_layers, 16, train)
        shares = present / present.sum(axis=1, keepdims=True)
        vector = jnp.concatenate([h[:, 0], jnp.einsum("bv,bvw->bw", shares, h[:, 1:])], axis=-1)
        for _ in range(2):
            vector += FeedForward(2 * config.encoder_width, config.precision)(vector)
        return Encoded(nn.LayerNorm()(vector), h[:, 1:])


class DraftEncoder(nn.Module):
    """The same attention over a table and its residuals. A draft's tokens join the last third."""

    config: Config
    features = staticmethod(draft_features)

    @nn.compact
    def __call__(self, features: dict[str, Array], train: bool) -> Encoded:
        config, present, tokens = self.config, features["present"], features["draft"]
        width, precision, joint = config.encoder_width, config.precision, config.encoder_layers // 3
        if train:
            forgotten = jax.random.bernoulli(
                self.make_rng("dropout"), _FORGOTTEN_DRAFTS, (len(tokens), 1)
            )
            tokens = jnp.where(forgotten, 0, tokens)
        written = tokens > 0

        def of_draft(name: str) -> Array:
            array = features[name].astype(jnp.float32)
            return array * written[:, 0].reshape(-1, *[1] * (array.ndim - 1))

        both = {
            name: jnp.concatenate([features[name], of_draft(f"residual_{name}")], axis=-1)
            for name in ("variables", "pairs", "whole")
        }
        both["whole"] = jnp.concatenate([both["whole"], of_draft("sizes"), written[:, :1]], axis=-1)
        layers = config.encoder_layers - joint
        h = _variable_states(config, both | {"present": present}, layers, _LINK_WIDTH, train)

        tests, nodes = of_draft("tests"), of_draft("nodes")
        tests = jnp.concatenate(
            [tests, abs(tests), tests[..., :1] != 0, _waves(tests[..., :1])], -1
        )
        links = nn.relu(dense(_LINK_WIDTH, precision)(tests))
        links *= written[:, :, None, None] & present[:, None, :, None]
        of_variables = dense(_LINK_WIDTH, precision)(h[:, 1:])[:, None]
        parts = [nodes, abs(nodes), _waves(nodes[..., 1:2]), links.sum(2) / 4]
        parts.append((links * of_variables).sum(2) / 2)
        draft = dense(width, precision)(jnp.concatenate(parts, axis=-1))
        initializer = nn.initializers.normal(0.5)
        table = self.param("token_embedding", initializer, (len(VOCABULARY), width))
        draft += nn.one_hot(tokens, len(table)) @ table
        draft += self.param("position_embedding", initializer, (VOCABULARY.length, width))
        variables = h[:, 1:] + dense(width, precision)(links.max(axis=1))

        h = jnp.concatenate([h[:, :1], variables, draft], axis=1)
        filled = jnp.concatenate([present[:, :1], present, written], axis=1)
        bias = jnp.where(filled, 0.0, UNSEEN)
        for _ in range(joint):
            h, _ = Block(config, 2 * width)(h, bias[:, None, None], train)
        h = nn.LayerNorm()(h)
        return Encoded(h[:, 0], h[:, 1 : 1 + present.shape[1]], h, bias, links)


def _variable_states(
    config: Config, features: dict[str, Array], layers: int, pair_width: int, train: bool
) -> Array:
    """A state for the whole, and then one for each variable."""
    width, precision, present = config.encoder_width, config.precision, features["present"]
    pairs = nn.relu(dense(pair_width, precision)(features["pairs"])) * present[:, None, :, None]
    variables = jnp.concatenate([features["variables"], pairs.sum(axis=2) / 4], axis=-1)
    whole = dense(width, precision)(features["whole"])[:, None]
    h = jnp.concatenate([whole, dense(width, precision)(variables) + whole], axis=1)

    biases = dense(config.heads, precision)(pairs).transpose(0, 3, 1, 2)
    biases = jnp.pad(biases, ((0, 0), (0, 0), (1, 0), (1, 0)))
    biases += jnp.pad(jnp.where(present, 0.0, UNSEEN), ((0, 0), (1, 0)))[:, None, None]
    for _ in range(layers):
        h, _ = Block(config, 2 * width)(h, biases, train)
    return nn.LayerNorm()(h)


def _waves(numbers: Array) -> Array:
    """They show a number's fine detail, such as whether it is whole."""
    angles = numbers * jnp.pi * jnp.array([0.5, 1.0, 2.0, 4.0])
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


ENCODERS: dict[str, Any] = {
    "tnet": TNet,
    "curves": CurveEncoder,
    "variables": VariableEncoder,
    "drafts": DraftEncoder,
}
