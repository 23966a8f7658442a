"""From the search's leaders to the front that the user sees, and the one choice."""

import functools
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.expressions.canonical import sparsest
from symdiff_jax.expressions.complexity import SIMPLE_EXPONENTS
from symdiff_jax.expressions.terms import Sum
from symdiff_jax.fitting.levenberg import FIXED
from symdiff_jax.fitting.multistart import fit_from
from symdiff_jax.fitting.snapping import Snapped, snap
from symdiff_jax.search.frame import Frame, Layout
from symdiff_jax.search.pieces import COEFFICIENT, Piece, roles
from symdiff_jax.search.poles import has_hidden_pole
from symdiff_jax.search.residuals import gross_errors, residuals_of
from symdiff_jax.search.scoring import Entry, Scorer
from symdiff_jax.search.task import SEARCH_ROWS, Noise

_BEYOND_DOUBT = 1e-10  # A formula that leaves this little unexplained has the poles that it has.


class Tight(NamedTuple):
    """A formula in which simple exponents are held, and only the rest is fitted."""

    pieces: list[Piece]
    layout: Layout
    constants: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, frame: Frame, parts: Sequence[Sum], own: np.ndarray) -> "Tight":
        pieces = [Piece.of(part) for part in parts]
        layout = frame.layout(tuple(piece.skeleton for piece in pieces))
        (constants,), owners = layout.starts(own[None], pieces), layout.owners.copy()
        for piece, places in zip(pieces, layout.places[1:], strict=True):
            simple = np.isin(constants[places], list(SIMPLE_EXPONENTS))
            owners[places[simple & (roles(piece.skeleton, len(frame.x_sizes)) != COEFFICIENT)]] = (
                FIXED
            )
        return cls(pieces, layout, constants, owners)

    def fit(self, noise: Noise) -> Snapped:
        skeleton, bounds = self.layout.skeleton, self.layout.bounds
        fit = fit_from(
            skeleton, self.constants[None], noise.data, self.owners, bounds, tolerance=1e-9
        )
        return Snapped(fit.constants, self.owners, fit.loss)


def finalists(scorer: Scorer, leaders: Sequence[Entry], deadline: float) -> list[Entry]:
    """The leaders refitted in their shortest forms, by description length, without hidden poles.

    All end under the noise model of the first. Past the deadline only the best is kept.
    """
    entries: list[Entry] = []
    for leader in sorted(leaders, key=lambda entry: entry.nats):
        if entries and time.monotonic() > deadline:
            break
        noise = entries[0].noise if entries else _noise_on_more_rows(scorer, leader)
        if (entry := _refit(scorer, leader, noise)) and not _hides_pole(scorer, entry):
            entries.append(entry)
    return sorted(entries, key=lambda entry: entry.nats)


def _noise_on_more_rows(scorer: Scorer, entry: Entry) -> Noise:
    data, outliers = scorer.task.data._replace(knee=entry.noise.data.knee), entry.noise.outliers
    if outliers and len(data.y) > SEARCH_ROWS:
        outliers = gross_errors(data.x, residuals_of(data, scorer.predict(entry, data.x)))
    return Noise.of(data, outliers)


def _refit(scorer: Scorer, entry: Entry, noise: Noise) -> Entry | None:
    task, parts, own = scorer.task, entry.parts, entry.own
    try:
        tight = Tight.of(scorer.frame, [sparsest(part, task.positive) for part in parts], own)
        layout, state = tight.layout, tight.fit(noise)
        if not np.isfinite(state.loss):
            return None
        rows = len(noise.data.y)
        state = snap(
            layout.skeleton,
            state,
            layout.rules,
            layout.bounds,
            scorer.menu,
            noise.data,
            noise.total,
            rows,
        )
    except ArithmeticError:
        return None
    return next(iter(scorer.entries(tight.pieces, layout, state, noise, sparsest)), None)


def _hides_pole(scorer: Scorer, entry: Entry) -> bool:
    if (
        entry.loss < _BEYOND_DOUBT * entry.noise.total
        and len(entry.noise.data.y) > 4 * entry.complexity.free_constants
    ):
        return False
    (x, y, *_), predict = entry.noise.data, functools.partial(scorer.predict, entry)
    searched = [part for part in entry.parts if not (len(part) == 1 and part[0].is_constant)]
    return any(
        has_hidden_pole(part, predict, x[:, :SEARCH_ROWS], y[:SEARCH_ROWS]) for part in searched
    )
