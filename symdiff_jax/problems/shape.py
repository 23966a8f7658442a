"""What a user knows of a law's shape: where it rises or falls, and the range of its values."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Self

import numpy as np

_MOST_CORNERS = 64


@dataclasses.dataclass(frozen=True, eq=False)
class Shape:
    """It is checked along lines through the data's box, among them its edges.

    Attributes:
        signs: For each column in which the law is monotone, 1 if it rises and -1 if it falls.
        lines: (columns, lines, points).
        directions: The sign that holds along each line, or 0.
    """

    signs: Mapping[int, int]
    low: float
    high: float
    lines: np.ndarray
    directions: np.ndarray

    @classmethod
    def of(
        cls, x: np.ndarray, signs: Mapping[int, int], low: float, high: float, points: int
    ) -> Self:
        """With about so many points for each column that it runs along."""
        rng, (least, most) = np.random.default_rng(0), (x.min(axis=1), x.max(axis=1))
        corners = list(itertools.islice(itertools.product((0, 1), repeat=len(x)), _MOST_CORNERS))
        count = round(points**0.5) if len(x) > 1 else 1
        places = np.vstack([rng.permutation(corners)[:count], rng.random((count // 2, len(x)))])
        lines, directions, half = [], [], points // count // 2
        for k in signs if np.isinf([low, high]).all() else range(len(x)):
            steps = np.linspace(0, 1, half)  # Half follow the rows, which may crowd at one end.
            along = np.sort([*np.quantile(x[k, :8192], steps), *least[k] + steps * np.ptp(x[k])])
            for place in places:
                lines.append(np.tile((least + place * (most - least))[:, None], len(along)))
                lines[-1][k] = along
                directions.append(signs.get(k, 0))
        return cls(signs, low, high, np.stack(lines, axis=1), np.array(directions))

    def rescaled(self, inputs: Callable[[np.ndarray], np.ndarray], y_size: float) -> Self:
        """For other variables, and a target that is divided by `y_size`."""
        lines = inputs(self.points).reshape(-1, *self.lines.shape[1:])
        low, high = sorted([self.low / y_size, self.high / y_size])
        return type(self)(self.signs, low, high, lines, self.directions * np.sign(y_size))

    @functools.cached_property
    def points(self) -> np.ndarray:
        return self.lines.reshape(len(self.lines), -1)

    def margins(self, values: np.ndarray, safety: float = 0.0) -> np.ndarray:
        """From a formula's values at the `points`. All are at least 0 if it has this shape.

        With `safety`, they keep a little away from 0, so that it also holds between the points.
        """
        values, spans = values.reshape(self.lines.shape[1:]), np.diff(self.lines).sum(axis=0)
        rises = np.diff(values) * self.directions[:, None]
        rises -= safety * spans / (spans.sum(axis=1, keepdims=True) + 1e-300)
        bounded = [values - self.low] * (self.low > -np.inf) + [self.high - values] * (
            self.high < np.inf
        )
        parts = [rises[self.directions != 0].ravel(), *(b.ravel() - safety / 50 for b in bounded)]
        return np.nan_to_num(np.concatenate(parts), nan=-1e300)

    def violation(self, values: np.ndarray) -> float:
        """How far the values would have to move."""
        signed = values.reshape(self.lines.shape[1:]) * self.directions[:, None]
        fall = (np.maximum.accumulate(signed, axis=1) - signed).max()
        worst = np.max([fall, self.low - values.min(), values.max() - self.high])
        return float(worst) if worst == worst else np.inf
