"""A table as the search sees it, in natural units, and the noise models that it may follow."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from symdiff_jax.data.units import typical_sizes
from symdiff_jax.fitting.likelihood import RESOLUTION, Data, warp_all

SEARCH_ROWS = 1024
FINISHING_ROWS = 8192  # The front is compared on these. Only the choice is fitted to more.
_KNEE_QUANTILES = (0.0, 0.15, 0.5, 0.85, 0.97)
_ROUNDING = 1e-14


class Noise(NamedTuple):
    """One noise model, and what the target costs under it when nothing is explained.

    Attributes:
        data: The points that it covers, with its knee.
        outliers: The rows that it leaves out as gross errors.
        total: The warped and weighted sum of squares about the mean.
        nats: The cost of all the rows, up to a constant that all models share.
    """

    data: Data
    outliers: tuple[int, ...]
    total: float
    nats: float

    @classmethod
    def of(cls, whole: Data, outliers: tuple[int, ...] = ()) -> "Noise":
        data, left_out = whole.without(outliers), whole.y[list(outliers)]
        warped, slopes = warp_all(data.y, data.knee)
        shares = data.weights / data.weights.max()
        deviations = data.weights * (warped - np.average(warped, weights=shares**2))
        # A spread that only rounding could cause is no spread.
        floor = (_ROUNDING / RESOLUTION) ** 2 * np.sum((data.weights * warped) ** 2) + 1e-250
        total, rows = max(float(deviations @ deviations), float(floor)), len(data.y)
        nats = 0.5 * rows * np.log(total / rows) - np.log(slopes).sum()
        nats += np.log((np.abs(left_out) + np.abs(data.y).mean()) * 20 * len(whole.y)).sum()
        return cls(data, outliers, total, float(nats))

    def error(self, loss: float) -> float:
        """The log of the residuals' typical size, which compares across noise models."""
        return self.nats / len(self.data.y) + 0.5 * math.log(max(loss / self.total, RESOLUTION**2))

    def loss(self, error: float) -> float:
        return self.total * math.exp(2 * min(error - self.nats / len(self.data.y), 100))


@dataclasses.dataclass(frozen=True)
class Task:
    """Rows are in a random order, so the first ones are a fair sample.

    Attributes:
        data: The first rows, in natural units.
        x_sizes: What each column was divided by: negative if it has no positive value.
        y_size: Likewise for the target.
        positive: Which columns then are above zero in every row of the table.
        signed: Which are below zero in some row.
        knees: Those of the noise models to try, from additive to ever more nearly proportional.
    """

    data: Data
    x_sizes: np.ndarray
    y_size: float
    positive: list[bool]
    signed: np.ndarray
    knees: list[float]

    @classmethod
    def of(cls, table: Data, additive: bool = False) -> "Task":
        x, y, weights, _ = table.head(FINISHING_ROWS)
        x_sizes, y_size = np.abs(typical_sizes(x)), float(typical_sizes(y))
        x_sizes = np.where(table.x.max(axis=1) > 0, x_sizes, -x_sizes)
        least = np.where(x_sizes > 0, table.x.min(axis=1), -table.x.max(axis=1))
        data = Data.of(x / x_sizes[:, None], y / y_size, weights / typical_sizes(weights))
        knees = [np.inf] if additive else _knees(data.y)
        return cls(data, x_sizes, y_size, (least > 0).tolist(), least < 0, knees)

    @property
    def num_variables(self) -> int:
        return len(self.data.x)

    def head(self, rows: int) -> "Task":
        return dataclasses.replace(self, data=self.data.head(rows))

    def noises(self, outliers: tuple[int, ...] = ()) -> list[Noise]:
        return [Noise.of(self.data._replace(knee=knee), outliers) for knee in self.knees]


def _knees(y: np.ndarray) -> list[float]:
    sizes, knees = np.abs(y[y != 0]), [np.inf]
    if len(sizes):
        levels = np.quantile(sizes, _KNEE_QUANTILES, method="lower")
        # A knee far below a zero crossing would reward any formula that only gets the signs right.
        levels[0] = levels[0] / 4 if y.min() > 0 else levels[1]
        for knee in levels[::-1].tolist():
            if knee < min(knees[-1], sizes.max()) / 3:
                knees.append(knee)
    return knees
