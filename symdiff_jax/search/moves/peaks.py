"""Adds Gaussian or Lorentzian peaks where the residuals show them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.peaks import SHAPES, peak
from symdiff_jax.formulas.terms import Term, monomial
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.pursuit import Insertion, baselines
from symdiff_jax.search.state import Rounds, State

_WIDTHS = np.geomspace(1 / 400, 1 / 4, 7)  # As shares of a column's range.
_QUANTILES = np.linspace(0.1, 0.9, 7)
_WORST_ROWS = _MOST_PEAKS = 3


class _Peak(NamedTuple):
    gain: float
    height: float
    column: int
    centre: float
    width: float

    def term(self, shape: str, count: int) -> Term:
        factor = peak(shape, monomial(1.0, count, (self.column, 1.0)), self.centre, self.width**-2)
        return Term(self.height, (0.0,) * count, (factor,))


def peaks(state: State) -> Rounds:
    for insertions in baselines(state):
        yield [*_one_by_one(at) for at in insertions]


def _one_by_one(at: Insertion) -> Iterator[Candidate]:
    found, count = list[_Peak](), len(at.x)
    while len(found) < _MOST_PEAKS:
        found.append(last := max(_best_peak(at, k) for k in range(count)))
        for shape in SHAPES:
            yield from at.children(*(each.term(shape, count) for each in found))
        if not last.gain > at.parent.problem.settings.tall_peak * (at.residuals @ at.residuals):
            return
        u = (at.x[last.column] - last.centre) / last.width  # Its centre and width will move too.
        at.allow_for(_bell(u**2) * u ** np.arange(3)[:, None])


def _best_peak(at: Insertion, k: int) -> _Peak:
    t, worst = at.x[k], np.argsort(-np.abs(at.residuals))[:_WORST_ROWS]
    centres, widths = (
        np.append(t[worst], np.quantile(t, _QUANTILES)),
        _WIDTHS * (np.ptp(t) + 1e-100),
    )
    squares = (((t - centres[:, None])[:, None] / widths[:, None]) ** 2).reshape(-1, len(t))
    gains, heights = at.gains(_bell(squares))
    # A peak that only one row shows is a gross error.
    best = int(np.argmax(gains * (np.count_nonzero(squares < 9, axis=1) > 2)))
    centre, width = divmod(best, len(widths))
    return _Peak(gains[best], float(heights[best]), k, float(centres[centre]), float(widths[width]))


def _bell(squares: np.ndarray) -> np.ndarray:
    """Between the two shapes, and quick to work out."""
    return 1 / np.square(np.square(1 + squares / 4))
