"""A template with no hole: a least-squares fit that needs no starting values."""

import numpy as np

from symdiff_jax.compiled import clock, thread_map
from symdiff_jax.errors import InputError
from symdiff_jax.expressions.complexity import Complexity
from symdiff_jax.fitting.multistart import Fit, fit_from
from symdiff_jax.fitting.starts import wild_starts
from symdiff_jax.search.scoring import Entry, Scorer
from symdiff_jax.search.task import SEARCH_ROWS, Noise

_WAVES, _GROUPS, _STARTS, _POLISHED = 6, 16, 32, 4


def curve_fit(scorer: Scorer, seed: int, threads: int, deadline: float) -> Entry:
    """The best fit found. Among equally good ones, the nearest to the given starts."""
    task = scorer.task
    template = scorer.frame.template
    layout = scorer.frame.layout(())
    noise = Noise.of(task.data)
    rng = np.random.default_rng(seed)
    own = layout.places[0]
    x = task.data.x * task.x_sizes[:, None]
    y = task.data.y * task.y_size
    given = np.array(template.start)
    if len(own) > len(y):
        raise InputError(f"the template has {len(own)} constants, more than the {len(y)} rows")

    def fit(starts: np.ndarray, rows: int = SEARCH_ROWS, tolerance: float = 1e-7) -> Fit:
        limits, data = (layout.owners, layout.bounds), noise.data.head(rows)
        found = fit_from(
            layout.skeleton, layout.starts(starts, ()), data, *limits, tolerance=tolerance
        )
        return Fit(found.constants[own], found.loss)

    def best_of(groups: list[np.ndarray]) -> list[Fit]:
        leaders = sorted(thread_map(fit, groups, threads), key=lambda found: found.loss)[:_POLISHED]
        return thread_map(lambda found: fit(found.constants[None], len(y), 1e-15), leaders, threads)

    fits = []
    if not (len(own) and np.isnan(given).all()):
        starts = wild_starts(template, x, y, _STARTS if np.isnan(given).any() else 1, rng)
        nearby = [
            (starts * rng.lognormal(0, 0.2, starts.shape)).clip(*layout.bounds[:, own])
            for _ in range(8)
        ]
        fits = best_of([starts]) + best_of(nearby)
    for _ in range(_WAVES * bool(len(own))):
        best = min(fits, key=lambda found: found.loss, default=None)
        if best and (best.loss < 1e-26 * noise.total or clock() > deadline):
            break
        groups = [wild_starts(template.without_start(), x, y, _STARTS, rng) for _ in range(_GROUPS)]
        for starts in groups[::2] if best and np.isfinite(best.loss) else ():
            assert best  # These starts keep most of the best constants so far.
            starts[:] = np.where(
                rng.random(starts.shape) > rng.uniform(0.15, 0.5), best.constants, starts
            )
        fits += best_of(groups)

    least = min(found.loss for found in fits)
    if not np.isfinite(least):
        raise InputError(
            "the template is undefined on some rows for every value tried: give starting values"
        )

    def remoteness(found: Fit) -> tuple[float, int]:
        """From the given starts or, failing that, from having no negative constant."""
        gaps = np.abs(found.constants - given) / (np.abs(found.constants) + np.abs(given) + 1e-300)
        return round(float(np.nansum(gaps**2)), 3), int((found.constants < 0).sum())

    best = min(
        (found for found in fits if found.loss <= least * (1 + 1e-7) + 1e-26 * noise.total),
        key=remoteness,
    )
    return Entry((), best.constants, noise, best.loss, 0.0, Complexity(0, 0), 0.0, 0)
