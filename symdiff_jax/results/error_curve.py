"""How given errors or weights vary over the rows, so that a new row gets an error like theirs."""

from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.predictor import Predictor

_MOST_ROWS, _MOST_KNOTS, _ROWS_A_KNOT = 8192, 12, 4
_WORTH = 0.7  # A curve must cut the variance of the errors' logarithms to this share.


class ErrorCurve(NamedTuple):
    """An error, over the typical one, is `abs(f)**power` times a curve along one coordinate.

    Attributes:
        column: That coordinate. None is the formula's value f.
        logs: The curve's logarithm at the `knots`.
    """

    power: float
    column: int | None
    knots: np.ndarray
    logs: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, predictor: Predictor, weights: np.ndarray) -> ErrorCurve | None:
        """From rows in a random order. None if the weights are all alike."""
        logs = (np.log(weights).mean() - np.log(weights))[:_MOST_ROWS]
        if np.ptp(logs) < 1e-9:
            return None
        x, values, power = x[:, :_MOST_ROWS], predictor.values(x[:, :_MOST_ROWS]), 0.0
        sizes = np.log(np.abs(values))
        if np.isfinite(sizes).all() and sizes.var() > 0:
            power = float(np.clip(np.cov(sizes, logs)[0, 1] / sizes.var(ddof=1), 0, 1))
            power *= bool((logs - power * sizes).var() < _WORTH * logs.var())
            logs = logs - power * sizes

        def along(column: int | None, count: int) -> tuple[float, ErrorCurve]:
            t = values if column is None else x[column]
            bins = np.array_split(np.argsort(t), count)
            knots = np.array([t[rows].mean() for rows in bins])
            # The root mean square, so that errors that vary by chance are covered too.
            levels = (
                np.array([np.logaddexp.reduce(2 * logs[rows]) - np.log(len(rows)) for rows in bins])
                / 2
            )
            misfit = (logs - np.interp(t, knots, levels)).var() / (_WORTH if count > 1 else 1)
            return float(misfit), cls(power, column, knots, levels)

        count = int(np.clip(len(logs) // _ROWS_A_KNOT, 1, _MOST_KNOTS))
        options = [along(None, 1), *(along(column, count) for column in (None, *range(len(x))))]
        return min(options, key=lambda option: option[0])[1]

    def at(self, x: np.ndarray, values: np.ndarray) -> np.ndarray:
        t = values if self.column is None else x[self.column]
        return np.abs(values) ** self.power * np.exp(np.interp(t, self.knots, self.logs))
