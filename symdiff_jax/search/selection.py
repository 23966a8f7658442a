"""From the search's leaders to the front that the user sees, and the one choice."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from symdiff_jax.compiled import clock
from symdiff_jax.expressions.canonical import sparsest
from symdiff_jax.search.outliers import find_outliers
from symdiff_jax.search.poles import has_hidden_pole
from symdiff_jax.search.residuals import leverages_of, residuals_of
from symdiff_jax.search.scoring import Entry, Scorer
from symdiff_jax.search.task import SEARCH_ROWS, Noise
from symdiff_jax.search.tight import Tight

_RIVAL_NATS = 4
_BEYOND_DOUBT = 1e-10  # A formula that leaves this little unexplained has the poles that it has.


def finalists(scorer: Scorer, leaders: Sequence[Entry], deadline: float) -> list[Entry]:
    """The leaders, refitted in their shortest forms, by description length.

    All end under the noise model of the first, and none has a hidden pole. Past the deadline only
    the smallest is added, which is the last resort if all others fail on the whole table.
    """
    entries = list[Entry]()
    waiting = sorted(leaders, key=lambda entry: entry.nats)
    smallest = min(leaders, key=lambda entry: entry.complexity.total, default=None)
    while waiting:
        leader = waiting.pop(0)
        is_late = entries and clock() > deadline
        if is_late and leader is not smallest:
            continue
        noise = entries[0].noise if entries else _noise_on_more_rows(scorer, leader)
        if (entry := _refit(scorer, leader, noise)) and not _hides_pole(scorer, entry):
            doubt = _leverage_nats(scorer, entry) if (entries or [entry])[0].is_scattered else 0
            entries.append(entry._replace(nats=entry.nats + doubt))
            # Next come the rivals for the choice, then the rest of the front from its small end.
            bar = min(entry.nats for entry in entries) + _RIVAL_NATS
            waiting.sort(key=lambda e: (0, e.nats) if e.nats < bar else (1, e.complexity.total))
    return sorted(entries, key=lambda entry: entry.nats)


def _leverage_nats(scorer: Scorer, entry: Entry) -> float:
    """What leave-one-out errors add for constants that rest on a few rows, not on all alike."""
    data = entry.noise.data
    values, _, basis = scorer.linearised(entry, data)
    residuals = residuals_of(data, values)
    leverages = leverages_of(basis)
    inflated = residuals * (1 - leverages.mean()) / (1 - leverages)
    ratio = (inflated @ inflated + 1e-300) / (residuals @ residuals + 1e-300)
    return max(0.5 * len(data.y) * math.log(ratio), 0.0)


def _noise_on_more_rows(scorer: Scorer, entry: Entry) -> Noise:
    data = scorer.task.data._replace(knee=entry.noise.data.knee)
    outliers = entry.noise.outliers
    if outliers and len(data.y) > SEARCH_ROWS:
        outliers = find_outliers(scorer, entry)
    return Noise.of(data, outliers)


def _refit(scorer: Scorer, entry: Entry, noise: Noise) -> Entry | None:
    task, parts, own = scorer.task, entry.parts, entry.own
    try:
        tight = Tight.of(scorer.frame, [sparsest(part, task.positive) for part in parts], own)
        layout, state = tight.layout, tight.fit(noise)
        if not np.isfinite(state.loss):
            return None
        state = scorer.snapped(layout, state, noise, len(noise.data.y))
    except ArithmeticError:
        return None
    return next(iter(scorer.entries(tight.pieces, layout, state, noise, sparsest)), None)


def _hides_pole(scorer: Scorer, entry: Entry) -> bool:
    if (
        entry.loss < _BEYOND_DOUBT * entry.noise.total
        and len(entry.noise.data.y) > 4 * entry.complexity.free_constants
    ):
        return False
    x, y, *_ = entry.noise.data
    predict = functools.partial(scorer.predict, entry)
    searched = [part for part in entry.parts if not (len(part) == 1 and part[0].is_constant)]
    return any(
        has_hidden_pole(part, predict, x[:, :SEARCH_ROWS], y[:SEARCH_ROWS]) for part in searched
    )
