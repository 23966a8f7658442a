"""A template with no hole: a least-squares fit that needs no starting values."""

import time

import numpy as np

from symdiff_jax.compiled import thread_map
from symdiff_jax.errors import InputError
from symdiff_jax.fitting.multistart import Fit, fit_from
from symdiff_jax.fitting.starts import wild_starts
from symdiff_jax.search.scoring import Entry, Scorer
from symdiff_jax.search.task import Noise
from symdiff_jax.fitting.snapping import Snapped
from symdiff_jax.expressions.complexity import Complexity

_GROUPS, _STARTS = 96, 32
_WAVE = 16


def curve_fit(scorer: Scorer, seed: int, threads: int, deadline: float) -> Entry:
    """Given starts are polished first. Random ones replace that fit only if they clearly beat it."""
    task, template, layout = scorer.task, scorer.frame.template, scorer.frame.layout(())
    noise, rng = Noise.of(task.data), np.random.default_rng(seed)
    x, y = task.data.x * task.x_sizes[:, None], task.data.y * task.y_size
    if len(template.names) > len(y):
        raise InputError(f"the template has {len(template.names)} constants, more than the {len(y)} rows")

    def fit(own: np.ndarray, tolerance: float = 1e-7) -> Fit:
        return fit_from(layout.skeleton, layout.starts(own, ()), noise.data, layout.owners, layout.bounds, tolerance=tolerance)

    def polished(found: Fit) -> Fit:
        return fit(found.constants[None, layout.places[0]], 1e-15)

    given = not np.isnan(template.start).all() or not template.names
    best = fit(wild_starts(template, x, y, 1 if np.isfinite(template.start).all() else 8 * _STARTS, rng), 1e-15) if given else None
    unaided = template.without_start()
    for wave in range(_GROUPS // _WAVE if template.names else 0):
        if best and (best.loss < 1e-26 * noise.total or time.monotonic() > deadline):
            break
        groups = [wild_starts(unaided, x, y, _STARTS, rng) for _ in range(_WAVE)]
        if best and np.isfinite(best.loss):  # Half the starts keep most of the best constants so far.
            for starts in groups[::2]:
                kept = rng.random(starts.shape) > rng.uniform(0.15, 0.5)
                starts[:] = np.where(kept, best.constants[layout.places[0]], starts)
        leaders = sorted(thread_map(fit, groups, threads), key=lambda found: found.loss)[:4]
        found = min(thread_map(polished, leaders, threads), key=lambda found: found.loss)
        if not best or found.loss < best.loss * (1 - 1e-6):
            best = found
    assert best
    if not np.isfinite(best.loss):
        raise InputError("the template is undefined on some rows for every value tried: give starting values")
    return Entry((), best.constants[layout.places[0]], noise, best.loss, 0.0, Complexity(0, 0), 0.0, 0)
