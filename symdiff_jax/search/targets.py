"""What a hole would have to equal for its template to fit: the problem that a network reads."""

import numpy as np

from symdiff_jax.data.units import typical_sizes
from symdiff_jax.expressions.terms import constant, values_of
from symdiff_jax.search.scoring import Entry, Scorer


def hole_target(scorer: Scorer, entry: Entry, hole: int) -> tuple[np.ndarray, np.ndarray]:
    """Points in natural units, by one Newton step for each row from what fills the hole now."""
    x, y, *_ = entry.noise.data
    if scorer.frame.template.is_open:
        return x, y
    part = entry.parts[hole]
    now = values_of(part, x)
    nudge = 1e-6 * abs(float(typical_sizes(now)))
    parts = (*entry.parts[:hole], (*part, constant(nudge, len(x))), *entry.parts[hole + 1 :])
    predicted = scorer.predict(entry, x)
    nudged = scorer.predict(entry._replace(parts=parts), x)
    with np.errstate(all="ignore"):
        wanted = now + (y - predicted) * nudge / (nudged - predicted)
    usable = np.isfinite(wanted)
    if usable.sum() < 3:
        return x, y
    return x[:, usable], wanted[usable] / typical_sizes(wanted[usable])
