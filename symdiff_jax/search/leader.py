"""The best formula so far, and what the search reads off it."""

import functools

import numpy as np

from symdiff_jax.data.units import typical_sizes
from symdiff_jax.expressions.terms import constant, values_of
from symdiff_jax.search.residuals import leverages_of, look_like_noise, residuals_of
from symdiff_jax.search.scoring import Entry, Scorer

_LONE = 0.98  # A row with more leverage than this has a constant to itself.


class Leader:
    """Each reading is taken once, however many rounds the formula leads for."""

    def __init__(self, scorer: Scorer, entry: Entry) -> None:
        self.scorer, self.entry = scorer, entry
        self.target = functools.cache(self._target)

    @functools.cached_property
    def leaves_noise(self) -> bool:
        data = self.entry.noise.data
        return look_like_noise(data.x, residuals_of(data, self._predicted))

    @functools.cached_property
    def rests_on_one_row(self) -> bool:
        """Whether some constant serves a single row, as when a pole is put on a gross error."""
        *_, basis = self.scorer.linearised(self.entry, self.entry.noise.data)
        return bool(leverages_of(basis).max() > _LONE)

    @functools.cached_property
    def _predicted(self) -> np.ndarray:
        return self.scorer.predict(self.entry, self.entry.noise.data.x)

    def _target(self, hole: int) -> tuple[np.ndarray, np.ndarray]:
        """What a hole would have to equal for the template to fit: the points that a network reads.

        They are in natural units, by one Newton step for each row from what fills the hole now.
        """
        entry, (x, y, *_) = self.entry, self.entry.noise.data
        if self.scorer.frame.template.is_open:
            return x, y
        part = entry.parts[hole]
        now = values_of(part, x)
        nudge = 1e-6 * abs(float(typical_sizes(now)))
        nudged = self.scorer.predict(entry.filling(hole, (*part, constant(nudge, len(x)))), x)
        with np.errstate(all="ignore"):
            wanted = now + (y - self._predicted) * nudge / (nudged - self._predicted)
        usable = np.isfinite(wanted)
        if usable.sum() < 3:
            return x, y
        return x[:, usable], wanted[usable] / typical_sizes(wanted[usable])
