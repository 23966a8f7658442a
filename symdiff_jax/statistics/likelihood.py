"""A noise model bound to rows: what a fit minimises, and what the data then cost in nats.

Gross errors are a component of it. Such a row is drawn from a broad distribution, whatever the
formula says, so it is left out of the fit and paid for apart.
"""

import dataclasses
import math
from collections.abc import Iterable
from typing import Self

import numpy as np

from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.roles import COEFFICIENT, roles
from symdiff_jax.statistics.evidence import RESOLUTION, fine_tuning, misfit
from symdiff_jax.statistics.noise import ABSOLUTE, FAMILIES, LOGNORMAL, RELATIVE, Data, Noise

_ONE_SIDED = 0.95  # The share of positive rows that relative noise needs.
_ROUNDING = 1e-14  # Of y itself. A spread below this is no spread.
_DEPTH = 1e-140  # Of a knee below the largest y, so that their ratio can be squared.
_KNEE_QUANTILES = (0.0, 0.15, 0.5, 0.85, 0.97)
_NOISE_NATS = {LOGNORMAL: 1.0, RELATIVE: 2.0}  # The prior over noise models.
_GROSS_NATS = 3.0  # What a gross error costs, beyond naming its row and its value.


@dataclasses.dataclass(frozen=True, eq=False)
class Likelihood:
    """See `evidence` for the notation.

    Attributes:
        whole: All the rows, with their noise model.
        data: Those that it fits.
        outliers: The rows that it takes for gross errors, counted among all.
        total: T, which is about the loss of the best constant.
        floor: The least variance of the noise, in units of T/n.
        baseline: The nats of all the rows when the variance is T/n.
    """

    whole: Data
    data: Data
    outliers: tuple[int, ...]
    total: float
    floor: float
    baseline: float

    @classmethod
    def of(cls, whole: Data, outliers: tuple[int, ...] = (), least_variance: float = 0.0) -> Self:
        """With given errors, `least_variance` is that of a row of weight 1."""
        data = whole.without(outliers)
        _, y, weights, noise, projection = data
        is_plain, rows = noise.family == ABSOLUTE or noise.counts, len(projection) or len(y)
        warped = y if is_plain else np.arcsinh(y / noise.knee)
        mean = np.average(warped, weights=(weights / weights.max()) ** 2)
        deviations = data.projected(weights * (warped - mean))
        spread = data.weigh(np.full(len(y), mean))[0] if noise.counts else deviations @ deviations
        least = (_ROUNDING / RESOLUTION) ** 2 * np.sum((weights * warped) ** 2) + 1e-250
        total = float(max(spread, least, least_variance))
        baseline = rows / 2 * math.log(total / rows) + _NOISE_NATS.get(noise.family, 0.0)
        baseline += np.log((1.0 if is_plain else noise.spread(y)) / weights).sum()
        reach = np.abs(whole.y[list(outliers)]) + np.abs(y).mean()
        baseline += np.sum(np.log(reach * len(whole.y)) + _GROSS_NATS)
        floor = max(RESOLUTION**2, least_variance * rows / total)
        return cls(whole, data, outliers, total, floor, float(baseline))

    @property
    def noise(self) -> Noise:
        return self.data.noise

    @property
    def rows(self) -> int:
        return len(self.data.projection) or len(self.data.y)

    def nats(self, loss: float, free: int) -> float:
        """-log p(data | form) before fine-tuning, for a form with so many parameters."""
        return self.baseline + misfit(loss / self.total, self.floor, self.rows, free)

    def variance(self, loss: float, free: int) -> float:
        """The v that goes with a loss."""
        return max(loss / max(self.rows - free, 1), self.floor * self.total / self.rows)

    def fine_tuning(self, predictor: Predictor) -> tuple[float, float]:
        """A formula's loss, and the fine-tuning of its parameters."""
        values, jacobian = predictor.linearised(self.data.x)
        loss, _, slopes = self.data.weigh(values)
        stiffness = np.square(self.data.projected(jacobian * slopes)).sum(axis=1)
        return loss, self.tuning(predictor, predictor.parameters, stiffness)

    def tuning(self, form: Predictor, values: Iterable[float], stiffness: np.ndarray) -> float:
        """From the parameters' values, and the diagonal of their Gram matrix."""
        kinds = roles(form.skeleton, len(self.data.x))[form.places] != COEFFICIENT
        leverages = (stiffness / self.total).tolist()
        return sum(map(fine_tuning, map(float, values), leverages, kinds.tolist(), strict=True))

    def loss_at(self, nats: float) -> float:
        """The most loss at which the data could cost so many nats."""
        return self.total * math.exp(min(2 * (nats - self.baseline) / self.rows, 200))


def noises_for(y: np.ndarray, kind: str = "auto", unit: float = 1.0) -> tuple[Noise, ...]:
    """The models to try for a `kind` of noise, from the most even to the most nearly lognormal.

    For counts, `unit` is the y of one count, or of certain success.
    """
    if kind in FAMILIES and (counts := Noise(FAMILIES.index(kind), unit)).counts:
        return (counts,)
    sizes, knees = np.abs(y[y != 0]), [np.inf]
    if kind == "absolute" or not len(sizes):
        return (Noise(),)
    levels = np.quantile(sizes, _KNEE_QUANTILES, method="lower").clip(sizes.max() * _DEPTH).tolist()
    relative = Noise(RELATIVE, levels[0] / 4)
    # A knee far below a zero crossing would reward any formula that only gets the signs right.
    levels[0] = relative.knee if y.min() > 0 else levels[1]
    if kind == "relative":
        return relative, Noise(LOGNORMAL, levels[0])
    for knee in reversed(levels):
        if knee < min(knees[-1], sizes.max()) / 3:
            knees.append(knee)
    is_one_sided = bool(y.all() and np.mean(y > 0) > _ONE_SIDED)
    return Noise(), *[relative] * is_one_sided, *(Noise(LOGNORMAL, knee) for knee in knees[1:])
