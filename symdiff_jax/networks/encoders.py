"""Encoders: each turns a problem's features into one vector."""

import flax.linen as nn
import numpy as np
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.data.bivariate import NUM_POINTS
from symdiff_jax.data.curve_features import curve_features
from symdiff_jax.data.problems import Problems
from symdiff_jax.networks.layers import FeedForward, Standardise, dense


class TNet(nn.Module):
    """The paper's encoder: three pointwise blocks, a maximum over the points and two dense layers."""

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
    def __call__(self, points: Array, train: bool) -> Array:
        width, dtype = self.config.encoder_width, self.config.precision
        h = Standardise()(points)
        for multiple in (1, 2, 4):
            h = dense(multiple * width, dtype)(h)
            h = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(h))
        return dense(width, dtype)(nn.relu(dense(2 * width, dtype)(h.max(axis=-2))))


class CurveEncoder(nn.Module):
    """A residual MLP over least-squares features."""

    config: Config
    features = staticmethod(curve_features)

    @nn.compact
    def __call__(self, features: Array, train: bool) -> Array:
        width, dtype = self.config.encoder_width, self.config.precision
        h = dense(width, dtype)(Standardise()(features))
        for _ in range(self.config.encoder_layers):
            h += FeedForward(width, dtype)(h)
        return nn.LayerNorm()(h)


ENCODERS: dict[str, type[TNet | CurveEncoder]] = {"tnet": TNet, "curves": CurveEncoder}
